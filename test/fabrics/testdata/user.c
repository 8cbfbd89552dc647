/*
 * A correct user of the stand-in, which also checks that it is as awkward as it claims to be.
 * Each argument names a mistake to make instead, in a process of its own. For each it prints how that ended.
 */
#define _GNU_SOURCE
#include <poll.h>
#include <pthread.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_rma.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define CHECK(condition) ((condition) ? (void)0 : (printf("line %d: not true: %s\n", __LINE__, #condition), exit(1)))
#define OK(call) CHECK((call) == 0)
#define POST(side, call) \
	for (ssize_t result; (result = (call)) != 0; fi_cq_read((side)->cq, NULL, 0)) \
	CHECK(result == -FI_EAGAIN)

enum { LENGTH = 100000, BURST = 16, ROUNDS = 8 };

struct side {
	struct fid_domain *domain;
	struct fid_ep *ep;
	struct fid_cq *cq;
	struct fid_av *av;
	struct fid_mr *mr;
	uint64_t key, base;
	struct fi_context2 contexts[256];
	char memory[LENGTH];
};

static struct side a, b;
static struct fi_info *info;
static struct fid_fabric *fabric;
static int wait_fd = -1; /* of b */
static const char *mistake = "";

static bool makes(const char *name)
{
	return strcmp(mistake, name) == 0;
}

static void register_memory(struct side *s)
{
	uint64_t access = FI_SEND | FI_RECV | FI_READ | FI_WRITE | FI_REMOTE_READ | FI_REMOTE_WRITE;
	access &= ~(makes("send-right") * FI_SEND | makes("recv-right") * FI_RECV | makes("read-right") * FI_READ |
		    makes("write-right") * FI_WRITE | makes("remote-read-right") * FI_REMOTE_READ |
		    makes("remote-write-right") * FI_REMOTE_WRITE);
	uint64_t key = makes("long-key") ? 1ull << 32 : 7;
	OK(fi_mr_reg(s->domain, makes("unmapped") ? NULL : s->memory, LENGTH, access, 0, key, 0, &s->mr, NULL));
	uint64_t early = fi_mr_key(s->mr);
	if (info->domain_attr->mr_mode & FI_MR_ENDPOINT || makes("needless-bind")) {
		if (!makes("no-bind"))
			OK(fi_mr_bind(s->mr, &s->ep->fid, 0));
		if (!makes("no-enable"))
			OK(fi_mr_enable(s->mr));
	}
	s->key = makes("early-key") ? early : makes("own-key") ? key : fi_mr_key(s->mr);
	bool virtual = info->domain_attr->mr_mode & FI_MR_VIRT_ADDR;
	s->base = virtual != makes("addressing") ? (uintptr_t)s->memory : 0;
}

static void open_side(struct side *s)
{
	OK(fi_domain(fabric, info, &s->domain, NULL));
	OK(fi_av_open(s->domain, &(struct fi_av_attr){.type = FI_AV_TABLE}, &s->av, NULL));
	if (fi_cq_open(s->domain, &(struct fi_cq_attr){.format = FI_CQ_FORMAT_MSG, .wait_obj = FI_WAIT_FD}, &s->cq, NULL) == 0)
		OK(fi_control(&s->cq->fid, FI_GETWAIT, &wait_fd));
	else
		OK(fi_cq_open(s->domain, &(struct fi_cq_attr){.format = FI_CQ_FORMAT_MSG}, &s->cq, NULL));
	OK(fi_endpoint(s->domain, info, &s->ep, NULL));
	OK(fi_ep_bind(s->ep, &s->av->fid, 0));
	if (!makes("no-queue"))
		OK(fi_ep_bind(s->ep, &s->cq->fid, FI_TRANSMIT | FI_RECV));
	OK(fi_enable(s->ep));
	register_memory(s);
}

static void introduce(void)
{
	char name[64];
	OK(fi_getname(&b.ep->fid, name, &(size_t){sizeof name}));
	name[0] ^= makes("foreign-address");
	CHECK(fi_av_insert(a.av, name, 1, NULL, 0, NULL) == 1);
}

/* Polls both sides until s has a completion, and returns the index of its context. */
static int await(struct side *s)
{
	struct fi_cq_msg_entry entry;
	for (ssize_t n; (n = fi_cq_read(s->cq, &entry, 1)) != 1; fi_cq_read(s == &a ? b.cq : a.cq, NULL, 0))
		CHECK(n == -FI_EAGAIN);
	return (struct fi_context2 *)entry.op_context - s->contexts;
}

static void *poll_for_ever(void *)
{
	for (;;)
		fi_cq_read(a.cq, NULL, 0);
	return NULL;
}

static void meddle(void)
{
	a.memory[1] ^= makes("changed-buffer");
	if (makes("changed-context"))
		a.contexts[0].internal[7] = NULL;
	if (makes("shared-context"))
		POST(&a, fi_send(a.ep, NULL, 0, NULL, 0, a.contexts));
	if (makes("busy-region"))
		fi_close(&a.mr->fid);
	if (makes("busy-address"))
		fi_av_remove(a.av, &(fi_addr_t){0}, 1, 0);
	if (makes("two-threads"))
		poll_for_ever((void *)(intptr_t)pthread_create(&(pthread_t){0}, NULL, poll_for_ever, NULL));
	if (makes("needless-trywait"))
		fi_trywait(fabric, &(struct fid *){&a.cq->fid}, 1);
}

static void message_moves_only_when_polled(void)
{
	void *desc = makes("no-descriptor") ? NULL : fi_mr_desc(makes("foreign-descriptor") ? b.mr : a.mr);
	if (makes("closed-descriptor"))
		fi_close(&a.mr->fid);
	if (makes("removed-address"))
		fi_av_remove(a.av, &(fi_addr_t){0}, 1, 0);
	if (makes("long-inject"))
		fi_inject(a.ep, a.memory, info->tx_attr->inject_size + 1, 0);
	if (makes("long-message"))
		fi_send(a.ep, a.memory, info->ep_attr->max_msg_size + 1, desc, 0, a.contexts);
	memset(a.memory, 'm', LENGTH);
	POST(&b, fi_recv(b.ep, b.memory, LENGTH, fi_mr_desc(b.mr), FI_ADDR_UNSPEC, b.contexts));
	POST(&a, fi_send(a.ep, a.memory + makes("short-descriptor"), LENGTH, desc, 0, makes("no-context") ? NULL : a.contexts));
	meddle();
	for (int i = 0; i < 100; i++)
		CHECK(fi_cq_read(b.cq, &(struct fi_cq_msg_entry){0}, 1) == -FI_EAGAIN);
	await(&a);
	CHECK(b.memory[0] != 'm');
	await(&b);
	OK(memcmp(a.memory, b.memory, LENGTH));
}

static void write_to_b(uint64_t flags)
{
	struct fi_msg_rma m = {&(struct iovec){a.memory, LENGTH}, &(void *){fi_mr_desc(a.mr)}, 1, 0,
			       &(struct fi_rma_iov){b.base, LENGTH, b.key}, 1, a.contexts, 0};
	POST(&a, fi_writemsg(a.ep, &m, flags));
}

static void reads_and_writes_wait_for_their_target(void)
{
	if (makes("closed-target"))
		fi_close(&b.mr->fid);
	memset(b.memory, 'r', LENGTH);
	POST(&a, fi_read(a.ep, a.memory, LENGTH, fi_mr_desc(a.mr), 0, b.base + makes("overrun"), b.key, a.contexts));
	memset(b.memory, 'l', LENGTH);
	await(&a);
	CHECK(a.memory[0] == 'l' && a.memory[LENGTH - 1] == 'l');

	memset(a.memory, 'w', LENGTH);
	write_to_b(FI_DELIVERY_COMPLETE);
	for (int i = 0; i < 100; i++)
		CHECK(fi_cq_read(a.cq, &(struct fi_cq_msg_entry){0}, 1) == -FI_EAGAIN);
	await(&a);
	OK(memcmp(a.memory, b.memory, LENGTH));

	memset(a.memory, 'e', LENGTH);
	write_to_b(0);
	while (fi_cq_read(a.cq, &(struct fi_cq_msg_entry){0}, 1) != 1)
		continue;
	CHECK(b.memory[0] == 'w');
	while (b.memory[LENGTH - 1] != 'e')
		fi_cq_read(b.cq, NULL, 0);
}

static void messages_match_in_order_and_complete_in_any(void)
{
	unsigned order = 0;
	int overtaken = 0;
	for (int round = 0; round < ROUNDS; round++) {
		for (int i = 0; i < BURST; i++) {
			a.memory[i] = round + i;
			POST(&b, fi_recv(b.ep, b.memory + i, 1, fi_mr_desc(b.mr), FI_ADDR_UNSPEC, b.contexts + i));
			POST(&a, fi_send(a.ep, a.memory + i, 1, fi_mr_desc(a.mr), 0, a.contexts + i));
		}
		for (int i = 0; i < BURST; i++)
			await(&a);
		for (int i = 0; i < BURST; i++) {
			int index = await(&b);
			overtaken += index != i;
			order = order * 31 + index;
		}
		OK(memcmp(a.memory, b.memory, BURST));
	}
	CHECK(overtaken > 0);
	printf("order %x\n", order);
}

static bool readable(void)
{
	return poll(&(struct pollfd){.fd = wait_fd, .events = POLLIN}, 1, 0) == 1;
}

static void only_trywait_arms_the_descriptor(void)
{
	POST(&a, fi_send(a.ep, NULL, 0, NULL, 0, a.contexts));
	while (fi_cq_read(a.cq, &(struct fi_cq_msg_entry){0}, 1) != 1)
		continue;
	CHECK(!readable());
	OK(fi_trywait(fabric, &(struct fid *){&b.cq->fid}, 1));
	CHECK(readable());
	fi_cq_read(b.cq, NULL, 0);
	OK(fi_trywait(fabric, &(struct fid *){&b.cq->fid}, 1));
	CHECK(!readable());
}

static void posts_are_refused_early_and_when_full(void)
{
	size_t posted = 0, early = 0;
	for (int tries = 0; tries < 1000; tries++, fi_cq_read(a.cq, NULL, 0)) {
		if (fi_send(a.ep, NULL, 0, NULL, 0, a.contexts + posted) == 0)
			posted++;
		else
			early += posted < info->tx_attr->size;
	}
	CHECK(posted == info->tx_attr->size && early > 0);
	while (posted-- > 0)
		await(&a);
}

static void close_side(struct side *s)
{
	if (!makes("endpoint-first") && !makes("leaked-region"))
		OK(fi_close(&s->mr->fid));
	if (makes("closed-twice"))
		fi_close(&s->mr->fid);
	if (makes("queue-first") || makes("table-first"))
		fi_close(makes("queue-first") ? &s->cq->fid : &s->av->fid);
	OK(fi_close(&s->ep->fid));
	OK(fi_close(&s->cq->fid));
	OK(fi_close(&s->av->fid));
	OK(fi_close(&s->domain->fid));
}

static void a_death_fails_a_read_and_refuses_the_rest(void)
{
	POST(&a, fi_read(a.ep, a.memory, LENGTH, fi_mr_desc(a.mr), 0, b.base, b.key, a.contexts));
	close_side(&b);
	while (fi_cq_read(a.cq, &(struct fi_cq_msg_entry){0}, 1) != -FI_EAVAIL)
		continue;
	struct fi_cq_err_entry failure = {0};
	CHECK(fi_cq_readerr(a.cq, &failure, 0) == 1 && failure.op_context == a.contexts && failure.err == FI_EIO);
	for (int i = 0; i < 100; i++, fi_cq_read(a.cq, NULL, 0))
		CHECK(fi_send(a.ep, NULL, 0, NULL, 0, a.contexts) == -FI_EAGAIN);
}

static void run(void)
{
	OK(fi_fabric(info->fabric_attr, &fabric, NULL));
	open_side(&a);
	open_side(&b);
	printf("descriptor %s\n", wait_fd < 0 ? "no" : "yes");
	introduce();
	message_moves_only_when_polled();
	reads_and_writes_wait_for_their_target();
	messages_match_in_order_and_complete_in_any();
	if (wait_fd >= 0)
		only_trywait_arms_the_descriptor();
	posts_are_refused_early_and_when_full();
	a_death_fails_a_read_and_refuses_the_rest();
	close_side(&a);
}

int main(int argc, char **argv)
{
	setbuf(stdout, NULL);
	setrlimit(RLIMIT_CORE, &(struct rlimit){0});
	struct fi_info *hints = fi_allocinfo();
	hints->caps = FI_MSG | FI_RMA;
	hints->tx_attr->msg_order = FI_ORDER_SAS;
	CHECK(fi_getinfo(FI_VERSION(1, 17), NULL, NULL, 0, hints, &info) == -FI_ENODATA); /* every profile demands something */
	hints->mode = FI_CONTEXT2;
	hints->domain_attr->mr_mode = FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY | FI_MR_ENDPOINT;
	OK(fi_getinfo(FI_VERSION(1, 17), NULL, NULL, 0, hints, &info));
	if (argc == 1)
		run();
	for (int i = 1, status; i < argc; i++) {
		mistake = argv[i];
		printf("== %s\n", mistake);
		if (fork() == 0) {
			signal(SIGABRT, SIG_DFL); /* Debian's libfabric brings a handler that writes a file */
			run();
			_exit(0);
		}
		wait(&status);
		puts(WIFSIGNALED(status) && WTERMSIG(status) == SIGABRT ? "aborted" : "not aborted");
	}
	return 0;
}
