/*
 * The hook in slurmstepd: make the channel to gompid, and pass on what comes over it.
 * This runs as root, and the other end belongs to the job's user: no message is trusted.
 */
#include <errno.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "shim.h"

enum { MAX_LINE = 1024, REAP_MS = 2000 };

struct stepd stepd = { .channel = -1, .server_end = -1, .progress = -1 };

static pthread_t relay;
static char summary[MAX_LINE + 1]; /* logged when gompid is gone, however it went */

/* Each level may write only so many lines in a step, so that no job can fill the log's disk. */
static struct {
	const char *verb;
	void (*log)(const char *format, ...);
	int lines_left;
} levels[] = {
	{ "info", slurm_info, 1000 },
	{ "debug", slurm_debug, 10000 },
	{ "debug2", slurm_debug2, 100000 },
	{ "debug3", slurm_debug3, 100000 },
};

/* Leaves only printable ASCII, so that the text can forge no line and steer no terminal. */
static void sanitize(char *text)
{
	text[strnlen(text, MAX_LINE)] = '\0';
	for (; *text; text++)
		if (*text < ' ' || *text > '~')
			*text = '?';
}

static void handle(char *message)
{
	const char *path = argument_of(message, "litter");
	const char *new_summary = argument_of(message, "summary");

	if (path)
		sweep_add(path);
	else if (new_summary)
		snprintf(summary, sizeof(summary), "%.*s", MAX_LINE, new_summary);
	else if (strcmp(message, "tidy") == 0)
		sweep_forget();
	for (size_t i = 0; i < sizeof(levels) / sizeof(*levels); i++) {
		char *text = argument_of(message, levels[i].verb);

		if (!text || levels[i].lines_left == 0)
			continue;
		levels[i].lines_left--;
		sanitize(text);
		levels[i].log("gompi: %s", levels[i].lines_left ? text : "too many lines from this step; dropping the rest");
	}
}

/* Waits for a message, and says who sent it. */
static bool receive_sender(struct ucred *sender)
{
	union {
		struct cmsghdr header;
		char bytes[CMSG_SPACE(sizeof(struct ucred))];
	} control;
	struct msghdr message = { .msg_control = &control, .msg_controllen = sizeof(control) };

	if (recvmsg(stepd.channel, &message, MSG_TRUNC) <= 0 || message.msg_controllen < CMSG_LEN(sizeof(*sender)) ||
	    control.header.cmsg_type != SCM_CREDENTIALS)
		return false;
	memcpy(sender, CMSG_DATA(&control.header), sizeof(*sender));
	return true;
}

/*
 * slurmstepd stops reaping after its last task. Under proctrack/pgid it then waits for the tasks'
 * process group to be empty, and a zombie counts as a member. The wait here has a limit, because
 * a server that has closed the channel can still be kept alive by its user.
 */
static void reap_server(pid_t pid)
{
	for (int waited = 0; waited < REAP_MS && waitpid(pid, NULL, WNOHANG) == 0; waited++)
		usleep(1000);
}

static void *run_relay(void *unused)
{
	char message[MAX_MESSAGE];
	struct ucred first_task, server;

	/* The first two messages come from task.c, before any program of the user's can reach the channel. */
	bool started = receive_sender(&first_task);
	/* No task runs its hook until all are forked, so they have their copies of these. */
	close_fd(&stepd.server_end);
	close_fd(&stepd.progress);
	hold_tasks_forked();
	if (!started || !receive_sender(&server))
		return unused;
	sweep_set_owner(&first_task);
	while (receive_message(stepd.channel, message) > 0)
		handle(message);
	sanitize(summary);
	if (*summary)
		slurm_info("gompi-step: %s", summary);
	reap_server(server.pid);
	return unused;
}

/* proctrack/linuxproc spares whatever is named slurmstepd. A task that a kill of the step missed would blame gompid. */
static void rename_task(void)
{
	prctl(PR_SET_NAME, "slurm-task");
}

static int prepare(void)
{
	const int yes = 1;
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return errno;
	stepd.channel = ends[0];
	stepd.server_end = ends[1];
	if (setsockopt(stepd.channel, SOL_SOCKET, SO_PASSCRED, &yes, sizeof(yes)) < 0)
		return errno;
	int error = progress_prepare();
	if (!error)
		error = pthread_atfork(NULL, NULL, rename_task);
	if (!error)
		error = hold_prepare();
	return error ? error : start_thread(&relay, run_relay);
}

/* Always succeeds: a failure here would reach no terminal, and Slurm 22.05 would exit 0. */
EXPORT int mpi_p_slurmstepd_prefork(const void *step, char ***env)
{
	(void)step;
	(void)env;
	stepd.error = prepare();
	return SLURM_SUCCESS;
}

void stepd_finish(void)
{
	hold_finish();
	if (stepd.channel < 0 || stepd.error)
		return;
	shutdown(stepd.channel, SHUT_RDWR); /* what is already queued is still read */
	pthread_join(relay, NULL);
	close_fd(&stepd.channel);
	sweep();
}
