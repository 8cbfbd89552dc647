/* Progress: each read of the completion queue sends, receives, matches, and then reports some of what is done. */
#include "strict.h"

#include <poll.h>
#include <sys/param.h>

enum { PIECE = 32 << 10, PIECES_IN_A_POLL = 16, REPORT_ONE_IN = 2 };

static struct link *add_link(struct device *d, int fd)
{
	struct link *link = allocate(sizeof *link);
	link->fd = fd;
	TAILQ_INIT(&link->replies);
	TAILQ_INSERT_TAIL(&d->links, link, entry);
	epoll_ctl(d->sockets, EPOLL_CTL_ADD, fd, &(struct epoll_event){EPOLLIN, {.ptr = link}});
	return link;
}

struct link *dial(struct device *d, const struct name *name)
{
	struct sockaddr_un address = socket_address(name);
	int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	if (connect(fd, &address, sizeof address) == 0)
		return add_link(d, fd);
	close(fd);
	return NULL;
}

/* Returns NULL for an operation that has no more use for one. */
static struct link *link_of(struct device *d, const struct operation *op)
{
	return op->kind == RECV || op->done ? NULL : d->peers[op->peer].link;
}

void hang_up(struct device *d, struct link *link)
{
	struct operation *op;
	TAILQ_FOREACH(op, &d->operations, entry) {
		if (link_of(d, op) == link) {
			op->done = true;
			op->error = FI_EIO;
		}
	}
	for (size_t i = 0; i < d->peer_count; i++)
		if (d->peers[i].link == link)
			d->peers[i].link = NULL;
	for (struct packet *p; (p = TAILQ_FIRST(&link->replies)); free(p))
		TAILQ_REMOVE(&link->replies, p, entry);
	TAILQ_REMOVE(&d->links, link, entry);
	epoll_ctl(d->sockets, EPOLL_CTL_DEL, link->fd, NULL);
	close(link->fd);
	free(link->partial);
	free(link);
}

static bool put(struct link *link, struct header *h, char *data, size_t length)
{
	struct iovec parts[] = {{h, sizeof *h}, {data, length}};
	ssize_t n = sendmsg(link->fd, &(struct msghdr){.msg_iov = parts, .msg_iovlen = 2}, MSG_NOSIGNAL);
	REQUIRE(n >= 0 || errno != EFAULT, "an outgoing buffer was unmapped before its completion");
	return n >= 0;
}

static bool is_message(const struct operation *op)
{
	return op->kind == SEND || op->kind == INJECT;
}

/* A write completes before it has arrived, unless it asks for more. */
static void send_pieces(struct link *link, struct operation *op)
{
	while (!op->all_sent) {
		struct header h = {op->kind, op->id, op->at, op->key, op->length, op->sent, MIN(op->length - op->sent, PIECE)};
		if (!put(link, &h, op->buffer + op->sent, op->kind == READ ? 0 : h.length))
			return;
		op->sent += h.length;
		op->all_sent = op->sent == op->length;
	}
	op->done = op->kind != READ && !(op->flags & FI_DELIVERY_COMPLETE);
}

/* Only messages keep their order, and only if that was asked for. The pieces of two never mix. */
static void send_operations(struct device *d)
{
	struct operation *op;
	TAILQ_FOREACH(op, &d->operations, entry) {
		struct link *link = link_of(d, op);
		if (link && is_message(op) && op->sent > 0) {
			send_pieces(link, op);
			link->held = !op->all_sent;
		}
	}
	TAILQ_FOREACH(op, &d->operations, entry) {
		struct link *link = link_of(d, op);
		if (!link)
			continue;
		if (op->delay > 0)
			op->delay--;
		else if (!is_message(op) || !link->held)
			send_pieces(link, op);
		link->held |= is_message(op) && !op->all_sent && (d->ordered || op->sent > 0);
	}
}

static void send_replies(struct link *link)
{
	for (struct packet *p; (p = TAILQ_FIRST(&link->replies)); free(p)) {
		if (!put(link, &p->header, p->data, p->header.total))
			return;
		TAILQ_REMOVE(&link->replies, p, entry);
	}
}

static void take_message(struct device *d, struct link *link, const struct header *h, const char *data)
{
	if (!link->partial) {
		link->partial = allocate(sizeof *link->partial + h->total);
		link->partial->header = *h;
	}
	memcpy(link->partial->data + h->offset, data, h->length);
	if (h->offset + h->length == h->total) {
		TAILQ_INSERT_TAIL(&d->unexpected, link->partial, entry);
		link->partial = NULL;
	}
}

static bool peer_has_closed(struct link *link)
{
	return poll(&(struct pollfd){.fd = link->fd, .events = POLLRDHUP}, 1, 0) == 1;
}

/* In a reply, total is the length of the data, which only a read gets. */
static void serve(struct device *d, struct link *link, const struct header *h, const char *data)
{
	if (peer_has_closed(link)) /* it has dropped the operation, so the region may be gone too */
		return;
	char *memory = find_remote(d, h);
	size_t returned = h->kind == READ ? h->length : 0;
	struct packet *reply = allocate(sizeof *reply + returned);
	reply->header = (struct header){REPLY, h->id, .total = returned, .offset = h->offset, .length = h->length};
	memcpy(reply->data, memory, returned);
	if (h->kind == WRITE)
		memcpy(memory, data, h->length);
	TAILQ_INSERT_TAIL(&link->replies, reply, entry);
}

static void take_reply(struct device *d, const struct header *h, const char *data)
{
	struct operation *op;
	TAILQ_FOREACH(op, &d->operations, entry) {
		if (op->id == h->id && !op->done) {
			memcpy(op->buffer + h->offset, data, h->total);
			op->answered += h->length;
			op->done = op->answered == op->length;
		}
	}
}

/* A reset is reported ahead of what the peer had sent, so only the end of the stream counts. */
static void receive_pieces(struct device *d, struct link *link)
{
	struct header h;
	char data[PIECE];
	struct iovec parts[] = {{&h, sizeof h}, {data, sizeof data}};
	for (int i = 0; i < PIECES_IN_A_POLL; i++) {
		ssize_t n = readv(link->fd, parts, 2);
		if (n == 0)
			hang_up(d, link);
		if (n <= 0)
			return;
		if (h.kind == REPLY)
			take_reply(d, &h, data);
		else if (h.kind == READ || h.kind == WRITE)
			serve(d, link, &h, data);
		else
			take_message(d, link, &h, data);
	}
}

static void receive(struct device *d)
{
	struct epoll_event events[64];
	int count = epoll_wait(d->sockets, events, 64, 0);
	for (int i = 0; i < count; i++) {
		if (events[i].data.ptr) {
			receive_pieces(d, events[i].data.ptr);
			continue;
		}
		int fd = accept4(d->listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
		if (fd >= 0)
			add_link(d, fd);
	}
}

static void match(struct device *d)
{
	struct operation *op;
	TAILQ_FOREACH(op, &d->operations, entry) {
		if (op->kind != RECV || op->done || TAILQ_EMPTY(&d->unexpected))
			continue;
		op->message = TAILQ_FIRST(&d->unexpected);
		TAILQ_REMOVE(&d->unexpected, op->message, entry);
		op->error = op->message->header.total > op->length ? FI_ETRUNC : 0;
		op->done = true;
	}
}

static void progress(struct device *d)
{
	d->refusing = false;
	if (d->wait_fd >= 0)
		epoll_ctl(d->wait_fd, EPOLL_CTL_DEL, d->sockets, NULL);
	send_operations(d);
	receive(d);
	struct link *link;
	TAILQ_FOREACH(link, &d->links, entry) {
		link->held = false;
		send_replies(link);
	}
	match(d);
}

/* A message reaches its buffer only now. */
static struct fi_cq_msg_entry complete(struct device *d, struct operation *op)
{
	static const uint64_t flags[] = {
		[SEND] = FI_MSG | FI_SEND, [RECV] = FI_MSG | FI_RECV, [READ] = FI_RMA | FI_READ, [WRITE] = FI_RMA | FI_WRITE};
	struct fi_cq_msg_entry entry = {op->context, flags[op->kind], 0};
	if (op->message) {
		entry.len = MIN(op->message->header.total, op->length);
		memcpy(op->buffer, op->message->data, entry.len);
	}
	release(d, op);
	return entry;
}

static struct operation *first_failure(struct device *d)
{
	struct operation *op;
	TAILQ_FOREACH(op, &d->operations, entry)
		if (op->error && op->kind != INJECT)
			break;
	return op;
}

static ssize_t read_queue(struct fid_cq *cq, void *buffer, size_t room)
{
	ENTER(DEVICE_OF(cq, cq));
	if (!d->enabled)
		return -FI_EAGAIN;
	progress(d);
	if (first_failure(d))
		return -FI_EAVAIL;
	struct fi_cq_msg_entry *entries = buffer;
	size_t count = 0;
	for (struct operation *op = TAILQ_FIRST(&d->operations), *next; op; op = next) {
		next = TAILQ_NEXT(op, entry);
		if (op->done && op->kind == INJECT)
			release(d, op);
		else if (op->done && count < room && draw(d) % REPORT_ONE_IN == 0)
			entries[count++] = complete(d, op);
	}
	return count > 0 ? (ssize_t)count : -FI_EAGAIN;
}

static ssize_t read_error(struct fid_cq *cq, struct fi_cq_err_entry *failure, uint64_t)
{
	ENTER(DEVICE_OF(cq, cq));
	REQUIRE(failure->err_data_size == 0 || failure->err_data, "an error entry has err_data_size but no err_data");
	struct operation *op = first_failure(d);
	if (!op)
		return -FI_EAGAIN;
	int error = op->error;
	struct fi_cq_msg_entry entry = complete(d, op);
	*failure = (struct fi_cq_err_entry){entry.op_context, entry.flags, entry.len, .err = error, .prov_errno = error};
	return 1;
}

static const char *describe_error(struct fid_cq *, int error, const void *, char *text, size_t room)
{
	if (text)
		snprintf(text, room, "%s", fi_strerror(error));
	return fi_strerror(error);
}

struct fi_ops_cq queue_calls = {sizeof queue_calls, .read = read_queue, .readerr = read_error, .strerror = describe_error};

static bool has_output(struct device *d, struct link *link)
{
	struct operation *op;
	TAILQ_FOREACH(op, &d->operations, entry)
		if (link_of(d, op) == link && !op->all_sent)
			return true;
	return !TAILQ_EMPTY(&link->replies);
}

static bool has_work(struct device *d)
{
	struct operation *op;
	TAILQ_FOREACH(op, &d->operations, entry)
		if (op->done || (op->kind == RECV && !TAILQ_EMPTY(&d->unexpected)))
			return true;
	return d->refusing;
}

/* Without this call the descriptor never becomes readable. */
int try_wait(struct fid_fabric *, struct fid **fids, int count)
{
	REQUIRE(count == 1 && fids[0]->fclass == FI_CLASS_CQ, "fi_trywait is not given one completion queue");
	ENTER(DEVICE_OF(fids[0], cq));
	REQUIRE(d->wait_fd >= 0, "fi_trywait is given a queue that has no descriptor");
	if (has_work(d))
		return -FI_EAGAIN;
	struct link *link;
	TAILQ_FOREACH(link, &d->links, entry)
		epoll_ctl(d->sockets, EPOLL_CTL_MOD, link->fd,
			  &(struct epoll_event){EPOLLIN | (has_output(d, link) ? EPOLLOUT : 0), {.ptr = link}});
	epoll_ctl(d->wait_fd, EPOLL_CTL_ADD, d->sockets, &(struct epoll_event){.events = EPOLLIN});
	return 0;
}
