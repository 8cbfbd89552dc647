/*
 * libfabric's limit: the latency operation of traffic.c as a polled loop of FI_MSG calls, with no MPI (see
 * protocol.h). Run as two Slurm tasks in a directory that both see. FI_PROVIDER must name a provider that needs no
 * registered memory.
 */
#include <rdma/fabric.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>

#include "protocol.h"

#define MUST(call) must(#call, call)

static int rank;
static struct buffer out, in;
static struct fi_info *info;
static struct fid_av *addresses;
static struct fid_cq *completions;
static struct fid_ep *endpoint;
static fi_addr_t peer;
static int pending; /* operations that have not completed */

static void must(const char *call, ssize_t result)
{
	if (result >= 0)
		return;
	fprintf(stderr, "%s: %s\n", call, fi_strerror(-result));
	exit(1);
}

static void progress(void)
{
	struct fi_cq_entry entries[2];
	const ssize_t n = fi_cq_read(completions, entries, 2);

	if (n == -FI_EAGAIN)
		return;
	must("fi_cq_read", n);
	pending -= n;
}

static void wait_for_all(void)
{
	while (pending)
		progress();
}

static void post_receive(size_t size)
{
	MUST(fi_recv(endpoint, in.data, size, NULL, FI_ADDR_UNSPEC, NULL));
	pending++;
}

static void post_send(size_t size)
{
	const bool inject = size <= info->tx_attr->inject_size; /* which has no completion */

	for (;;) {
		const ssize_t result = inject ? fi_inject(endpoint, out.data, size, peer) : fi_send(endpoint, out.data, size, NULL, peer, NULL);

		if (result != -FI_EAGAIN) {
			must("sending", result);
			break;
		}
		progress();
	}
	pending += !inject;
}

/* A receive is posted while the message that it waits for is still on its way. */
static void latency(size_t size, long n)
{
	if (rank == 1)
		post_receive(size);
	for (long i = 0; i < n; i++) {
		if (rank == 0) {
			post_send(size);
			post_receive(size);
			wait_for_all();
		} else {
			wait_for_all();
			post_send(size);
			if (i + 1 < n)
				post_receive(size);
		}
	}
	wait_for_all();
}

static void open_endpoint(void)
{
	struct fi_info *hints = fi_allocinfo();
	struct fi_av_attr table = {.type = FI_AV_TABLE};
	struct fi_cq_attr queue = {.format = FI_CQ_FORMAT_CONTEXT, .wait_obj = FI_WAIT_NONE};
	struct fid_fabric *fabric;
	struct fid_domain *domain;

	hints->caps = FI_MSG;
	hints->ep_attr->type = FI_EP_RDM;
	hints->domain_attr->threading = FI_THREAD_DOMAIN;
	hints->domain_attr->data_progress = FI_PROGRESS_MANUAL;
	MUST(fi_getinfo(FI_VERSION(1, 17), NULL, NULL, 0, hints, &info));
	MUST(fi_fabric(info->fabric_attr, &fabric, NULL));
	MUST(fi_domain(fabric, info, &domain, NULL));
	MUST(fi_av_open(domain, &table, &addresses, NULL));
	MUST(fi_cq_open(domain, &queue, &completions, NULL));
	MUST(fi_endpoint(domain, info, &endpoint, NULL));
	MUST(fi_ep_bind(endpoint, &addresses->fid, 0));
	MUST(fi_ep_bind(endpoint, &completions->fid, FI_TRANSMIT | FI_RECV));
	MUST(fi_enable(endpoint));
	fi_freeinfo(hints);
	printf("provider: %s\n", info->fabric_attr->prov_name);
}

static FILE *open_address(int task, const char *mode)
{
	char name[64];

	snprintf(name, sizeof name, "fabric-%s.%s.%d", getenv("SLURM_JOB_ID"), getenv("SLURM_STEP_ID"), task);
	return fopen(name, mode);
}

static void exchange_addresses(void)
{
	char address[FI_NAME_MAX];
	size_t size = sizeof address;
	FILE *file = open_address(rank, "w");

	MUST(fi_getname(&endpoint->fid, address, &size));
	if (!file || fwrite(address, size, 1, file) != 1 || fclose(file))
		die("writing the address");
	for (bool found = false; !found; usleep(10000)) {
		file = open_address(!rank, "r");
		if (!file)
			continue;
		found = fread(address, size, 1, file) == 1;
		fclose(file);
	}
	if (fi_av_insert(addresses, address, 1, &peer, 0, NULL) != 1)
		die("fi_av_insert");
}

int main(void)
{
	const char *task = getenv("SLURM_PROCID");
	struct command c;

	rank = task ? atoi(task) : 0;
	open_endpoint();
	exchange_addresses();
	report_ready(2, 1);

	for (unsigned serial = 1; read_command(&c); serial++) {
		reserve(&out, c.bytes);
		reserve(&in, c.bytes);
		fill(out.data, c.bytes, serial);
		latency(c.bytes, warm_up_count(c.iterations));
		const double start = now();
		latency(c.bytes, c.iterations);
		const double seconds = now() - start;
		report_done(seconds, filled(in.data, c.bytes, serial));
	}
	return 0;
}
