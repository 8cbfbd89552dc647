//go:build linux && cgo

// Opens an endpoint with what it needs, and posts its operations.
#include "libfabric.h"

#include <stdio.h>

#include <rdma/fi_cm.h>
#include <rdma/fi_rma.h>

enum { QUEUE_SIZE = 4096 };

// open_queue asks for a descriptor to sleep on, which some providers lack.
static int open_queue(struct endpoint *e)
{
	struct fi_cq_attr attr = {.size = QUEUE_SIZE, .format = FI_CQ_FORMAT_MSG, .wait_obj = FI_WAIT_FD};
	if (fi_cq_open(e->domain, &attr, &e->cq, NULL) == 0) {
		if (fi_control(&e->cq->fid, FI_GETWAIT, &e->wait_fd) == 0)
			return 0;
		fi_close(&e->cq->fid);
	}
	e->cq = NULL;
	e->wait_fd = -1;
	attr.wait_obj = FI_WAIT_NONE;
	return fi_cq_open(e->domain, &attr, &e->cq, NULL);
}

// If that fails it leaks everything, since ofi_rxm of libfabric 2.6 frees memory twice when such an endpoint is closed.
static int enable_endpoint(struct endpoint *e)
{
	int result = fi_enable(e->ep);
	if (result != 0)
		*e = (struct endpoint){0};
	return result;
}

#define STEP(name, expression) \
	do { \
		*call = name; \
		int result = (expression); \
		if (result != 0) \
			return result; \
	} while (0)

int open_endpoint(struct endpoint *e, struct fi_info *info, const char **call)
{
	struct fi_av_attr table = {.type = FI_AV_TABLE};
	e->mr_mode = info->domain_attr->mr_mode;
	e->name_length = sizeof e->name;
	STEP("fi_fabric", open_fabric(info, &e->fabric));
	STEP("fi_domain", fi_domain(e->fabric, info, &e->domain, NULL));
	STEP("fi_av_open", fi_av_open(e->domain, &table, &e->av, NULL));
	STEP("fi_cq_open", open_queue(e));
	STEP("fi_endpoint", fi_endpoint(e->domain, info, &e->ep, NULL));
	STEP("fi_ep_bind", fi_ep_bind(e->ep, &e->av->fid, 0));
	STEP("fi_ep_bind", fi_ep_bind(e->ep, &e->cq->fid, FI_TRANSMIT | FI_RECV));
	STEP("fi_enable", enable_endpoint(e));
	STEP("fi_getname", fi_getname(&e->ep->fid, e->name, &e->name_length));
	return 0;
}

void cancel_operation(struct endpoint *e, struct context *c)
{
	fi_cancel(&e->ep->fid, c);
}

void close_endpoint(struct endpoint *e)
{
	if (e->ep)
		fi_close(&e->ep->fid);
}

void close_domain(struct endpoint *e)
{
	if (e->cq)
		fi_close(&e->cq->fid);
	if (e->av)
		fi_close(&e->av->fid);
	if (e->domain)
		fi_close(&e->domain->fid);
	if (e->fabric)
		fi_close(&e->fabric->fid);
}

int insert_address(struct endpoint *e, const char *name, fi_addr_t *address)
{
	int inserted = fi_av_insert(e->av, name, 1, address, 0, NULL);
	if (inserted < 0)
		return inserted;
	return inserted == 1 ? 0 : -FI_EADDRNOTAVAIL;
}

static int bind_registration(struct endpoint *e, struct fid_mr *mr)
{
	int result = fi_mr_bind(mr, &e->ep->fid, 0);
	return result != 0 ? result : fi_mr_enable(mr);
}

struct registration register_memory(struct endpoint *e, uintptr_t memory, size_t length, uint64_t access, uint64_t key)
{
	struct registration r = {0};
	r.error = fi_mr_reg(e->domain, (void *)memory, length, access, 0, key, 0, &r.mr, NULL);
	if (r.error != 0)
		return r;
	if (e->mr_mode & FI_MR_ENDPOINT)
		r.error = bind_registration(e, r.mr);
	if (r.error != 0) {
		fi_close(&r.mr->fid);
		return r;
	}
	r.descriptor = (uintptr_t)fi_mr_desc(r.mr);
	r.key = fi_mr_key(r.mr);
	return r;
}

void close_registration(struct fid_mr *mr)
{
	fi_close(&mr->fid);
}

int post_inject(struct endpoint *e)
{
	const struct message *m = &e->message;
	return fi_inject(e->ep, (void *)m->memory, m->length, m->peer);
}

int post_send(struct endpoint *e)
{
	const struct message *m = &e->message;
	return fi_send(e->ep, (void *)m->memory, m->length, (void *)m->descriptor, m->peer, m->context);
}

int post_receive(struct endpoint *e)
{
	const struct message *m = &e->message;
	return fi_recv(e->ep, (void *)m->memory, m->length, (void *)m->descriptor, FI_ADDR_UNSPEC, m->context);
}

int post_read(struct endpoint *e, uintptr_t memory, size_t length, uintptr_t descriptor, fi_addr_t peer, uint64_t address, uint64_t key, struct context *c)
{
	return fi_read(e->ep, (void *)memory, length, (void *)descriptor, peer, address, key, c);
}

int post_write(struct endpoint *e, uintptr_t memory, size_t length, uintptr_t descriptor, fi_addr_t peer, uint64_t address, uint64_t key, struct context *c)
{
	struct iovec local = {.iov_base = (void *)memory, .iov_len = length};
	struct fi_rma_iov remote = {.addr = address, .len = length, .key = key};
	void *descriptors[] = {(void *)descriptor};
	struct fi_msg_rma message = {
		.msg_iov = &local, .desc = descriptors, .iov_count = 1,
		.addr = peer, .rma_iov = &remote, .rma_iov_count = 1, .context = c,
	};
	return fi_writemsg(e->ep, &message, FI_COMPLETION | FI_DELIVERY_COMPLETE);
}

static uint32_t id_of(const struct context *c)
{
	return c ? c->id : 0;
}

static int read_failure(struct endpoint *e)
{
	struct fi_cq_err_entry failure = {0};
	ssize_t count = fi_cq_readerr(e->cq, &failure, 0);
	if (count <= 0)
		return count == -FI_EAGAIN ? 0 : count;
	char text[sizeof e->detail] = "";
	const char *detail = NULL;
	if (failure.prov_errno != 0)
		detail = fi_cq_strerror(e->cq, failure.prov_errno, failure.err_data, text, sizeof text);
	snprintf(e->detail, sizeof e->detail, "%s", detail ? detail : "");
	int error = failure.err < 0 ? -failure.err : failure.err;
	e->completions[0] = (struct completion){.id = id_of(failure.op_context), .error = error ? error : FI_EOTHER};
	return 1;
}

int read_completions(struct endpoint *e)
{
	struct fi_cq_msg_entry entries[BATCH];
	ssize_t count = fi_cq_read(e->cq, entries, BATCH);
	if (count == -FI_EAGAIN)
		return 0;
	if (count == -FI_EAVAIL)
		return read_failure(e);
	for (ssize_t i = 0; i < count; i++)
		e->completions[i] = (struct completion){.id = id_of(entries[i].op_context), .length = entries[i].len};
	return count;
}

int try_wait(struct endpoint *e)
{
	struct fid *queue = &e->cq->fid;
	return fi_trywait(e->fabric, &queue, 1);
}
