/* Registered memory, and the checks of each use of it. */
#include "strict.h"

#include <sys/mman.h>

static bool demands(int bit)
{
	return profile->mr_mode & bit;
}

static bool covers(const struct region *r, uint64_t offset, size_t length)
{
	return offset <= r->length && length <= r->length - offset;
}

static struct region *with_key(struct device *d, uint64_t key)
{
	struct region *r;
	TAILQ_FOREACH(r, &d->regions, entry)
		if (r->key == key)
			break;
	return r;
}

/* The region is never freed, so that no later one has the same descriptor. */
static int close_region(struct fid *fid)
{
	struct region *r = (struct region *)fid;
	ENTER(r->device);
	REQUIRE(with_key(d, r->key) == r, "a region is closed twice");
	struct operation *op;
	TAILQ_FOREACH(op, &d->operations, entry)
		REQUIRE(op->desc != r, "a region is closed while an operation uses it");
	TAILQ_REMOVE(&d->regions, r, entry);
	TAILQ_INSERT_HEAD(&d->closed_regions, r, entry);
	return 0;
}

static int bind_region(struct fid *fid, struct fid *other, uint64_t)
{
	struct region *r = (struct region *)fid;
	ENTER(r->device);
	REQUIRE(demands(FI_MR_ENDPOINT), "a region is bound without FI_MR_ENDPOINT");
	REQUIRE(other == &d->ep.fid && d->enabled, "a region is bound to what is not an enabled endpoint");
	r->bound = true;
	return 0;
}

static void enable(struct region *r)
{
	r->enabled = true;
	r->mr.key = r->key;
}

static int control_region(struct fid *fid, int command, void *)
{
	struct region *r = (struct region *)fid;
	ENTER(r->device);
	if (command != FI_ENABLE)
		return -FI_ENOSYS;
	REQUIRE(r->bound, "a region is enabled before it is bound");
	enable(r);
	return 0;
}

static bool is_mapped(const char *start, size_t length)
{
	size_t into_page = (uintptr_t)start % getpagesize();
	return msync((char *)start - into_page, length + into_page, MS_ASYNC) == 0;
}

static int open_region(struct fid *fid, const void *start, size_t length, uint64_t access, uint64_t offset, uint64_t key,
		       uint64_t, struct fid_mr **mr, void *context)
{
	static struct fi_ops object = {sizeof object, .close = close_region, .bind = bind_region, .control = control_region};
	ENTER(DEVICE_OF(fid, domain));
	REQUIRE(length > 0 && offset == 0, "a region is empty, or has an offset");
	REQUIRE(!demands(FI_MR_ALLOCATED) || is_mapped(start, length), "memory that is not mapped is registered");
	uint64_t largest = UINT64_MAX >> (64 - 8 * profile->key_size);
	if (demands(FI_MR_PROV_KEY))
		key = ++d->last_id * 0x9e3779b97f4a7c15u & largest;
	REQUIRE(key <= largest, "a key is longer than mr_key_size");
	if (with_key(d, key))
		return -FI_ENOKEY;
	struct region *r = allocate(sizeof *r);
	*r = (struct region){{{FI_CLASS_MR, context, &object}, r, FI_KEY_NOTAVAIL}, d,
			     .start = (char *)start, .length = length, .access = access, .key = key};
	if (!demands(FI_MR_ENDPOINT))
		enable(r);
	TAILQ_INSERT_HEAD(&d->regions, r, entry);
	*mr = &r->mr;
	return 0;
}

struct fi_ops_mr region_calls = {sizeof region_calls, .reg = open_region};

/* A descriptor that is not demanded must still be right, since providers use one that is given. */
void check_local(struct device *d, const struct operation *op)
{
	static const uint64_t needs[] = {[SEND] = FI_SEND, [RECV] = FI_RECV, [READ] = FI_READ, [WRITE] = FI_WRITE};
	if (op->kind == INJECT || op->length == 0 || (!op->desc && !demands(FI_MR_LOCAL)))
		return;
	REQUIRE(op->desc, "a buffer has no descriptor");
	struct region *r;
	TAILQ_FOREACH(r, &d->regions, entry)
		if (r == op->desc)
			break;
	REQUIRE(r, "a descriptor is not that of an open region");
	REQUIRE(r->enabled, "a descriptor's region is not enabled");
	REQUIRE(covers(r, op->buffer - r->start, op->length), "a descriptor does not cover its buffer");
	REQUIRE(r->access & needs[op->kind], "a descriptor's region lacks the right for this operation");
}

/* Returns the memory for one piece of a peer's read or write. */
char *find_remote(struct device *d, const struct header *h)
{
	REQUIRE(h->key != FI_KEY_NOTAVAIL, "a peer uses a key that was read before its region was enabled");
	struct region *r = with_key(d, h->key);
	if (!r && serves_late && h->kind == READ)
		TAILQ_FOREACH(r, &d->closed_regions, entry)
			if (r->key == h->key)
				break;
	REQUIRE(r && r->enabled, "a peer uses the key of no open region");
	uint64_t offset = h->at - (demands(FI_MR_VIRT_ADDR) ? (uintptr_t)r->start : 0);
	REQUIRE(covers(r, offset, h->total), "a peer reaches outside a region, which is addressed by %s",
		demands(FI_MR_VIRT_ADDR) ? "virtual address" : "offset");
	REQUIRE(r->access & (h->kind == READ ? FI_REMOTE_READ : FI_REMOTE_WRITE), "a peer lacks the right for its operation");
	return r->start + offset + h->offset;
}
