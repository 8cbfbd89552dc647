/*
 * The hooks in srun: start the head, end the step when it says so, and return its exit code.
 * Slurm calls each hook once per component of a heterogeneous step, from several threads.
 *
 * For srun --async it calls them inside a slurmstepd that is root. There they do nothing but
 * tell the nodes that the step has no head.
 */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "shim.h"

enum {
	MAX_COMPONENTS = 128, /* Slurm's own limit */
	OWN_END_MS = 1000, /* for the servers to kill the ranks, which is quieter than Slurm doing it */
	KILLED_END_MS = 3000, /* for Slurm to report the tasks, which it never does for a lost node */
	HEAD_END_MS = 15000,
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static struct {
	struct component components[MAX_COMPONENTS];
	int started, finished; /* components */
	char name[24]; /* JOB.STEP */
	char *variable; /* the value of STEP_VARIABLE */
	char token[33];
	int listener; /* until the head has it */
	uint32_t ranks_seen; /* in the components so far */
	pid_t head; /* 0 if there is none */
	int channel;
	int tasks_gone[2]; /* a pipe that is closed at that point */
	pthread_t watcher;
	int exit_code;
} step;

static void *kill_components(void *unused)
{
	for (int i = 0; i < __atomic_load_n(&step.started, __ATOMIC_ACQUIRE); i++)
		kill_step(step.components[i].id, SIGKILL);
	return unused;
}

/* no_server says that some ranks have no server left to kill them. */
static void end_step(bool no_server)
{
	pthread_t killer;

	if (!no_server && await_fd(step.tasks_gone[0], POLLIN, OWN_END_MS))
		return;
	/* On a thread, since the call blocks while the controller cannot be reached. */
	bool killing = start_thread(&killer, kill_components) == 0;
	if (!await_fd(step.tasks_gone[0], POLLIN, KILLED_END_MS))
		exit(step.exit_code); /* srun's shepherd process then releases the step and the job */
	if (killing)
		pthread_join(killer, NULL);
}

static void *watch_head(void *unused)
{
	char message[MAX_MESSAGE];
	bool ready = false;

	while (receive_message(step.channel, message) > 0) {
		const char *kill_code = argument_of(message, "kill");
		const char *done_code = argument_of(message, "done");

		if (strcmp(message, "ready") == 0) {
			ready = true;
		} else if (kill_code) {
			step.exit_code = atoi(kill_code);
			end_step(strstr(kill_code, " now") != NULL);
		} else if (done_code) {
			step.exit_code = atoi(done_code);
			return unused;
		}
	}
	if (ready)
		dprintf(STDERR_FILENO,
			"gompi: the head of step %s (gompid, process %d, beside srun) died, so the step's MPI ranks "
			"are being ended; find what killed it on the host that runs srun\n",
			step.name, step.head);
	else
		slurm_verbose("gompi: the head did not start, so only programs that do not use MPI can run");
	return unused;
}

static void prepare_head(void)
{
	struct rlimit limit;

	setsid(); /* Ctrl-C and Ctrl-Z are for srun */
	if (getrlimit(RLIMIT_AS, &limit) == 0) {
		limit.rlim_cur = limit.rlim_max; /* Go reserves far more address space than it uses */
		setrlimit(RLIMIT_AS, &limit);
	}
}

static void describe_layout(struct params *params, const slurm_step_layout_t *layout)
{
	params_add(params, "nodes=%s", layout->node_list);
	for (uint32_t node = 0; node < layout->node_cnt; node++) {
		fputs("ranks=", params->stream);
		for (uint32_t i = 0; i < layout->tasks[node]; i++)
			fprintf(params->stream, i ? ",%u" : "%u", layout->tids[node][i]);
		fputc('\0', params->stream);
	}
}

static int start_head(const struct step_info *info)
{
	struct params params;
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return errno;
	step.channel = ends[0];
	/* It reports on its output. Its errors go nowhere: a Go runtime that cannot start prints pages. */
	struct gompid how = { "slurm-head", STDERR_FILENO, -1, ends[1], step.listener, CHILD, prepare_head };
	int error = 0;
	if (pipe2(step.tasks_gone, O_CLOEXEC) < 0 || !params_open(&params)) {
		error = errno;
	} else {
		params_add(&params, "step=%s", step.name);
		params_add(&params, "token=%s", step.token);
		describe_layout(&params, info->layout);
		apps_describe(&params, step.components, step.started);
		params_add_environment(&params, environ);
		step.head = start_gompid(&how, &params);
		error = step.head < 0 ? errno : start_thread(&step.watcher, watch_head);
	}
	close(ends[1]);
	if (error)
		step.head = 0;
	return error;
}

static void close_step(void)
{
	close_fd(&step.listener);
	close_fd(&step.channel);
	close_fd(&step.tasks_gone[0]);
	close_fd(&step.tasks_gone[1]);
}

static void say_no_head(int error)
{
	dprintf(STDERR_FILENO, "gompi: srun cannot start " GOMPID_PATH ", so MPI programs will fail: %s\n", strerror(error));
}

/* A failure here is no failure of the step: only a rank that calls MPI will miss the head. */
static void open_step(const struct step_info *info)
{
	bool het = info->het_task_offset != NO_VAL;
	uint64_t secret[2] = { 0 };
	uint16_t port = 0;

	memset(&step, 0, sizeof(step));
	step.listener = step.channel = -1;
	step.tasks_gone[0] = step.tasks_gone[1] = -1;
	snprintf(step.name, sizeof(step.name), "%u.%u",
		 het && info->het_job_id && info->het_job_id != NO_VAL ? info->het_job_id : info->id.job_id, info->id.step_id);
	if (getentropy(secret, sizeof(secret)) < 0) {
		say_no_head(errno);
	} else {
		step.listener = listen_for_nodes(&port);
		if (step.listener < 0)
			dprintf(STDERR_FILENO, "gompi: srun cannot open a port for step %s, so MPI programs will fail: %m; widen SrunPortRange\n", step.name);
	}
	snprintf(step.token, sizeof(step.token), "%016" PRIx64 "%016" PRIx64, secret[0], secret[1]);

	/* Slurm numbers the nodes of a heterogeneous step in one order for srun and another for tasks. */
	if (asprintf(&step.variable, CONVERSATION " %s %u %s %s", step.name, port, step.token, het ? info->layout->node_list : "") < 0)
		step.variable = NULL;
}

/* The head starts with the last component, or with one of unknown size. Early nodes wait at the port. */
static void add_component(const struct step_info *info, struct component component)
{
	step.components[step.started] = component;
	__atomic_add_fetch(&step.started, 1, __ATOMIC_RELEASE);
	step.ranks_seen += component.size;
	if (step.listener < 0 || (component.size > 0 && step.ranks_seen < info->layout->task_cnt))
		return;
	int error = start_head(info);
	close_fd(&step.listener);
	if (error) {
		say_no_head(error);
		close_step();
	}
}

/*
 * Slurm makes a step only for the job's user, and srun --uid has become that user by now. So srun
 * is always the user. Any other process with an account of Slurm's acts for someone else.
 */
static bool in_daemon(void)
{
	const uid_t accounts[] = { 0, slurm_conf.slurm_user_id, slurm_conf.slurmd_user_id };

	for (size_t i = 0; i < sizeof(accounts) / sizeof(*accounts); i++)
		if (getuid() == accounts[i] || geteuid() == accounts[i])
			return !in_srun();
	return false;
}

static char headless; /* its address is the state of a step that a daemon launched */

/* Never returns NULL, which would leave srun hanging. */
EXPORT void *mpi_p_client_prelaunch(const struct step_info *info, char ***env)
{
	if (in_daemon()) {
		slurm_env_array_overwrite(env, STEP_VARIABLE, CONVERSATION " 0.0 0 daemon"); /* info has no step number yet */
		return &headless;
	}
	struct component component = apps_find_component(info);

	pthread_mutex_lock(&lock);
	if (step.started == step.finished)
		open_step(info);
	if (step.started < MAX_COMPONENTS)
		add_component(info, component);
	if (step.variable)
		slurm_env_array_overwrite(env, STEP_VARIABLE, step.variable);
	if (apps_wait_for_children())
		slurm_env_array_overwrite(env, CHILDREN_VARIABLE, "1");
	if (apps_command())
		slurm_env_array_overwrite(env, COMMAND_VARIABLE, apps_command());
	pthread_mutex_unlock(&lock);
	return &step;
}

static void stop_head(void)
{
	close_fd(&step.tasks_gone[1]);
	shutdown(step.channel, SHUT_WR);
	if (!await_fd(step.channel, 0, HEAD_END_MS))
		kill(step.head, SIGKILL);
	pthread_join(step.watcher, NULL);
	waitpid(step.head, NULL, 0);
}

/* A result other than 0 becomes srun's exit code. */
EXPORT int mpi_p_client_fini(void *state)
{
	int exit_code = 0;

	pthread_mutex_lock(&lock);
	if (state == &step)
		step.finished++;
	if (state == &step && step.finished == step.started) {
		if (step.head)
			stop_head();
		close_step();
		free(step.variable);
		exit_code = step.exit_code;
	}
	pthread_mutex_unlock(&lock);
	return exit_code;
}
