/*
 * target MODE [PATH or MICROSECONDS]: a process to look at. Its parent, like a rank's, is not the prober.
 *
 * It prints its pid, the address of passed() and the bounds of its code, and then does MODE until
 * SIGUSR1. Then it calls passed(), prints "passed", and waits for SIGUSR2. It prints how often it
 * caught SIGTRAP or signal 40, and exits. The parent prints how it ended.
 */
#define _GNU_SOURCE
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define MARKER 0x1122334455667788UL
#define is(name) (strcmp(mode, name) == 0)

extern char __executable_start, etext;
static volatile sig_atomic_t released, finished, counted;
static const char *mode, *path;

static __attribute__((noinline)) void passed(void)
{
	__asm__ volatile("");
}

static void on_signal(int signal)
{
	if (signal == SIGUSR1)
		released = 1;
	else if (signal == SIGUSR2)
		finished = 1;
	else
		counted++;
}

static void spin(void)
{
	while (!released) {
#ifdef __x86_64__ /* each register that a callee saves holds its DWARF number */
		__asm__ volatile("mov $3, %%rbx; mov $12, %%r12; mov $13, %%r13; mov $14, %%r14; mov $15, %%r15"
				 ::: "rbx", "r12", "r13", "r14", "r15");
#endif
	}
}

static void *spin_then_exit(void *unused)
{
	spin();
	if (is("thread-exec")) {
		execl("/proc/self/exe", "target", "again", NULL);
		err(1, "exec");
	}
	return unused;
}

static void *sleep_for_ever(void *unused)
{
	while (!finished)
		usleep(10000);
	exit(unused != NULL);
}

/* A wait that a stop must not end. */
static void expect_release(long result)
{
	if (!released)
		errx(1, "%s returned %ld: %s", mode, result, strerror(errno));
}

/* Touches a page that nobody will ever supply. */
static void fault(void)
{
	volatile char *page = mmap(NULL, getpagesize(), PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct uffdio_api api = { .api = UFFD_API };
	struct uffdio_register range = { .range = { (unsigned long)page, getpagesize() }, .mode = UFFDIO_REGISTER_MODE_MISSING };
	int fd = syscall(SYS_userfaultfd, 0);

	if (ioctl(fd, UFFDIO_API, &api) || ioctl(fd, UFFDIO_REGISTER, &range))
		err(1, "userfaultfd");
	expect_release(*page);
}

static void work(void)
{
	static char bytes[1 << 20];
	struct timeval hour = { .tv_sec = 3600 };
	struct epoll_event event;
	pthread_t thread;
	int ends[2];

	if (is("spin") || is("exec"))
		spin_then_exit(NULL);
	while (is("yield") && !released)
		sched_yield();
	while (is("usleep") && !released)
		usleep(path ? atoi(path) : 1);
	while (is("loop") && !released)
		passed();
	if (is("exec"))
		execl("/proc/self/exe", "target", "again", NULL);
	if (is("sleep"))
		expect_release(sleep(3600));
	if (is("fault"))
		fault();
	if (is("cold")) { /* with the program's first page absent */
		syscall(SYS_madvise, &__executable_start, getpagesize(), MADV_DONTNEED);
		expect_release(syscall(SYS_ppoll, NULL, 0, NULL, NULL, 0));
	}
	if (is("epoll"))
		expect_release(epoll_wait(epoll_create1(0), &event, 1, 3600000));
	if (is("recv") && socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0) {
		setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &hour, sizeof(hour));
		expect_release(recv(ends[0], bytes, 1, 0));
	}
	if (is("write") && pipe(ends) == 0)
		expect_release(write(ends[1], bytes, sizeof(bytes)));
	if (is("open") && chdir(path) == 0)
		expect_release(openat(AT_FDCWD, "fifo", O_RDONLY));
	if (is("read"))
		expect_release(read(open(path, O_RDWR), bytes, 1));
	if (is("kernel")) { /* one call, which fills the same megabyte a thousand times over */
		static struct iovec parts[1024];
		for (int i = 0; i < 1024; i++)
			parts[i] = (struct iovec){ bytes, sizeof(bytes) };
		for (int fd = open("/dev/urandom", O_RDONLY); !released;)
			syscall(SYS_readv, fd, parts, 1024);
	}
	if (is("vfork")) { /* uninterruptible from SIGUSR1 until PATH, a FIFO, is opened */
		spin();
		if (vfork() == 0) {
			prctl(PR_SET_PDEATHSIG, SIGKILL);
			_exit(open(path, O_RDONLY) < 0);
		}
	}
	if (is("thread") || is("thread-exec")) {
		pthread_create(&thread, NULL, spin_then_exit, NULL);
		pthread_join(thread, NULL);
	}
	if (is("main-exit")) {
		pthread_create(&thread, NULL, sleep_for_ever, NULL);
		spin();
		pthread_exit(NULL);
	}
}

static void be_parent(pid_t child)
{
	int status;

	while (waitpid(child, &status, 0) != child)
		;
	if (WIFSIGNALED(status))
		printf("signal %d\n", WTERMSIG(status));
	else
		printf("exit %d\n", WEXITSTATUS(status));
	exit(0);
}

int main(int argc, char **argv)
{
	volatile unsigned long marker = MARKER; /* for a sample's stack to hold */
	struct sigaction action = { .sa_handler = on_signal };

	if (argc < 2)
		errx(2, "usage: target MODE [PATH]");
	mode = argv[1];
	path = argv[2];
	setvbuf(stdout, NULL, _IOLBF, 0);
	sigaction(SIGUSR1, &action, NULL);
	sigaction(SIGUSR2, &action, NULL);
	sigaction(SIGTRAP, &action, NULL);
	sigaction(40, &action, NULL);
	if (!is("again")) {
		pid_t child = fork();
		if (child != 0)
			be_parent(child);
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		alarm(300); /* in case the test is killed */
		prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
		printf("%d %p %p %p\n", getpid(), (void *)passed, (void *)&__executable_start, (void *)&etext);
	}
	work();
	passed();
	puts("passed");
	while (!finished)
		usleep(1000);
	printf("%d signals\n", counted);
	return marker != MARKER;
}
