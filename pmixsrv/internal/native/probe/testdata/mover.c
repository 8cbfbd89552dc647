/* mover MODE [PATH]: prints a line, waits for one, and then polls or moves data until it is killed. */
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <err.h>
#include <fcntl.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#define MiB (1 << 20)
#define SIZE (64 * MiB)
#define is(name) (strcmp(argv[1], name) == 0)

static char *filled(int flags, int advice)
{
	char *memory = mmap(NULL, SIZE, PROT_READ | PROT_WRITE, flags | MAP_ANONYMOUS, -1, 0);

	if (memory == MAP_FAILED)
		err(1, "mmap");
	madvise(memory, SIZE, advice);
	return memset(memory, 1, SIZE);
}

/* Connects two sockets over loopback, and sends what a Meter must not count as new. */
static void connect_pair(int ends[2], char *bytes)
{
	struct sockaddr_in address = { .sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	socklen_t size = sizeof(address);
	int listener = socket(AF_INET, SOCK_STREAM, 0);

	ends[0] = socket(AF_INET, SOCK_STREAM, 0);
	if (bind(listener, &address, size) || listen(listener, 1) || getsockname(listener, &address, &size) ||
	    connect(ends[0], &address, size))
		err(1, "connect");
	ends[1] = accept(listener, NULL, NULL);
	send(ends[0], bytes, 16384, 0);
	recv(ends[1], bytes, 16384, MSG_WAITALL);
	send(ends[1], bytes, 1, 0); /* this carries the last acknowledgement */
	recv(ends[0], bytes, 1, 0);
}

int main(int argc, char **argv)
{
	if (argc < 2)
		errx(2, "usage: mover MODE [PATH]");
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	volatile char *private = filled(MAP_PRIVATE, is("small") ? MADV_NOHUGEPAGE : MADV_HUGEPAGE);
	volatile char *shared = is("poll") ? filled(MAP_SHARED, MADV_NORMAL) : NULL;
	static char bytes[16384];
	int ends[2], event = eventfd(0, EFD_NONBLOCK), file = is("file") ? open(argv[2], O_CREAT | O_WRONLY, 0600) : -1;
	uint64_t one = 1;

	connect_pair(ends, bytes);
	puts("ready");
	fflush(stdout);
	getchar();
	for (;; usleep(1000)) {
		if (is("poll")) { /* far more widely than an MPI does */
			for (int i = 0; i < 1000; i++)
				if (write(event, &one, 8) != 8 || read(event, &one, 8) != 8)
					err(1, "eventfd");
			for (int i = 0; i < SIZE; i += 4096)
				shared[i];
			for (int i = 0; i < 4; i++)
				private[i * 2 * MiB]++;
			recv(ends[1], bytes, 1, MSG_DONTWAIT);
		}
		for (int i = 0; is("small") && i < 16 * MiB; i += 4096)
			private[i];
		for (int i = 0; is("huge") && i < 32 * MiB; i += 4096)
			private[i];
		if (is("tcp")) {
			send(ends[0], bytes, 100, 0);
			recv(ends[1], bytes, 100, 0);
		}
		if (is("file") && pwrite(file, bytes, 4096, 0) < 0)
			err(1, "pwrite");
	}
}
