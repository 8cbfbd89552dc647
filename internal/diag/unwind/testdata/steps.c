/* Stops itself, and then runs through lazy binding, the PLT, the vDSO and frames of every kind. */
#include <alloca.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define KEEP __attribute__((noipa))

volatile long sink;

KEEP int compare(const void *a, const void *b) {
	return *(const int *)a - *(const int *)b;
}

KEEP void many(long a, long b, long c, long d, long e, long f, long g, long h, long i) {
	struct timespec now;
	clock_getres(CLOCK_MONOTONIC, &now); /* clock_gettime would retry for ever at this pace */
	sink += a + b + c + d + e + f + g + h + i + now.tv_nsec;
}

KEEP void pushes(void) {
	many(1, 2, 3, 4, 5, 6, 7, 8, sink);
	many(1, 2, 3, 4, 5, 6, 7, 8, sink);
	sink++;
}

KEEP void grows(int count) {
	int *numbers = alloca(count * sizeof *numbers);
	for (int i = 0; i < count; i++)
		numbers[i] = -i;
	qsort(numbers, count, sizeof *numbers, compare);
	sink += numbers[0];
}

KEEP void large(void) {
	char buffer[10000];
	sink += read(-1, buffer, 1);
	pushes();
	sink++;
}

/* The only call that names it is not the innermost one. */
KEEP void reentered(int depth) {
	void (*volatile again)(int) = reentered;
	sink += read(-1, alloca(depth + 1), 1);
	if (depth > 0)
		again(depth - 1);
	sink++;
}

int main(void) {
	raise(SIGSTOP);
	grows(4);
	large();
	reentered(1);
	_exit(0);
}
