/* Starting gompid, in any of its modes, from a process that has threads. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "shim.h"

enum { DESCRIPTORS = 6 }; /* the standard three, then channel, params and extra */

bool params_open(struct params *params)
{
	params->stream = open_memstream(&params->text, &params->size);
	return params->stream != NULL;
}

void params_add(struct params *params, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vfprintf(params->stream, format, arguments);
	va_end(arguments);
	fputc('\0', params->stream);
}

void params_add_environment(struct params *params, char **env)
{
	for (; *env; env++)
		params_add(params, "env=%s", *env);
}

static void close_from(int first)
{
	struct rlimit limit;

#ifdef SYS_close_range
	if (syscall(SYS_close_range, first, ~0U, 0) == 0)
		return;
#endif
	if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
		for (rlim_t fd = first; fd < limit.rlim_cur; fd++)
			close(fd);
}

static _Noreturn void exec_gompid(const struct gompid *how, int params)
{
	int from[DESCRIPTORS] = { -1, how->out, how->err, how->channel, params, how->extra };
	char *argv[] = { GOMPID_PATH, (char *)how->mode, CONVERSATION, NULL };
	/* The job's environment goes in the parameters, so that its GODEBUG or GOGC is not ours. */
	char *env[] = { "GOMAXPROCS=1", NULL };
	sigset_t none;

	/* First out of the way, since a source may have the number of a target. */
	for (int fd = 0; fd < DESCRIPTORS; fd++) {
		int source = from[fd] >= 0 ? from[fd] : open("/dev/null", O_RDWR);
		from[fd] = fcntl(source, F_DUPFD, DESCRIPTORS);
	}
	for (int fd = 0; fd < DESCRIPTORS; fd++)
		if (dup2(from[fd], fd) < 0)
			_exit(126);
	close_from(DESCRIPTORS);
	how->prepare();
	/* Go's monitor thread would wake every 20 us: a tenth of gompid's CPU time in a short step. */
	prctl(PR_SET_TIMERSLACK, 1000000UL);
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	execve(GOMPID_PATH, argv, env);
	_exit(127);
}

/* Like fork, but it takes flags and runs none of Slurm's fork handlers. */
static pid_t clone_process(long flags)
{
#ifdef __s390__
	return syscall(SYS_clone, 0L, flags | SIGCHLD, 0L, 0L, 0L);
#else
	return syscall(SYS_clone, flags | SIGCHLD, 0L, 0L, 0L, 0L);
#endif
}

static void send_params(int fd, const struct params *params)
{
	for (size_t done = 0; done < params->size;) {
		ssize_t sent = send(fd, params->text + done, params->size - done, MSG_NOSIGNAL | MSG_DONTWAIT);
		if (sent >= 0)
			done += sent;
		else if (errno != EAGAIN || !await_fd(fd, POLLOUT, 10000))
			return; /* gompid is dead or stopped; it will not act on incomplete parameters */
	}
}

pid_t start_gompid(const struct gompid *how, struct params *params)
{
	int ends[2] = { -1, -1 };
	pid_t pid = -1;

	params_add(params, "end=");
	if (fclose(params->stream) == 0 && access(GOMPID_PATH, X_OK) == 0 &&
	    socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0)
		pid = clone_process(how->kinship == SIBLING ? CLONE_PARENT : 0);
	if (pid == 0 && how->kinship == ORPHAN && clone_process(0) != 0)
		_exit(0);
	if (pid == 0)
		exec_gompid(how, ends[1]);

	int error = errno;
	close_fd(&ends[1]);
	if (pid > 0)
		send_params(ends[0], params);
	if (pid > 0 && how->kinship == ORPHAN) {
		waitpid(pid, NULL, 0);
		pid = 0;
	}
	close_fd(&ends[0]);
	free(params->text);
	errno = error;
	return pid;
}
