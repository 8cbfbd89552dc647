/* Waits in the way that its argument names. Tests find lines by the comments that start with @. */
#include <alloca.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define KEEP __attribute__((noipa))

volatile int sink;
int silent[2];

KEEP void in_sleep(void) {
	sleep(1000); /* @sleep */
	sink++;
}

KEEP void in_read(void) {
	char buffer[300];
	sink += read(silent[0], buffer, sizeof buffer); /* @read */
}

static inline __attribute__((always_inline)) void inlined(void) {
	sleep(1000); /* @inlined */
}

KEEP void in_inlined(void) {
	inlined();
	sink++;
}

KEEP void in_alloca(int size) {
	sink += read(silent[0], alloca(size), 1); /* @alloca */
	sink++;
}

KEEP void in_aligned(void) {
	_Alignas(64) char buffer[64];
	sink += read(silent[0], buffer, 1); /* @aligned */
}

/* A realigned frame that also grows needs DWARF expressions. */
KEEP void in_realigned(int size) {
	_Alignas(64) char buffer[64];
	char *grown = alloca(size);
	sink += read(silent[0], size ? buffer : grown, 1); /* @realigned */
	sink += read(silent[0], grown, 1);
}

KEEP void descend(int depth) {
	if (depth > 0)
		descend(depth - 1);
	sink++;
}

/* Its buffer holds the frames that descend left, which still lead to main. */
KEEP void over_stale(void) {
	char buffer[2000];
	sink += read(silent[0], buffer, 1); /* @stale */
}

KEEP void recurse(int depth) {
	if (depth > 0)
		recurse(depth - 1);
	else
		in_sleep();
	sink++;
}

KEEP void handler(int number) {
	in_sleep(); /* @handler */
	sink += number;
}

/* Its first instruction faults, so the interrupted address must not be taken for a return address. */
KEEP void fault(volatile int *pointer) {
	*pointer = 0; /* @fault */
}

KEEP void *thread_main(void *unused) {
	in_sleep(); /* @thread */
	sink++;
	return unused;
}

KEEP _Noreturn void forever(void) {
	for (;;)
		sleep(1000); /* @forever */
}

/* Its return address is the first byte after it. */
KEEP void ends_in_call(void) {
	forever(); /* @last */
}

void weak_alias(void) __attribute__((weak, alias("in_sleep")));
void _strong_alias(void) __attribute__((alias("in_sleep")));

KEEP void run(const char *way) {
	pthread_t thread;
	descend(100);
	if (strcmp(way, "sleep") == 0)
		in_sleep(); /* @run-sleep */
	if (strcmp(way, "read") == 0)
		in_read(); /* @run-read */
	if (strcmp(way, "inlined") == 0)
		in_inlined(); /* @run-inlined */
	if (strcmp(way, "alloca") == 0)
		in_alloca(1000); /* @run-alloca */
	if (strcmp(way, "aligned") == 0)
		in_aligned(); /* @run-aligned */
	if (strcmp(way, "realigned") == 0)
		in_realigned(1000); /* @run-realigned */
	if (strcmp(way, "stale") == 0)
		over_stale(); /* @run-stale */
	if (strcmp(way, "last") == 0)
		ends_in_call(); /* @run-last */
	if (strcmp(way, "deep") == 0)
		recurse(2000);
	if (strcmp(way, "signal") == 0 && signal(SIGSEGV, handler) != SIG_ERR)
		fault(NULL); /* @run-signal */
	if (strcmp(way, "thread") == 0 && pthread_create(&thread, NULL, thread_main, NULL) == 0)
		pthread_join(thread, NULL);
	sink++;
}

int main(int argc, char **argv) {
	if (argc != 2 || pipe(silent) != 0)
		return 1;
	run(argv[1]); /* @main */
	return sink;
}
