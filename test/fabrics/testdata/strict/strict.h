/*
 * A libfabric provider that demands what RDMA hardware demands, and aborts on a breach.
 *
 * provider.c describes a profile and opens its objects, region.c keeps the registered memory,
 * post.c checks and queues operations, and progress.c moves them, only while the completion
 * queue is read. Endpoints talk over Unix sockets in one directory, so no network is needed.
 *
 *   FI_PROVIDER       strict_verbs, strict_cxi, strict_efa or strict_opx
 *   FI_STRICT_DIR     the directory
 *   FI_STRICT_SEED    decides the delays, the refusals and the order of completions
 *   FI_STRICT_REPORT  if set, an endpoint prints a line for its first operation of each kind
 *   FI_STRICT_LATE    if set, a peer can still read a region that is closed, as it can on a provider in
 *                     software if the read has begun, and on a device if the key has been given out again
 *
 * A domain has one endpoint, one queue and one address table. Calls that gompi does not make are missing.
 */
#define _GNU_SOURCE
#include <rdma/fabric.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_rma.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/queue.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <sys/un.h>
#include <unistd.h>

struct profile {
	const char *name;
	int mr_mode;
	uint64_t mode;
	size_t key_size, inject_size, max_msg_size, tx_size, rx_size;
	bool has_wait_fd;
};

extern const struct profile *profile;
extern bool reports, serves_late;

/* An endpoint's address, which is also the name of its socket. */
struct name {
	char text[24];
};

struct region {
	struct fid_mr mr;
	struct device *device;
	TAILQ_ENTRY(region) entry;
	char *start;
	size_t length;
	uint64_t access, key;
	bool bound, enabled;
};

enum kind { SEND, INJECT, RECV, READ, WRITE, REPLY };

struct header {
	enum kind kind;
	uint64_t id;          /* of the operation */
	uint64_t at, key;     /* where in the target, for READ and WRITE */
	size_t total, offset; /* of the whole operation, and of this piece in it */
	size_t length;        /* of this piece */
};

/* A reply that waits for room in its socket, or a message that waits for a receive. */
struct packet {
	TAILQ_ENTRY(packet) entry;
	struct header header;
	char data[];
};

/* A connection. Operations go out on one that was dialled, and replies on one that was accepted. */
struct link {
	TAILQ_ENTRY(link) entry;
	int fd;
	struct packet *partial;
	TAILQ_HEAD(, packet) replies;
	bool held; /* in this poll a message has stayed behind, so later ones must too */
};

struct peer {
	struct name name; /* empty if the index is free */
	struct link *link;
};

struct operation {
	TAILQ_ENTRY(operation) entry;
	enum kind kind;
	uint64_t id, at, key, flags;
	fi_addr_t peer;
	char *buffer;
	size_t length;
	void *context, *desc;
	char *copy;             /* what an outgoing buffer held when it was posted */
	struct packet *message; /* what a receive has matched */
	size_t sent, answered;
	unsigned delay; /* polls to sit out */
	bool all_sent, done;
	int error;
};

struct device {
	struct fid_domain domain;
	struct fid_ep ep;
	struct fid_cq cq;
	struct fid_av av;
	atomic_flag in_call;
	uint64_t random, last_id;
	bool has_cq, has_av, enabled;
	bool ordered;  /* FI_ORDER_SAS was asked for */
	bool refusing; /* every post fails until the queue is read */
	struct name name;
	int listener;
	int sockets; /* an epoll set of the listener and the links */
	int wait_fd; /* an epoll set that holds sockets from fi_trywait to the next poll, or -1 */
	struct peer *peers;
	size_t peer_count;
	size_t sending, receiving; /* operations that take up each queue */
	bool has_posted[REPLY];
	TAILQ_HEAD(, region) regions, closed_regions;
	TAILQ_HEAD(, link) links;
	TAILQ_HEAD(, operation) operations;
	TAILQ_HEAD(, packet) unexpected;
};

#define DEVICE_OF(object, member) ((struct device *)((char *)(object) - offsetof(struct device, member)))

/* ENTER declares d, and holds the caller to FI_THREAD_DOMAIN until it returns. */
#define ENTER(of) struct device *d __attribute__((cleanup(leave))) = enter(of)

#define REQUIRE(condition, ...) ((condition) ? (void)0 : breach(__VA_ARGS__))

/* provider.c */
_Noreturn void breach(const char *format, ...) __attribute__((format(printf, 1, 2)));
struct device *enter(struct device *d);
void leave(struct device **d);
void *allocate(size_t size);
uint64_t draw(struct device *d);
struct sockaddr_un socket_address(const struct name *name);

/* region.c */
extern struct fi_ops_mr region_calls;
void check_local(struct device *d, const struct operation *op);
char *find_remote(struct device *d, const struct header *h);

/* post.c */
extern struct fi_ops_msg message_calls;
extern struct fi_ops_rma rma_calls;
extern struct fi_ops_ep endpoint_calls;
void release(struct device *d, struct operation *op);

/* progress.c */
extern struct fi_ops_cq queue_calls;
int try_wait(struct fid_fabric *fabric, struct fid **fids, int count);
struct link *dial(struct device *d, const struct name *name);
void hang_up(struct device *d, struct link *link);
