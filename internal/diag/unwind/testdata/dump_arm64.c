/* Linked into wait.c. Once that waits, a timer's handler prints the mappings, the registers of the interrupted code
 * and of itself, and the stack. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <ucontext.h>
#include <unistd.h>

extern char **environ;

/* The emulator keeps its own trampoline in anonymous memory. This one is in a file, as the kernel's is in the vDSO. */
void trampoline(void);
__asm__(".text\n.globl trampoline\nnop\ntrampoline:\nmov x8, #139\nsvc #0\n");

static void print_sample(const char *name, const mcontext_t *m) {
	printf("%s %llx", name, m->pc);
	for (int i = 0; i < 31; i++)
		printf(" %llx", m->regs[i]);
	printf(" %llx ", m->sp);
	for (unsigned char *p = (unsigned char *)m->sp; p < (unsigned char *)environ; p++)
		printf("%02x", *p);
	printf("\n");
}

static void dump(int number, siginfo_t *info, void *context) {
	const unsigned svc = 0xd4000001;
	const mcontext_t *interrupted = &((ucontext_t *)context)->uc_mcontext;
	static ucontext_t own;
	static char line[4096];
	(void)number;
	(void)info;
	/* The read will start again, and the sleep has ended. */
	const unsigned *pc = (const unsigned *)interrupted->pc;
	int waits = interrupted->regs[8] == SYS_read || interrupted->regs[8] == SYS_clock_nanosleep;
	if (!waits || (pc[0] != svc && pc[-1] != svc))
		return;
	getcontext(&own);
	print_sample("interrupted", interrupted);
	print_sample("handler", &own.uc_mcontext);
	FILE *maps = fopen("/proc/self/maps", "r");
	while (fgets(line, sizeof line, maps))
		fputs(line, stdout);
	fflush(stdout);
	_exit(0);
}

__attribute__((constructor)) static void start_timer(void) {
	const unsigned long has_restorer = 0x04000000;
	struct {
		void (*handler)(int, siginfo_t *, void *);
		unsigned long flags;
		void (*restorer)(void);
		unsigned long mask;
	} action = {dump, SA_SIGINFO | SA_RESTART | has_restorer, trampoline, 0};
	struct itimerval often = {{0, 10000}, {0, 10000}};
	if (syscall(SYS_rt_sigaction, SIGALRM, &action, NULL, sizeof action.mask) != 0 || setitimer(ITIMER_REAL, &often, NULL) != 0)
		abort();
}
