/* Small wrappers of system calls. */
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "shim.h"

int start_thread(pthread_t *thread, void *(*run)(void *))
{
	pthread_attr_t attributes;
	sigset_t all, saved;

	/* The stack is small because srun may be under `ulimit -v`. Slurm's own threads handle the signals. */
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, 1 << 20);
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &saved);
	int error = pthread_create(thread, &attributes, run, NULL);
	pthread_sigmask(SIG_SETMASK, &saved, NULL);
	pthread_attr_destroy(&attributes);
	return error;
}

bool await_fd(int fd, short events, int milliseconds)
{
	const int slice = 250;
	struct pollfd wanted = { .fd = fd, .events = events };

	for (; milliseconds > 0; milliseconds -= slice)
		if (poll(&wanted, 1, slice) > 0)
			return true;
	return false;
}

void close_fd(int *fd)
{
	if (*fd >= 0)
		close(*fd);
	*fd = -1;
}

ssize_t receive_message(int fd, char message[MAX_MESSAGE])
{
	ssize_t length;

	/* A peer that died with unread messages causes one ECONNRESET ahead of what it had sent. */
	do
		length = recv(fd, message, MAX_MESSAGE - 1, 0);
	while (length < 0 && (errno == EINTR || errno == ECONNRESET));
	message[length < 0 ? 0 : length] = '\0';
	return length;
}

char *argument_of(char *message, const char *verb)
{
	size_t length = strlen(verb);

	if (strncmp(message, verb, length) != 0 || message[length] != ' ')
		return NULL;
	return message + length + 1;
}
