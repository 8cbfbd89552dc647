/*
 * ports accept|connect FILE: two programs meet through a port whose name is in FILE.
 * ports late FILE: a thread accepts, and once gompi has spoken of that in FILE, another spawns the rank that connects.
 * ports second: each rank starts this program again, as a second MPI program. With no argument it prints its rank.
 */
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static MPI_Comm accept_at(const char *path)
{
	char port[MPI_MAX_PORT_NAME];
	MPI_Comm other;

	MPI_Open_port(MPI_INFO_NULL, port);
	if (symlink(port, path))
		MPI_Abort(MPI_COMM_WORLD, 2);
	MPI_Comm_accept(port, MPI_INFO_NULL, 0, MPI_COMM_SELF, &other);
	return other;
}

static MPI_Comm connect_to(const char *path)
{
	char port[MPI_MAX_PORT_NAME] = "";
	MPI_Comm other;

	while (readlink(path, port, sizeof(port) - 1) < 0)
		usleep(20000);
	MPI_Comm_connect(port, MPI_INFO_NULL, 0, MPI_COMM_SELF, &other);
	return other;
}

static void *accept_in_thread(void *other)
{
	*(MPI_Comm *)other = accept_at("late.port");
	return NULL;
}

static void accept_late_child(char *program, const char *messages)
{
	MPI_Comm child, other;
	pthread_t thread;
	struct stat file;

	MPI_Comm_get_parent(&child);
	if (child != MPI_COMM_NULL) {
		other = connect_to("late.port");
	} else {
		pthread_create(&thread, NULL, accept_in_thread, &other);
		while (stat(messages, &file) || !file.st_size)
			usleep(20000);
		MPI_Comm_spawn(program, (char *[]){"late", "-", NULL}, 1, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &child, MPI_ERRCODES_IGNORE);
		pthread_join(thread, NULL);
		printf("late joined\n");
	}
	MPI_Comm_disconnect(&other);
	MPI_Comm_disconnect(&child);
}

int main(int argc, char **argv)
{
	int rank, size, provided, late = argc > 1 && !strcmp(argv[1], "late");

	MPI_Init_thread(&argc, &argv, late ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, &provided);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &size);
	if (argc == 1) {
		printf("rank %d of %d\n", rank, size);
	} else if (late) {
		accept_late_child(argv[0], argv[2]);
	} else if (!strcmp(argv[1], "second")) {
		printf("the second program %s\n", system(argv[0]) ? "failed" : "ran");
		MPI_Barrier(MPI_COMM_WORLD);
	} else {
		MPI_Comm other = strcmp(argv[1], "accept") ? connect_to(argv[2]) : accept_at(argv[2]);

		MPI_Barrier(other);
		printf("%s joined\n", argv[1]);
		MPI_Comm_disconnect(&other);
	}
	return MPI_Finalize();
}
