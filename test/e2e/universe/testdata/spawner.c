/*
 * spawner COUNT [KEY=VALUE]... [COUNT [KEY=VALUE]...]... spawns copies of itself, once for each COUNT, and prints where they ran.
 * A COUNT of 0 fills the universe. The key "command" names the program, and "exit" is a status for the children to fail with.
 */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MOST = 16, TEXT = 256 };

static void child(MPI_Comm parent, int status)
{
	char host[64], dir[128], place[TEXT];

	if (status)
		_exit(status);
	gethostname(host, sizeof(host));
	snprintf(place, sizeof(place), "%s%s", host, getcwd(dir, sizeof(dir)) && !strcmp(dir, "/usr") ? dir : "");
	MPI_Barrier(MPI_COMM_WORLD);
	MPI_Send(place, TEXT, MPI_CHAR, 0, 0, parent);
	MPI_Comm_disconnect(&parent);
}

static void spawn(char *command, char *status, int count, MPI_Info info)
{
	int *universe, found, started, failed = 0, codes[MOST];
	char place[TEXT];
	MPI_Comm children;

	MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_UNIVERSE_SIZE, &universe, &found);
	if (!count)
		count = *universe - 1;
	if (MPI_Comm_spawn(command, (char *[]){status, NULL}, count, info, 0, MPI_COMM_SELF, &children, codes) != MPI_SUCCESS) {
		printf("failed\n");
		return;
	}
	MPI_Comm_remote_size(children, &started);
	printf("universe %d:", *universe);
	for (int i = 0; i < started; i++) {
		MPI_Recv(place, TEXT, MPI_CHAR, i, 0, children, MPI_STATUS_IGNORE);
		printf(" %s", place);
	}
	for (int i = 0; i < count; i++)
		failed += codes[i] != MPI_SUCCESS;
	printf(", %d left out\n", failed);
	MPI_Comm_disconnect(&children);
}

static void parent(char **argv)
{
	MPI_Comm_set_errhandler(MPI_COMM_SELF, getenv("GO_ON") ? MPI_ERRORS_RETURN : MPI_ERRORS_ARE_FATAL);
	for (char **word = argv + 1; *word;) {
		char *command = argv[0], *status = "0", *equals;
		int count = atoi(*word++);
		MPI_Info info;

		MPI_Info_create(&info);
		for (; *word && (equals = strchr(*word, '=')); word++) {
			*equals = '\0';
			if (!strcmp(*word, "command"))
				command = equals + 1;
			else if (!strcmp(*word, "exit"))
				status = equals + 1;
			else
				MPI_Info_set(info, *word, equals + 1);
		}
		spawn(command, status, count, info);
		MPI_Info_free(&info);
	}
}

int main(int argc, char **argv)
{
	MPI_Comm up;

	MPI_Init(&argc, &argv);
	MPI_Comm_get_parent(&up);
	if (up != MPI_COMM_NULL)
		child(up, atoi(argv[1]));
	else
		parent(argv);
	return MPI_Finalize();
}
