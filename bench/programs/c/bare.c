/*
 * The machine's limits: the latency and stream operations of traffic.c with no MPI (see protocol.h). Run as two
 * Slurm tasks.
 *
 *   bare shm         latency bounces a cache line between the tasks; stream is memcpy on one CPU
 *   bare tcp HOST    both use a polled socket to task 0 on HOST, with one send(2) for each message
 */
#include <errno.h>
#include <fcntl.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include "protocol.h"

#define PORT "27001"

static int rank;
static size_t bytes;
static struct buffer out, in;
static atomic_ulong *line;
static int peer = -1;

/* Adds one to the shared counter whenever its parity says that it is this task's turn. */
static void bounce(long n)
{
	static unsigned long round;

	for (long i = 0; i < n; i++, round++) {
		while (atomic_load_explicit(line, memory_order_acquire) != 2 * round + rank)
			;
		atomic_store_explicit(line, 2 * round + rank + 1, memory_order_release);
	}
}

static void copy(long n)
{
	for (long i = 0; rank == 1 && i < n; i++)
		for (int j = 0; j < window(bytes); j++) {
			memcpy(in.data + j * bytes, out.data, bytes);
			__asm__ volatile("" ::: "memory"); /* or the compiler keeps only the last pass */
		}
}

static void transfer(bool sending, unsigned char *data, size_t size)
{
	while (size) {
		const ssize_t n = sending ? send(peer, data, size, MSG_DONTWAIT) : recv(peer, data, size, MSG_DONTWAIT);

		if (n < 0 && errno == EAGAIN)
			continue;
		if (n <= 0)
			die("socket");
		data += n;
		size -= n;
	}
}

static void tcp_exchange(size_t size)
{
	transfer(rank == 0, rank == 0 ? out.data : in.data, size);
	transfer(rank == 1, rank == 1 ? out.data : in.data, size);
}

static void tcp_latency(long n)
{
	for (long i = 0; i < n; i++)
		tcp_exchange(bytes);
}

static void tcp_stream(long n)
{
	unsigned char acknowledgement = 0;

	for (long i = 0; i < n; i++) {
		for (int j = 0; j < window(bytes); j++)
			transfer(rank == 0, rank == 0 ? out.data : in.data + j * bytes, bytes);
		transfer(rank == 1, &acknowledgement, 1);
	}
}

static void synchronize(void)
{
	if (line)
		bounce(2);
	else
		tcp_exchange(1);
}

static void open_line(void)
{
	char name[64];

	snprintf(name, sizeof name, "/bare-%s.%s", getenv("SLURM_JOB_ID"), getenv("SLURM_STEP_ID"));
	const int fd = shm_open(name, O_RDWR | O_CREAT, 0600);
	if (fd < 0 || ftruncate(fd, sizeof *line))
		die(name);
	line = mmap(NULL, sizeof *line, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (line == MAP_FAILED)
		die("mmap");
	bounce(2);
	shm_unlink(name);
}

static void open_socket(const char *host)
{
	const struct addrinfo hints = {.ai_family = AF_INET, .ai_socktype = SOCK_STREAM, .ai_flags = AI_PASSIVE};
	const int on = 1;
	struct addrinfo *address;

	if (getaddrinfo(rank == 0 ? NULL : host, PORT, &hints, &address))
		die(host);
	peer = socket(AF_INET, SOCK_STREAM, 0);
	if (rank == 0) {
		setsockopt(peer, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
		if (bind(peer, address->ai_addr, address->ai_addrlen) || listen(peer, 1))
			die("listen");
		peer = accept(peer, NULL, NULL);
		if (peer < 0)
			die("accept");
	} else {
		while (connect(peer, address->ai_addr, address->ai_addrlen))
			if (errno != ECONNREFUSED || usleep(10000))
				die("connect");
	}
	setsockopt(peer, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
	freeaddrinfo(address);
}

int main(int argc, char **argv)
{
	const char *task = getenv("SLURM_PROCID");
	struct command c;

	rank = task ? atoi(task) : 0;
	if (argc > 2)
		open_socket(argv[2]);
	else
		open_line();
	report_ready(2, line ? 2 : 1);

	for (unsigned serial = 1; read_command(&c); serial++) {
		const bool streaming = !strcmp(c.operation, "stream");
		void (*run)(long) = line ? (streaming ? copy : bounce) : (streaming ? tcp_stream : tcp_latency);
		const int blocks = streaming ? rank * window(c.bytes) : !line; /* those that this task receives */
		bool right = true;

		bytes = c.bytes;
		reserve(&out, bytes);
		reserve(&in, bytes * blocks);
		fill(out.data, bytes, serial);
		run(warm_up_count(c.iterations));
		synchronize();
		const double start = now();
		run(c.iterations);
		const double seconds = now() - start;
		for (int j = 0; j < blocks; j++)
			right &= filled(in.data + j * bytes, bytes, serial);
		report_done(seconds, right);
	}
	return 0;
}
