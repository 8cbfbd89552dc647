/*
 * Gives gompid a moment to finish after the node's last task has gone.
 *
 * slurmstepd kills what is left of a step as soon as it has reaped the last task, and calls no
 * MPI hook in between. But that is just when gompid must tell the head how the task ended. So
 * every task inherits the writing end of a pipe. When the last one closes, which the kernel
 * does before a task can be reaped, the thread that reaps gets SIGURG and waits in its handler.
 * SIGCHLD will not do: newer releases read it from a signalfd.
 *
 * With the SPANK plugin there is a hook at the right place, and the signal is not used.
 */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "shim.h"

enum { HOLD_MS = 2000 };

static int exit_pipe[2] = { -1, -1 };
static uint32_t statuses_due; /* exit statuses that the SPANK plugin has yet to pass on */

static void await_server(int signal)
{
	int saved = errno;

	(void)signal;
	await_fd(stepd.channel, 0, HOLD_MS);
	errno = saved;
}

int hold_prepare(void)
{
	/* After one signal the default action, to ignore it, is back: a job can hold us only once. */
	struct sigaction action = { .sa_handler = await_server, .sa_flags = SA_RESTART | SA_RESETHAND };
	struct f_owner_ex this_thread = { .type = F_OWNER_TID, .pid = syscall(SYS_gettid) };

	if (pipe2(exit_pipe, O_CLOEXEC) < 0 || sigaction(SIGURG, &action, NULL) < 0 ||
	    fcntl(exit_pipe[0], F_SETOWN_EX, &this_thread) < 0 || fcntl(exit_pipe[0], F_SETSIG, SIGURG) < 0 ||
	    fcntl(exit_pipe[0], F_SETFL, O_ASYNC) < 0)
		return errno;
	return 0;
}

void hold_tasks_forked(void)
{
	close_fd(&exit_pipe[1]);
}

void hold_enter_task(void)
{
	if (!statuses_due)
		fcntl(exit_pipe[1], F_SETFD, 0);
}

void hold_finish(void)
{
	if (exit_pipe[0] >= 0)
		signal(SIGURG, SIG_DFL); /* the handler is about to be unloaded */
	close_fd(&exit_pipe[0]);
}

/* Called by spank_gompi.so before the tasks are forked. */
EXPORT void gompi_expect_statuses(uint32_t local_tasks)
{
	char message[40];
	int length = snprintf(message, sizeof(message), "statuses %u", local_tasks);

	hold_finish();
	statuses_due = local_tasks;
	if (stepd.channel >= 0)
		send(stepd.channel, message, length, MSG_DONTWAIT | MSG_NOSIGNAL);
}

/* Called by spank_gompi.so for each task that slurmstepd reaps. */
EXPORT void gompi_task_exited(pid_t pid, int status)
{
	char message[40];

	if (stepd.channel < 0) /* a batch step */
		return;
	int length = snprintf(message, sizeof(message), "exit %d %d", pid, status);
	send(stepd.channel, message, length, MSG_DONTWAIT | MSG_NOSIGNAL);
	statuses_due--;
	if (statuses_due == 0)
		await_server(0);
}
