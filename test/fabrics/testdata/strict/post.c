/* Posting: an operation is checked and queued, and its memory is the device's until it is released. */
#include "strict.h"

enum { POISON = 0xdb, REFUSE_ONE_IN = 16, MAX_DELAY = 4 };

static bool owns_context(const struct operation *op)
{
	return (profile->mode & FI_CONTEXT2) && op->kind != INJECT;
}

/* What the device keeps in an operation's context. */
static struct fi_context2 scribble(const struct operation *op)
{
	struct fi_context2 context;
	for (size_t i = 0; i < sizeof context.internal / sizeof *context.internal; i++)
		context.internal[i] = (void *)(uintptr_t)~op->id;
	return context;
}

static size_t *queue_of(struct device *d, const struct operation *op)
{
	return op->kind == RECV ? &d->receiving : &d->sending;
}

static void check(struct device *d, const struct operation *op)
{
	REQUIRE(d->enabled, "an operation is posted to an endpoint that is not enabled");
	REQUIRE(op->kind == RECV || (op->peer < d->peer_count && d->peers[op->peer].name.text[0]),
		"an operation names an address that is not in the table");
	REQUIRE(op->kind != INJECT || op->length <= profile->inject_size, "an injected message is longer than inject_size");
	REQUIRE(op->length <= profile->max_msg_size, "an operation is longer than max_msg_size");
	REQUIRE(op->context || !owns_context(op), "an operation has no context");
	check_local(d, op);
}

/* A peer that has ended looks like one that is still connecting. */
static bool must_refuse(struct device *d, const struct operation *op)
{
	d->refusing |= draw(d) % REFUSE_ONE_IN == 0;
	if (d->refusing || *queue_of(d, op) == (op->kind == RECV ? profile->rx_size : profile->tx_size))
		return true;
	if (op->kind == RECV)
		return false;
	struct peer *peer = &d->peers[op->peer];
	if (!peer->link)
		peer->link = dial(d, &peer->name);
	return !peer->link;
}

static void report_first(struct device *d, enum kind kind)
{
	static const char *const names[] = {[SEND] = "send", [INJECT] = "inject", [RECV] = "receive", [READ] = "read", [WRITE] = "write"};
	if (!d->has_posted[kind] && reports)
		fprintf(stderr, "%s: first %s\n", profile->name, names[kind]);
	d->has_posted[kind] = true;
}

static ssize_t post(struct fid_ep *ep, struct operation request)
{
	ENTER(DEVICE_OF(ep, ep));
	check(d, &request);
	if (must_refuse(d, &request))
		return -FI_EAGAIN;
	struct operation *op = allocate(sizeof *op);
	*op = request;
	op->id = ++d->last_id;
	op->delay = draw(d) % MAX_DELAY;
	if (op->kind == RECV || op->kind == READ)
		memset(op->buffer, POISON, op->length);
	else
		op->copy = memcpy(allocate(op->length), op->buffer, op->length);
	if (op->kind == INJECT)
		op->buffer = op->copy;
	if (owns_context(op))
		*(struct fi_context2 *)op->context = scribble(op);
	++*queue_of(d, op);
	report_first(d, op->kind);
	TAILQ_INSERT_TAIL(&d->operations, op, entry);
	return 0;
}

void release(struct device *d, struct operation *op)
{
	struct fi_context2 kept = scribble(op);
	REQUIRE(!owns_context(op) || memcmp(op->context, &kept, sizeof kept) == 0, "a context was changed or reused before its completion");
	REQUIRE(!op->copy || memcmp(op->copy, op->buffer, op->length) == 0, "an outgoing buffer was changed before its completion");
	--*queue_of(d, op);
	TAILQ_REMOVE(&d->operations, op, entry);
	free(op->copy);
	free(op->message);
	free(op);
}

static ssize_t post_recv(struct fid_ep *ep, void *buffer, size_t length, void *desc, fi_addr_t, void *context)
{
	return post(ep, (struct operation){.kind = RECV, .buffer = buffer, .length = length, .desc = desc,
					   .peer = FI_ADDR_UNSPEC, .context = context});
}

static ssize_t post_send(struct fid_ep *ep, const void *buffer, size_t length, void *desc, fi_addr_t peer, void *context)
{
	return post(ep, (struct operation){.kind = SEND, .buffer = (char *)buffer, .length = length, .desc = desc,
					   .peer = peer, .context = context});
}

static ssize_t post_inject(struct fid_ep *ep, const void *buffer, size_t length, fi_addr_t peer)
{
	return post(ep, (struct operation){.kind = INJECT, .buffer = (char *)buffer, .length = length, .peer = peer});
}

static ssize_t post_read(struct fid_ep *ep, void *buffer, size_t length, void *desc, fi_addr_t peer, uint64_t at, uint64_t key,
			 void *context)
{
	return post(ep, (struct operation){.kind = READ, .buffer = buffer, .length = length, .desc = desc,
					   .peer = peer, .at = at, .key = key, .context = context});
}

static ssize_t post_write(struct fid_ep *ep, const struct fi_msg_rma *m, uint64_t flags)
{
	REQUIRE(m->iov_count == 1 && m->rma_iov_count == 1 && m->rma_iov->len == m->msg_iov->iov_len,
		"a write is not one piece of one length on both sides");
	return post(ep, (struct operation){.kind = WRITE, .buffer = m->msg_iov->iov_base, .length = m->msg_iov->iov_len,
					   .desc = m->desc ? *m->desc : NULL, .peer = m->addr, .at = m->rma_iov->addr,
					   .key = m->rma_iov->key, .context = m->context, .flags = flags});
}

/* As on hardware, only a receive that has not matched can be cancelled. */
static ssize_t cancel(fid_t fid, void *context)
{
	ENTER(DEVICE_OF(fid, ep));
	struct operation *op;
	TAILQ_FOREACH(op, &d->operations, entry) {
		if (op->context == context && op->kind == RECV && !op->done) {
			op->done = true;
			op->error = FI_ECANCELED;
			return 0;
		}
	}
	return -FI_ENOENT;
}

struct fi_ops_msg message_calls = {sizeof message_calls, .recv = post_recv, .send = post_send, .inject = post_inject};
struct fi_ops_rma rma_calls = {sizeof rma_calls, .read = post_read, .writemsg = post_write};
struct fi_ops_ep endpoint_calls = {sizeof endpoint_calls, .cancel = cancel};
