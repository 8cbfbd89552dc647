/* The profiles, and the objects that a program opens, binds and closes. */
#include "strict.h"

#include <rdma/providers/fi_prov.h>
#include <stdarg.h>
#include <sys/random.h>

#define VERBS_MR (FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY)
#define CXI_MR (FI_MR_ENDPOINT | FI_MR_ALLOCATED | FI_MR_PROV_KEY)
#define CAPS (FI_MSG | FI_RMA | FI_SEND | FI_RECV | FI_READ | FI_WRITE | FI_REMOTE_READ | FI_REMOTE_WRITE | FI_LOCAL_COMM | FI_REMOTE_COMM)

/* The sizes are far below the hardware's, so that short tests reach them. */
static const struct profile profiles[] = {
	/* name, mr_mode, mode, key_size, inject_size, max_msg_size, tx_size, rx_size, has_wait_fd */
	{"strict_verbs", VERBS_MR, 0, 4, 64, 1 << 30, 64, 64, true},
	{"strict_cxi", CXI_MR, 0, 8, 192, 1 << 30, 128, 32, true},
	{"strict_efa", VERBS_MR, FI_CONTEXT2, 4, 0, 1 << 20, 64, 16, true},
	{"strict_opx", 0, FI_CONTEXT2, 4, 16, 1 << 30, 64, 128, false},
};

const struct profile *profile;

/* The environment is read once, since getenv can crash while another thread changes it. */
bool reports, serves_late;
static char directory[80];
static uint64_t seed;
static bool cache_is_off; /* a cache of registrations goes stale on Go's heap */

void breach(const char *format, ...)
{
	char what[200];
	va_list args;
	va_start(args, format);
	vsnprintf(what, sizeof what, format, args);
	va_end(args);
	fprintf(stderr, "%s: BREACH: %s\n", profile->name, what);
	abort();
}

struct device *enter(struct device *d)
{
	REQUIRE(!atomic_flag_test_and_set(&d->in_call), "two threads use one domain at once");
	return d;
}

void leave(struct device **d)
{
	atomic_flag_clear(&(*d)->in_call);
}

void *allocate(size_t size)
{
	void *memory = calloc(1, size + 1);
	REQUIRE(memory, "out of memory");
	return memory;
}

uint64_t draw(struct device *d)
{
	d->random = d->random * 6364136223846793005u + 1442695040888963407u;
	return d->random >> 32;
}

static const char *setting(const char *name)
{
	const char *value = getenv(name);
	return value ? value : "";
}

struct sockaddr_un socket_address(const struct name *name)
{
	struct sockaddr_un address = {.sun_family = AF_UNIX};
	snprintf(address.sun_path, sizeof address.sun_path, "%s/%.23s", directory, name->text);
	return address;
}

static int insert_addresses(struct fid_av *av, const void *names, size_t count, fi_addr_t *indices, uint64_t, void *)
{
	ENTER(DEVICE_OF(av, av));
	for (size_t n = 0; n < count; n++) {
		const struct name *name = (const struct name *)names + n;
		REQUIRE(strncmp(name->text, "strict", 6) == 0, "an address of another provider is inserted");
		size_t i = 0;
		while (i < d->peer_count && d->peers[i].name.text[0])
			i++;
		if (i == d->peer_count)
			d->peers = reallocarray(d->peers, ++d->peer_count, sizeof *d->peers);
		d->peers[i] = (struct peer){.name = *name};
		if (indices)
			indices[n] = i;
	}
	return count;
}

static int remove_addresses(struct fid_av *av, fi_addr_t *indices, size_t count, uint64_t)
{
	ENTER(DEVICE_OF(av, av));
	for (fi_addr_t *i = indices; i < indices + count; i++) {
		REQUIRE(*i < d->peer_count && d->peers[*i].name.text[0], "an address that is not in the table is removed");
		struct operation *op;
		TAILQ_FOREACH(op, &d->operations, entry)
			REQUIRE(op->peer != *i || op->kind == INJECT, "an address is removed while an operation uses it");
		if (d->peers[*i].link)
			hang_up(d, d->peers[*i].link);
		d->peers[*i] = (struct peer){0};
	}
	return 0;
}

static int close_table(struct fid *fid)
{
	ENTER(DEVICE_OF(fid, av));
	REQUIRE(!d->has_av, "the address table is closed before its endpoint");
	free(d->peers);
	d->av.ops = NULL;
	return 0;
}

static int open_table(struct fid_domain *domain, struct fi_av_attr *, struct fid_av **av, void *context)
{
	static struct fi_ops object = {sizeof object, .close = close_table};
	static struct fi_ops_av calls = {sizeof calls, .insert = insert_addresses, .remove = remove_addresses};
	ENTER(DEVICE_OF(domain, domain));
	d->av = (struct fid_av){{FI_CLASS_AV, context, &object}, &calls};
	*av = &d->av;
	return 0;
}

static int control_queue(struct fid *fid, int command, void *argument)
{
	ENTER(DEVICE_OF(fid, cq));
	if (command != FI_GETWAIT || d->wait_fd < 0)
		return -FI_ENOSYS;
	*(int *)argument = d->wait_fd;
	return 0;
}

static int close_queue(struct fid *fid)
{
	ENTER(DEVICE_OF(fid, cq));
	REQUIRE(!d->has_cq, "the completion queue is closed before its endpoint");
	if (d->wait_fd >= 0)
		close(d->wait_fd);
	d->cq.ops = NULL;
	return 0;
}

static int open_queue(struct fid_domain *domain, struct fi_cq_attr *attr, struct fid_cq **cq, void *context)
{
	static struct fi_ops object = {sizeof object, .close = close_queue, .control = control_queue};
	ENTER(DEVICE_OF(domain, domain));
	bool waits = attr->wait_obj == FI_WAIT_FD && profile->has_wait_fd;
	if (attr->format != FI_CQ_FORMAT_MSG || (attr->wait_obj != FI_WAIT_NONE && !waits))
		return -FI_ENOSYS;
	d->wait_fd = waits ? epoll_create1(EPOLL_CLOEXEC) : -1;
	d->cq = (struct fid_cq){{FI_CLASS_CQ, context, &object}, &queue_calls};
	*cq = &d->cq;
	return 0;
}

static int bind_endpoint(struct fid *fid, struct fid *other, uint64_t flags)
{
	ENTER(DEVICE_OF(fid, ep));
	REQUIRE(!d->enabled, "an endpoint is bound after it is enabled");
	d->has_av |= other == &d->av.fid;
	d->has_cq |= other == &d->cq.fid && flags == (FI_TRANSMIT | FI_RECV);
	return 0;
}

static int control_endpoint(struct fid *fid, int command, void *)
{
	ENTER(DEVICE_OF(fid, ep));
	if (command != FI_ENABLE)
		return -FI_ENOSYS;
	REQUIRE(d->has_av && d->has_cq, "an endpoint is enabled without its address table or its queue");
	uint64_t unique;
	if (getrandom(&unique, sizeof unique, 0) < 0)
		return -errno;
	snprintf(d->name.text, sizeof d->name.text, "strict%016llx", (unsigned long long)unique);
	struct sockaddr_un address = socket_address(&d->name);
	d->listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	d->sockets = epoll_create1(EPOLL_CLOEXEC);
	if (bind(d->listener, &address, sizeof address) || listen(d->listener, SOMAXCONN) ||
	    epoll_ctl(d->sockets, EPOLL_CTL_ADD, d->listener, &(struct epoll_event){.events = EPOLLIN}))
		return -errno;
	d->enabled = true;
	return 0;
}

static int get_name(fid_t fid, void *name, size_t *length)
{
	ENTER(DEVICE_OF(fid, ep));
	REQUIRE(d->enabled, "an endpoint's name is read before it is enabled");
	size_t room = *length;
	*length = sizeof d->name;
	if (room < sizeof d->name)
		return -FI_ETOOSMALL;
	memcpy(name, &d->name, sizeof d->name);
	return 0;
}

/* What has not left yet is dropped, even if it was injected. */
static int close_endpoint(struct fid *fid)
{
	ENTER(DEVICE_OF(fid, ep));
	struct region *r;
	TAILQ_FOREACH(r, &d->regions, entry)
		REQUIRE(!r->bound, "an endpoint is closed before a region that is bound to it");
	while (!TAILQ_EMPTY(&d->operations))
		release(d, TAILQ_FIRST(&d->operations));
	while (!TAILQ_EMPTY(&d->links))
		hang_up(d, TAILQ_FIRST(&d->links));
	for (struct packet *p; (p = TAILQ_FIRST(&d->unexpected)); free(p))
		TAILQ_REMOVE(&d->unexpected, p, entry);
	if (d->enabled) {
		struct sockaddr_un address = socket_address(&d->name);
		unlink(address.sun_path);
		close(d->listener);
		close(d->sockets);
	}
	d->enabled = d->has_av = d->has_cq = false;
	d->ep.ops = NULL;
	return 0;
}

static int open_endpoint(struct fid_domain *domain, struct fi_info *info, struct fid_ep **ep, void *context)
{
	static struct fi_ops object = {sizeof object, .close = close_endpoint, .bind = bind_endpoint, .control = control_endpoint};
	static struct fi_ops_cm naming = {sizeof naming, .getname = get_name};
	ENTER(DEVICE_OF(domain, domain));
	REQUIRE(!d->ep.ops, "the stand-in has only one endpoint in a domain");
	d->ordered = info->tx_attr->msg_order & FI_ORDER_SAS;
	d->ep = (struct fid_ep){{FI_CLASS_EP, context, &object}, &endpoint_calls, &naming, &message_calls, .rma = &rma_calls};
	*ep = &d->ep;
	return 0;
}

static int close_domain(struct fid *fid)
{
	struct device *d = enter(DEVICE_OF(fid, domain));
	REQUIRE(!d->ep.ops && !d->cq.ops && !d->av.ops && TAILQ_EMPTY(&d->regions), "a domain is closed before all that is in it");
	free(d);
	return 0;
}

static int open_domain(struct fid_fabric *, struct fi_info *, struct fid_domain **domain, void *context)
{
	static struct fi_ops object = {sizeof object, .close = close_domain};
	static struct fi_ops_domain calls = {sizeof calls, .av_open = open_table, .cq_open = open_queue, .endpoint = open_endpoint};
	static atomic_uint opened;
	REQUIRE(cache_is_off, "the cache of registrations is on: FI_MR_CACHE_MAX_COUNT is not 0");
	struct device *d = allocate(sizeof *d);
	d->domain = (struct fid_domain){{FI_CLASS_DOMAIN, context, &object}, &calls, &region_calls};
	d->random = seed << 16 | opened++;
	TAILQ_INIT(&d->regions);
	TAILQ_INIT(&d->closed_regions);
	TAILQ_INIT(&d->links);
	TAILQ_INIT(&d->operations);
	TAILQ_INIT(&d->unexpected);
	*domain = &d->domain;
	return 0;
}

static int close_fabric(struct fid *fid)
{
	free(fid);
	return 0;
}

static int open_fabric(struct fi_fabric_attr *, struct fid_fabric **fabric, void *context)
{
	static struct fi_ops object = {sizeof object, .close = close_fabric};
	static struct fi_ops_fabric calls = {sizeof calls, .domain = open_domain, .trywait = try_wait};
	*fabric = allocate(sizeof **fabric);
	**fabric = (struct fid_fabric){{FI_CLASS_FABRIC, context, &object}, .ops = &calls};
	return 0;
}

/* The hints must have every part, as those from fi_allocinfo do. */
static bool suits(const struct fi_info *hints)
{
	const struct fi_domain_attr *domain = hints->domain_attr;
	return !(hints->caps & ~CAPS) && !(profile->mode & ~hints->mode) && !(profile->mr_mode & ~domain->mr_mode) &&
	       (hints->ep_attr->type == FI_EP_RDM || hints->ep_attr->type == FI_EP_UNSPEC) &&
	       (domain->threading == FI_THREAD_DOMAIN || domain->threading == FI_THREAD_UNSPEC) &&
	       domain->data_progress != FI_PROGRESS_AUTO && !(hints->tx_attr->msg_order & ~FI_ORDER_SAS) &&
	       hints->tx_attr->inject_size <= profile->inject_size && hints->tx_attr->size <= profile->tx_size &&
	       hints->rx_attr->size <= profile->rx_size;
}

static int get_info(uint32_t, const char *, const char *, uint64_t, const struct fi_info *hints, struct fi_info **result)
{
	if (hints && !suits(hints))
		return -FI_ENODATA;
	const struct profile *p = profile;
	uint64_t order = hints ? hints->tx_attr->msg_order : FI_ORDER_SAS;
	*result = fi_dupinfo(&(struct fi_info){
		.caps = CAPS,
		.mode = p->mode,
		.tx_attr = &(struct fi_tx_attr){CAPS, p->mode, .msg_order = order, .inject_size = p->inject_size,
						.size = p->tx_size, .iov_limit = 1, .rma_iov_limit = 1},
		.rx_attr = &(struct fi_rx_attr){CAPS, p->mode, .msg_order = order, .size = p->rx_size, .iov_limit = 1},
		.ep_attr = &(struct fi_ep_attr){FI_EP_RDM, .max_msg_size = p->max_msg_size, .tx_ctx_cnt = 1, .rx_ctx_cnt = 1},
		.domain_attr = &(struct fi_domain_attr){.name = "strict0", .threading = FI_THREAD_DOMAIN,
							.control_progress = FI_PROGRESS_MANUAL, .data_progress = FI_PROGRESS_MANUAL,
							.resource_mgmt = FI_RM_ENABLED, .av_type = FI_AV_TABLE,
							.mr_mode = p->mr_mode, .mr_key_size = p->key_size, .mr_iov_limit = 1},
		.fabric_attr = &(struct fi_fabric_attr){.name = "strict"},
	});
	return *result ? 0 : -FI_ENOMEM;
}

FI_EXT_INI
{
	static struct fi_provider provider = {FI_VERSION(1, 0), FI_VERSION(1, 17), .getinfo = get_info, .fabric = open_fabric};
	reports = *setting("FI_STRICT_REPORT");
	serves_late = *setting("FI_STRICT_LATE");
	snprintf(directory, sizeof directory, "%s", setting("FI_STRICT_DIR"));
	seed = strtoull(setting("FI_STRICT_SEED"), NULL, 10);
	cache_is_off = strcmp(setting("FI_MR_CACHE_MAX_COUNT"), "0") == 0;
	for (profile = profiles; profile < profiles + sizeof profiles / sizeof *profiles; profile++) {
		provider.name = profile->name;
		if (strcmp(setting("FI_PROVIDER"), profile->name) == 0)
			return &provider;
	}
	return NULL;
}
