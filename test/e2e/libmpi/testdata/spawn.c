/* Spawning, ports and names. With no argument it is the parent, which spawns copies of itself. */
#include <fcntl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "check.h"

static int attribute(int key)
{
	int *value, found;
	MPI_Comm_get_attr(WORLD, key, &value, &found);
	CHECK(found);
	return *value;
}

/* Each rank of a group gives 1, and gets the size of the other. */
static void meet(MPI_Comm inter, int others)
{
	int one = 1, sum;
	MPI_Allreduce(&one, &sum, 1, MPI_INT, MPI_SUM, inter);
	CHECK(sum == others);
}

static int child(MPI_Comm parent, int argc, char **argv)
{
	char library[MPI_MAX_LIBRARY_VERSION_STRING], port[MPI_MAX_PORT_NAME];
	MPI_Comm again, inter;
	int length, parents, got;
	MPI_Get_library_version(library, &length);
	CHECK(strncmp(library, "gompi", 5) == 0);
	MPI_Comm_get_parent(&again);
	CHECK(again == parent);
	MPI_Comm_remote_size(parent, &parents);
	if (strcmp(argv[1], "double") == 0) { /* its parents are in Go */
		MPI_Recv(&got, 1, MPI_INT, rank, 0, parent, MPI_STATUS_IGNORE);
		MPI_Send(&(int){2 * got}, 1, MPI_INT, rank, 0, parent);
		MPI_Comm_disconnect(&parent);
		return MPI_Finalize();
	}
	meet(parent, parents);
	if (strcmp(argv[1], "late") == 0) { /* its parents go straight to MPI_Finalize */
		sleep(2);
		puts("the child outlived its parents");
		fflush(stdout);
		return MPI_Finalize();
	}
	CHECK(attribute(MPI_APPNUM) == (rank > 0));
	CHECK(rank == 0 ? argc == 4 && strcmp(argv[2], "two $words") == 0 && argv[3][0] == 0 : argc == 2);
	CHECK(rank == 0 || access("dev", F_OK) == 0);
	MPI_Recv(&got, 1, MPI_INT, parents - 1, 0, parent, MPI_STATUS_IGNORE);
	CHECK(got == rank);
	MPI_Comm_disconnect(&parent);
	MPI_Comm_get_parent(&again);
	CHECK(parent == MPI_COMM_NULL && again == MPI_COMM_NULL);

	MPI_Lookup_name("pmix.the parents", MPI_INFO_NULL, port);
	for (int i = 0; i < 2; i++) {
		MPI_Comm_connect(rank == i ? port : NULL, MPI_INFO_NULL, i, WORLD, &inter);
		meet(inter, parents);
		MPI_Comm_disconnect(&inter);
	}
	return MPI_Finalize();
}

static void spawn_and_accept(char *program)
{
	char port[MPI_MAX_PORT_NAME];
	int root = size - 1, codes[3] = {-1, -1, -1};
	MPI_Comm inter;
	if (rank == root) {
		MPI_Info at_top;
		MPI_Info_create(&at_top);
		MPI_Info_set(at_top, "wdir", "/");
		MPI_Open_port(MPI_INFO_NULL, port);
		MPI_Publish_name("pmix.the parents", MPI_INFO_NULL, port);
		FAILS(MPI_Publish_name("pmix.the parents", MPI_INFO_NULL, port), MPI_ERR_SERVICE);
		char **args[] = {(char *[]){"first", "two $words", "", NULL}, (char *[]){"second", NULL}};
		MPI_Comm_spawn_multiple(2, (char *[]){program, program}, args, (int[]){1, 2}, (MPI_Info[]){MPI_INFO_NULL, at_top}, root, WORLD, &inter, codes);
		MPI_Info_free(&at_top);
	} else {
		MPI_Comm_spawn_multiple(-1, NULL, NULL, NULL, NULL, root, WORLD, &inter, codes);
	}
	CHECK(codes[0] == MPI_SUCCESS && codes[2] == MPI_SUCCESS);
	meet(inter, 3);
	for (int r = 0; r < 3 && rank == root; r++)
		MPI_Send(&r, 1, MPI_INT, r, 0, inter);
	CHECK(MPI_Comm_disconnect(&inter) == MPI_SUCCESS);
	for (int i = 0; i < 2; i++) {
		CHECK(MPI_Comm_accept(rank == root ? port : NULL, MPI_INFO_NULL, root, WORLD, &inter) == MPI_SUCCESS);
		meet(inter, 3);
		MPI_Comm_disconnect(&inter);
	}
	if (rank == root) {
		CHECK(MPI_Unpublish_name("pmix.the parents", MPI_INFO_NULL, port) == MPI_SUCCESS);
		CHECK(MPI_Close_port(port) == MPI_SUCCESS);
	}
}

/* A leader that has given up is passed over. Ranks 0 and 1 take part. */
static void connect_twice(void)
{
	char port[MPI_MAX_PORT_NAME];
	MPI_Comm inter;
	MPI_Info briefly;
	MPI_Info_create(&briefly);
	MPI_Info_set(briefly, "timeout", "1");
	if (rank == 0)
		MPI_Open_port(MPI_INFO_NULL, port);
	MPI_Bcast(port, sizeof port, MPI_CHAR, 0, WORLD);
	FAILS(MPI_Comm_connect(port, briefly, 1, WORLD, &inter), MPI_ERR_PORT);
	if (rank == 0)
		MPI_Comm_accept(port, MPI_INFO_NULL, 0, MPI_COMM_SELF, &inter);
	if (rank == 1)
		MPI_Comm_connect(port, MPI_INFO_NULL, 0, MPI_COMM_SELF, &inter);
	if (rank < 2) {
		meet(inter, 1);
		MPI_Comm_free(&inter);
	}
	if (rank == 0)
		MPI_Close_port(port);
	FAILS(MPI_Comm_connect(port, MPI_INFO_NULL, 1, WORLD, &inter), MPI_ERR_PORT);
	FAILS(MPI_Comm_accept(port, MPI_INFO_NULL, 0, WORLD, &inter), MPI_ERR_PORT);
	FAILS(MPI_Close_port(port), MPI_ERR_PORT);
	MPI_Info_free(&briefly);
}

/* Ranks 0 and 1 share a node. */
static void join(void)
{
	struct sockaddr_un address = {.sun_family = AF_UNIX};
	int fd = socket(AF_UNIX, SOCK_STREAM, 0), pid = getpid();
	char byte;
	MPI_Comm inter;
	MPI_Bcast(&pid, 1, MPI_INT, 0, WORLD);
	snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "gompi-join-%d", pid);
	if (rank == 0)
		CHECK(bind(fd, (struct sockaddr *)&address, sizeof address) == 0 && listen(fd, 1) == 0);
	MPI_Barrier(WORLD);
	if (rank > 1)
		return;
	if (rank == 0)
		fd = accept(fd, NULL, NULL);
	else
		CHECK(connect(fd, (struct sockaddr *)&address, sizeof address) == 0 && fcntl(fd, F_SETFL, O_NONBLOCK) == 0);
	CHECK(MPI_Comm_join(fd, &inter) == MPI_SUCCESS);
	CHECK(write(fd, "x", 1) == 1);
	meet(inter, 1);
	CHECK(read(fd, &byte, 1) == 1 && byte == 'x');
	MPI_Comm_disconnect(&inter);
	FAILS(MPI_Comm_join(-1, &inter), MPI_ERR_PORT);
}

static void mistakes(char *program)
{
	char port[MPI_MAX_PORT_NAME];
	MPI_Comm inter = WORLD;
	int code = MPI_SUCCESS;
	FAILS(MPI_Comm_disconnect(&inter), MPI_ERR_COMM);
	FAILS(MPI_Comm_spawn("/no/such/program", MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, WORLD, &inter, &code), MPI_ERR_SPAWN);
	CHECK(inter == MPI_COMM_NULL && (rank > 0 || code == MPI_ERR_SPAWN));
	FAILS(MPI_Comm_spawn(program, MPI_ARGV_NULL, -1, MPI_INFO_NULL, 0, WORLD, &inter, MPI_ERRCODES_IGNORE), MPI_ERR_ARG);
	FAILS(MPI_Comm_spawn(program, MPI_ARGV_NULL, 1, MPI_INFO_NULL, size, WORLD, &inter, MPI_ERRCODES_IGNORE), MPI_ERR_ROOT);
	FAILS(MPI_Comm_connect("host:27", MPI_INFO_NULL, 0, WORLD, &inter), MPI_ERR_PORT);
	FAILS(MPI_Lookup_name("nobody", MPI_INFO_NULL, port), MPI_ERR_NAME);
	FAILS(MPI_Unpublish_name("nobody", MPI_INFO_NULL, "port"), MPI_ERR_SERVICE);
}

int main(int argc, char **argv)
{
	MPI_Comm inter;
	start();
	MPI_Comm_get_parent(&inter);
	if (inter != MPI_COMM_NULL)
		return child(inter, argc, argv);
	CHECK(attribute(MPI_APPNUM) == 0 && attribute(MPI_UNIVERSE_SIZE) >= size);
	if (argc > 1 && strcmp(argv[1], "stall") == 0) {
		char port[MPI_MAX_PORT_NAME];
		MPI_Open_port(MPI_INFO_NULL, port);
		MPI_Comm_set_name(WORLD, "servers");
		MPI_Comm_accept(port, MPI_INFO_NULL, 0, WORLD, &inter); /* accept */
	}
	if (argc > 1) {
		MPI_Comm_spawn(argv[0], argv + 1, 1, MPI_INFO_NULL, 0, WORLD, &inter, MPI_ERRCODES_IGNORE);
		meet(inter, 1);
		return MPI_Finalize();
	}
	MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
	mistakes(argv[0]);
	spawn_and_accept(argv[0]);
	connect_twice();
	join();
	return finish();
}
