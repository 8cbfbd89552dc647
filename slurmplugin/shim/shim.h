/*
 * mpi_gompi.so: the part of gompi that lives inside Slurm's processes.
 *
 * In srun it opens a port and starts the step's head (srun.c, apps.c). In slurmstepd, as root,
 * it relays gompid's log (stepd.c) and waits for it and cleans up after it (hold.c, sweep.c). In each task, as the user
 * and before exec, it asks gompid for the rank's environment (task.c, progress.c).
 *
 * It speaks no PMI and makes no decision about a job. Root code never reads the job's
 * environment. docs/internals/slurm-protocol.md specifies the conversation with gompid.
 */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/types.h>

#include "slurm_abi.h"

#define EXPORT __attribute__((visibility("default")))

#define CONVERSATION "1"
#define STEP_VARIABLE "GOMPI_INTERNAL_STEP"
#define CHILDREN_VARIABLE "GOMPI_INTERNAL_WAIT_FOR_CHILDREN"
#define COMMAND_VARIABLE "GOMPI_INTERNAL_COMMAND"
#define SERVER_VARIABLE "GOMPI_INTERNAL_SERVER_PID"
#define MAX_MESSAGE 4200 /* a verb and a path */

/* gompid.c */
enum { CHANNEL_FD = 3 }; /* in gompid, and already in prepare */
struct gompid {
	const char *mode;
	int out, err; /* its standard output and error, or -1 for none */
	int channel; /* or -1 */
	int extra; /* the head's listener, the server's progress counter, or -1 */
	enum kinship { CHILD, SIBLING, ORPHAN } kinship; /* what it is to this process */
	void (*prepare)(void); /* runs in the child, so it must be async-signal-safe */
};
/* The start parameters are the NUL-terminated strings that gompid reads as it starts. */
struct params {
	FILE *stream;
	char *text;
	size_t size;
};
bool params_open(struct params *params);
void params_add(struct params *params, const char *format, ...) __attribute__((format(printf, 2, 3)));
void params_add_environment(struct params *params, char **env);
/* Returns gompid's pid (0 for an orphan), or -1 with errno set. It frees params. */
pid_t start_gompid(const struct gompid *how, struct params *params);

/* os.c */
int start_thread(pthread_t *thread, void *(*run)(void *));
/* Waits for events, or a hang-up, on fd. Time spent stopped hardly counts. */
bool await_fd(int fd, short events, int milliseconds);
void close_fd(int *fd);
/* Receives one message as a string and returns its length: 0 at the end, -1 on error. */
ssize_t receive_message(int fd, char message[MAX_MESSAGE]);
/* Returns what follows "verb " in message, or NULL if it has another verb. */
char *argument_of(char *message, const char *verb);

/* plugin.c */
bool in_srun(void);

/* apps.c */
struct component {
	slurm_step_id_t id;
	uint32_t first; /* rank */
	uint32_t size; /* 0 if it is not known */
};
void apps_read_options(void);
void apps_forget_options(void);
const char *apps_command(void);
bool apps_wait_for_children(void);
struct component apps_find_component(const struct step_info *info);
void apps_describe(struct params *params, const struct component *components, int count);

/* listen.c */
int listen_for_nodes(uint16_t *port);

/* stepd.c */
struct stepd {
	int channel; /* slurmstepd's and the tasks' end */
	int server_end; /* gompid's end */
	int progress; /* see progress.c */
	int error; /* why prefork failed, for the tasks to report */
};
extern struct stepd stepd;
void stepd_finish(void);

/* progress.c */
int progress_prepare(void);
void say_cannot_start(int error);
/* Called by each task that fails. It returns once the user has been told why. */
void explain_once(int error);

/* hold.c */
int hold_prepare(void);
void hold_tasks_forked(void);
void hold_enter_task(void);
void hold_finish(void);

/* sweep.c */
void sweep_set_owner(const struct ucred *owner);
void sweep_add(const char *path);
void sweep_forget(void);
void sweep(void);
