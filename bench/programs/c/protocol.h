/*
 * What the C benchmark programs share: the conversation with the driver, and the data that they check.
 *
 * Every task prints "ready PID SIZE LOCALSIZE" once. Then, for each line "OPERATION BYTES ITERATIONS" on its
 * standard input, it prints "done SECONDS WRONG ALLOCATIONS". Between lines it sleeps in read(2), so that the
 * jobs of several libraries can take turns on the same CPUs.
 */
#ifndef PROTOCOL_H
#define PROTOCOL_H

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum {
	MAX_WINDOW = 64,
	MAX_WINDOW_BYTES = 256 << 20,
	PERIOD = 251, /* prime, so that a block delivered at the wrong offset shows */
};

struct command {
	char operation[32];
	size_t bytes;
	long iterations;
};

struct buffer {
	unsigned char *data;
	size_t size;
};

static inline void die(const char *what)
{
	perror(what);
	exit(1);
}

static inline void report_ready(int size, int local_size)
{
	printf("ready %d %d %d\n", getpid(), size, local_size);
	fflush(stdout);
}

static inline bool read_command(struct command *c)
{
	return scanf("%31s %zu %ld", c->operation, &c->bytes, &c->iterations) == 3;
}

static inline void report_done(double seconds, bool right)
{
	printf("done %.9f %d 0\n", seconds, !right);
	fflush(stdout);
}

static inline double now(void)
{
	struct timespec t;

	clock_gettime(CLOCK_MONOTONIC, &t);
	return t.tv_sec + t.tv_nsec * 1e-9;
}

static inline long warm_up_count(long iterations)
{
	return iterations > 1 ? iterations / 2 : 1;
}

/* The number of streamed messages in flight. */
static inline int window(size_t bytes)
{
	return bytes * MAX_WINDOW <= MAX_WINDOW_BYTES ? MAX_WINDOW : MAX_WINDOW_BYTES / bytes;
}

/* Makes b at least size bytes long, with every page in memory. */
static inline void reserve(struct buffer *b, size_t size)
{
	const size_t alignment = 8192; /* as Go aligns large slices */

	if (b->data && size <= b->size)
		return;
	free(b->data);
	b->size = (size / alignment + 1) * alignment;
	b->data = aligned_alloc(alignment, b->size);
	if (!b->data)
		die("aligned_alloc");
	memset(b->data, 1, b->size);
}

static inline void fill(unsigned char *data, size_t size, unsigned seed)
{
	size_t done = 0;

	for (; done < size && done < PERIOD; done++)
		data[done] = seed + done;
	for (; done < size; done *= 2)
		memcpy(data + done, data, size - done < done ? size - done : done);
}

static inline bool filled(const unsigned char *data, size_t size, unsigned seed)
{
	for (size_t i = 0; i < size && i < PERIOD; i++)
		if (data[i] != (unsigned char)(seed + i))
			return false;
	return size <= PERIOD || !memcmp(data, data + PERIOD, size - PERIOD);
}

#endif
