//go:build linux && cgo

// Loads libfabric, and calls the few functions that it exports. The rest are slots in its objects' tables.
#include "libfabric.h"

#include <dlfcn.h>
#include <stddef.h>

static const char soname[] = "libfabric.so.1";

// Later releases keep this API, so one build runs on them all.
static const uint32_t api = FI_VERSION(1, 17);

static struct {
	__typeof__(fi_version) *version;
	__typeof__(fi_strerror) *strerror;
	__typeof__(fi_dupinfo) *dupinfo;
	__typeof__(fi_getinfo) *getinfo;
	__typeof__(fi_freeinfo) *freeinfo;
	__typeof__(fi_fabric) *fabric;
} library;

void save_handlers(struct handlers *saved)
{
	for (int sig = 1; sig < NSIG; sig++)
		sigaction(sig, NULL, &saved->actions[sig]);
}

void restore_handlers(const struct handlers *saved)
{
	for (int sig = 1; sig < NSIG; sig++) {
		struct sigaction now;
		if (sigaction(sig, NULL, &now) == 0 && now.sa_handler != saved->actions[sig].sa_handler)
			sigaction(sig, &saved->actions[sig], NULL);
	}
}

bool library_is_loaded(void)
{
	return dlopen(soname, RTLD_LAZY | RTLD_NOLOAD) != NULL;
}

const char *load_library(void)
{
	void *handle = dlopen(soname, RTLD_NOW | RTLD_LOCAL);
	bool found = handle
		&& (library.version = dlsym(handle, "fi_version"))
		&& (library.strerror = dlsym(handle, "fi_strerror"))
		&& (library.dupinfo = dlsym(handle, "fi_dupinfo"))
		&& (library.getinfo = dlsym(handle, "fi_getinfo"))
		&& (library.freeinfo = dlsym(handle, "fi_freeinfo"))
		&& (library.fabric = dlsym(handle, "fi_fabric"));
	return found ? NULL : dlerror();
}

uint32_t library_version(void)
{
	return library.version();
}

const char *error_text(int error)
{
	return library.strerror(error);
}

int find_providers(uint64_t capabilities, struct fi_info **found)
{
	// The structures grow from release to release, so the library allocates them.
	struct fi_info *hints = library.dupinfo(NULL);
	if (!hints)
		return -FI_ENOMEM;
	hints->caps = capabilities;
	hints->mode = FI_CONTEXT | FI_CONTEXT2;
	hints->ep_attr->type = FI_EP_RDM;
	hints->tx_attr->msg_order = FI_ORDER_SAS;
	hints->rx_attr->msg_order = FI_ORDER_SAS;
	hints->domain_attr->threading = FI_THREAD_DOMAIN;
	hints->domain_attr->data_progress = FI_PROGRESS_MANUAL;
	hints->domain_attr->resource_mgmt = FI_RM_ENABLED;
	hints->domain_attr->av_type = FI_AV_TABLE;
	hints->domain_attr->mr_mode = FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY | FI_MR_ENDPOINT;
	int result = library.getinfo(api, NULL, NULL, 0, hints, found);
	library.freeinfo(hints);
	return result;
}

void free_providers(struct fi_info *found)
{
	library.freeinfo(found);
}

int open_fabric(struct fi_info *info, struct fid_fabric **fabric)
{
	return library.fabric(info->fabric_attr, fabric, NULL);
}
