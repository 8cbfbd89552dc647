/*
 * Removes the files of a step whose gompid was killed before it could, as scancel does to it.
 * Root only remembers the names. A process of the job's user does the removing.
 */
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "shim.h"

enum { MAX_PATHS = 1024, SWEEP_MS = 5000, ATTEMPTS = 4 };

static struct ucred owner = { .uid = -1, .gid = -1 };
static char *paths[MAX_PATHS];
static int count;

void sweep_set_owner(const struct ucred *credentials)
{
	owner = *credentials;
}

void sweep_add(const char *path)
{
	if (count == MAX_PATHS)
		return;
	paths[count] = strdup(path);
	if (paths[count])
		count++;
}

void sweep_forget(void)
{
	while (count > 0)
		free(paths[--count]);
}

/* Raw system calls, because libc's would signal threads that the child does not have. */
static void become_owner(void)
{
	/* A slurmd that is not root runs only its own user's jobs. */
	if (geteuid() == 0 && syscall(SYS_setgroups, 0L, NULL) < 0)
		_exit(126);
	if (syscall(SYS_setresgid, owner.gid, owner.gid, owner.gid) < 0 ||
	    syscall(SYS_setresuid, owner.uid, owner.uid, owner.uid) < 0 || getuid() != owner.uid || chdir("/") < 0)
		_exit(126);
}

/* Returns whether the sweeper died before it had finished. */
static bool sweeper_killed(void)
{
	char message[MAX_MESSAGE];
	struct params params;
	int ends[2] = { -1, -1 };
	bool killed = false;

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) == 0 && params_open(&params)) {
		struct gompid how = { "slurm-sweep", -1, -1, ends[1], -1, CHILD, become_owner };
		for (int i = 0; i < count; i++)
			params_add(&params, "path=%s", paths[i]);
		pid_t pid = start_gompid(&how, &params);
		close_fd(&ends[1]);
		if (pid > 0) {
			killed = await_fd(ends[0], POLLIN, SWEEP_MS) && receive_message(ends[0], message) <= 0;
			kill(pid, SIGKILL);
			waitpid(pid, NULL, WNOHANG); /* it may be stuck in a dead file system */
		}
	}
	close_fd(&ends[0]);
	close_fd(&ends[1]);
	return killed;
}

void sweep(void)
{
	/* The job is often ending too, and Slurm's signals for that reach the sweeper. */
	for (int attempt = 0; count > 0 && attempt < ATTEMPTS; attempt++)
		if (!sweeper_killed())
			break;
	sweep_forget();
}
