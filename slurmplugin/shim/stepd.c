/*
 * The hook in slurmstepd: make the channel to gompid, and pass on what comes over it.
 * This runs as root, and the other end belongs to the job's user: every message is hostile.
 */
#include <errno.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "shim.h"

enum { MAX_LINE = 1024 };

struct stepd stepd = { .channel = -1, .server_end = -1, .progress = -1 };

static pthread_t relay;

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
	char *text;

	if ((text = argument_of(message, "litter")))
		sweep_add(text);
	else if (strcmp(message, "tidy") == 0)
		sweep_forget();
	for (size_t i = 0; i < sizeof(levels) / sizeof(*levels); i++) {
		if (!(text = argument_of(message, levels[i].verb)) || levels[i].lines_left == 0)
			continue;
		sanitize(text);
		levels[i].log("gompi: %s", --levels[i].lines_left ? text : "too many lines from this step; dropping the rest");
	}
}

/* The first message is sent by task.c, before any program of the user's can reach the channel. */
static bool await_first_task(void)
{
	union {
		struct cmsghdr header;
		char bytes[CMSG_SPACE(sizeof(struct ucred))];
	} control;
	struct msghdr message = { .msg_control = &control, .msg_controllen = sizeof(control) };
	struct ucred owner;

	if (recvmsg(stepd.channel, &message, MSG_TRUNC) <= 0 || message.msg_controllen < CMSG_LEN(sizeof(owner)) ||
	    control.header.cmsg_type != SCM_CREDENTIALS)
		return false;
	memcpy(&owner, CMSG_DATA(&control.header), sizeof(owner));
	sweep_set_owner(&owner);
	return true;
}

static void *run_relay(void *unused)
{
	char message[MAX_MESSAGE];

	bool started = await_first_task();
	/* No task runs its hook until all are forked, so they have their copies of these. */
	close_fd(&stepd.server_end);
	close_fd(&stepd.progress);
	hold_tasks_forked();
	while (started && receive_message(stepd.channel, message) > 0)
		handle(message);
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
