/*
 * The hook in each task, which runs as the job's user just before exec. The node's first task
 * starts gompid. Every task hands it a socket, reads from that the changes to its environment,
 * and keeps it as PMI_FD, unless those give it a PMI_PORT.
 */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "shim.h"

enum { ANSWER_MS = 120000, MAX_ANSWER = 1 << 20 };

static pid_t slurmstepd;

/* Returns the value of the variable whose entry starts with prefix, or NULL. */
static const char *find_variable(char **env, const char *prefix)
{
	for (; *env; env++)
		if (strncmp(*env, prefix, strlen(prefix)) == 0)
			return *env + strlen(prefix);
	return NULL;
}

/* Runs in the process that is about to become gompid. */
static void prepare_server(void)
{
	cpu_set_t cpus[8];

	send(CHANNEL_FD, "server", 6, MSG_NOSIGNAL); /* its credentials tell slurmstepd whom to reap */
	/* gompid serves all of the node's ranks, so it must not share the first one's binding. */
	if (sched_getaffinity(slurmstepd, sizeof(cpus), cpus) == 0)
		sched_setaffinity(0, sizeof(cpus), cpus);
}

static int start_server(const struct task_info *task, char **env)
{
	/*
	 * A child of slurmstepd, so that the task has no child that it does not know of. But with
	 * --wait-for-children, slurmstepd shows the user an error for any child that is not a task.
	 */
	enum kinship kinship = find_variable(env, CHILDREN_VARIABLE "=") ? ORPHAN : SIBLING;
	struct gompid how = { "slurm-server", STDOUT_FILENO, STDERR_FILENO, stepd.server_end, stepd.progress, kinship, prepare_server };
	struct params params;

	slurmstepd = getppid();
	if (send(stepd.server_end, "start", 5, MSG_NOSIGNAL) < 0 || !params_open(&params))
		return errno;
	params_add(&params, "node=%u", task->node);
	params_add(&params, "tasks=%u", task->tasks);
	params_add(&params, "local-tasks=%u", task->local_tasks);
	params_add(&params, "log-level=%d", slurm_get_log_level());
	params_add_environment(&params, env);
	return start_gompid(&how, &params) < 0 ? errno : 0;
}

/* Returns the task's end of a new socket pair, or -1. */
static int announce(uint32_t rank)
{
	union {
		struct cmsghdr header;
		char bytes[CMSG_SPACE(sizeof(int))];
	} control = { .header = { .cmsg_len = CMSG_LEN(sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS } };
	char text[40];
	struct iovec data = { text, snprintf(text, sizeof(text), "task %u %d", rank, getpid()) };
	struct msghdr message = { .msg_iov = &data, .msg_iovlen = 1, .msg_control = &control, .msg_controllen = sizeof(control) };
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return -1;
	memcpy(CMSG_DATA(&control.header), &ends[1], sizeof(int));
	if (sendmsg(stepd.channel, &message, MSG_NOSIGNAL) < 0)
		close_fd(&ends[0]);
	close_fd(&ends[1]);
	return ends[0];
}

static bool receive_all(int fd, void *buffer, size_t size)
{
	errno = ETIMEDOUT;
	if (!await_fd(fd, POLLIN, ANSWER_MS))
		return false;
	errno = ECONNRESET;
	return recv(fd, buffer, size, MSG_WAITALL) == (ssize_t)size;
}

/* The answer is a length, then strings: NAME=VALUE sets a variable and NAME unsets one. */
static int apply_answer(int fd, char ***env)
{
	uint32_t size;

	if (!receive_all(fd, &size, sizeof(size)))
		return errno;
	char *answer = size <= MAX_ANSWER ? calloc(1, size + 1) : NULL;
	if (!answer)
		return ENOMEM;
	int error = receive_all(fd, answer, size) ? 0 : errno;
	for (char *name = answer, *next; !error && name < answer + size; name = next) {
		next = name + strlen(name) + 1;
		char *equals = strchr(name, '=');
		if (equals) {
			*equals = '\0';
			slurm_env_array_overwrite(env, name, equals + 1);
		} else {
			slurm_unsetenvp(*env, name);
		}
	}
	free(answer);
	return error;
}

/* Yama would keep gompid, which is no ancestor of the task, from looking at its stack. Without Yama this fails. */
static void allow_server_to_trace(char **env)
{
	const char *server = find_variable(env, SERVER_VARIABLE "=");

	if (server)
		prctl(PR_SET_PTRACER, strtoul(server, NULL, 10), 0UL, 0UL, 0UL);
}

static void keep_as_pmi_socket(int fd, char ***env)
{
	char number[16];

	fcntl(fd, F_SETFD, 0);
	snprintf(number, sizeof(number), "%d", fd);
	slurm_env_array_overwrite(env, "PMI_FD", number);
}

static int join_server(const struct task_info *task, char ***env)
{
	int error = task->local_rank == 0 ? start_server(task, *env) : 0;

	if (error)
		return error; /* the other tasks wait until this one has said why and exited */
	close_fd(&stepd.server_end); /* so that gompid's death ends the wait below */
	int fd = announce(task->rank);
	if (fd < 0)
		return errno;
	error = apply_answer(fd, env);
	if (error)
		return error;
	if (!find_variable(*env, "PMI_PORT="))
		keep_as_pmi_socket(fd, env);
	allow_server_to_trace(*env);
	hold_enter_task();
	return 0;
}

EXPORT int mpi_p_slurmstepd_task(const struct task_info *task, char ***env)
{
	int error = stepd.error ? stepd.error : join_server(task, env);

	if (!error)
		return SLURM_SUCCESS;
	if (!stepd.error)
		explain_once(error);
	else if (task->local_rank == 0)
		say_cannot_start(error);
	errno = error;
	return SLURM_ERROR;
}
