/* Sessions. The argument says where MPI_Init and MPI_Finalize come, or which mistake to make. */
#include <sys/wait.h>
#include <unistd.h>

#include "check.h"

static MPI_Session open_session(void)
{
	MPI_Session session;
	CHECK(MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_RETURN, &session) == MPI_SUCCESS);
	return session;
}

/* It frees the group. */
static MPI_Comm comm_from(MPI_Group group, const char *tag)
{
	MPI_Comm comm;
	CHECK(MPI_Comm_create_from_group(group, tag, MPI_INFO_NULL, MPI_ERRORS_RETURN, &comm) == MPI_SUCCESS);
	MPI_Group_free(&group);
	return comm;
}

static MPI_Comm comm_of(MPI_Session session, const char *set, const char *tag)
{
	MPI_Group group;
	CHECK(MPI_Group_from_session_pset(session, set, &group) == MPI_SUCCESS);
	return comm_from(group, tag);
}

static void check_sum(MPI_Comm comm, int wanted)
{
	int sum;
	CHECK(MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, comm) == MPI_SUCCESS && sum == wanted);
}

static void use_one_session(void)
{
	MPI_Session session = open_session();
	MPI_Comm all = comm_of(session, "mpi://WORLD", "all");
	MPI_Comm_rank(all, &rank);
	MPI_Comm_size(all, &size);
	next = (rank + 1) % size;
	previous = (rank + size - 1) % size;
	check_sum(all, size * (size - 1) / 2);
	MPI_Comm_free(&all);
	CHECK(MPI_Session_finalize(&session) == MPI_SUCCESS && session == MPI_SESSION_NULL);
}

static void process_sets(MPI_Session session)
{
	int count, length = 0, flag;
	char name[MPI_MAX_PSET_NAME_LEN], value[32];
	MPI_Info info;
	MPI_Session_get_num_psets(session, MPI_INFO_NULL, &count);
	MPI_Session_get_nth_pset(session, MPI_INFO_NULL, 0, &length, NULL);
	CHECK(count == 2 && length == sizeof "mpi://WORLD");
	for (int i = 0; i < count; i++) {
		length = sizeof name;
		MPI_Session_get_nth_pset(session, MPI_INFO_NULL, i, &length, name);
		MPI_Session_get_pset_info(session, name, &info);
		MPI_Info_get(info, "mpi_size", sizeof value - 1, value, &flag);
		CHECK(flag && atoi(value) == (strcmp(name, "mpi://SELF") ? size : 1));
		MPI_Info_free(&info);
	}
	length = 4;
	MPI_Session_get_nth_pset(session, MPI_INFO_NULL, 0, &length, name);
	CHECK(!strcmp(name, "mpi"));
	FAILS(MPI_Session_get_nth_pset(session, MPI_INFO_NULL, count, &length, name), MPI_ERR_ARG);
	FAILS(MPI_Session_get_pset_info(session, "mpi://NOBODY", &info), MPI_ERR_ARG);
}

/* Odd ranks make the two communicators in the other order, so only the tags pair them. */
static void tags(MPI_Session first, MPI_Session second)
{
	MPI_Comm a, b;
	if (rank % 2) {
		b = comm_of(second, "mpi://WORLD", "b");
		a = comm_of(first, "mpi://WORLD", "a");
	} else {
		a = comm_of(first, "mpi://WORLD", "a");
		b = comm_of(second, "mpi://WORLD", "b");
	}
	int on_a = 1, on_b = 2, got;
	MPI_Request sends[2];
	MPI_Isend(&on_a, 1, MPI_INT, next, 0, a, &sends[0]);
	MPI_Isend(&on_b, 1, MPI_INT, next, 0, b, &sends[1]);
	MPI_Recv(&got, 1, MPI_INT, previous, 0, b, MPI_STATUS_IGNORE);
	CHECK(got == on_b);
	MPI_Recv(&got, 1, MPI_INT, previous, 0, a, MPI_STATUS_IGNORE);
	CHECK(got == on_a);
	MPI_Waitall(2, sends, MPI_STATUSES_IGNORE);
	FAILS(MPI_Send(&got, 1, MPI_INT, size, 0, a), MPI_ERR_RANK);
	MPI_Comm_free(&a);
	MPI_Comm_free(&b);
}

/* Each group's last rank leads it. */
static void across(MPI_Group own, MPI_Group other, int own_sum)
{
	MPI_Comm inter;
	int own_size, other_size, remote_size;
	MPI_Group_size(own, &own_size);
	MPI_Group_size(other, &other_size);
	CHECK(MPI_Intercomm_create_from_groups(own, own_size - 1, other, other_size - 1, "across", MPI_INFO_NULL, MPI_ERRORS_RETURN, &inter) == MPI_SUCCESS);
	MPI_Comm_remote_size(inter, &remote_size);
	CHECK(remote_size == other_size);
	check_sum(inter, size * (size - 1) / 2 - own_sum);
	MPI_Comm_free(&inter);
	FAILS(MPI_Intercomm_create_from_groups(own, 0, own, 0, "same", MPI_INFO_NULL, MPI_ERRORS_RETURN, &inter), MPI_ERR_GROUP);
	CHECK(inter == MPI_COMM_NULL);
}

static void subgroups(MPI_Session session)
{
	MPI_Group all, own, other;
	MPI_Comm comm;
	int range[1][3] = {{0, size - 1, 2}}, wanted = 0;
	MPI_Group_from_session_pset(session, "mpi://WORLD", &all);
	MPI_Group_range_incl(all, 1, range, rank % 2 ? &other : &own);
	MPI_Group_range_excl(all, 1, range, rank % 2 ? &own : &other);
	MPI_Comm_create_from_group(own, "half", MPI_INFO_NULL, MPI_ERRORS_RETURN, &comm);
	for (int member = rank % 2; member < size; member += 2)
		wanted += member;
	check_sum(comm, wanted);
	MPI_Comm_free(&comm);

	CHECK(MPI_Comm_create_from_group(MPI_GROUP_EMPTY, "none", MPI_INFO_NULL, MPI_ERRORS_RETURN, &comm) == MPI_SUCCESS);
	CHECK(comm == MPI_COMM_NULL);
	if (size > 1) {
		FAILS(MPI_Comm_create_from_group(other, "other", MPI_INFO_NULL, MPI_ERRORS_RETURN, &comm), MPI_ERR_GROUP);
		across(own, other, wanted);
	}
	MPI_Group_free(&all);
	MPI_Group_free(&own);
	MPI_Group_free(&other);
}

static MPI_Session blamed;
static int blamed_for;

static void note_error(MPI_Session *session, int *code, ...)
{
	blamed = *session;
	blamed_for = *code;
}

static void handlers_and_hints(void)
{
	MPI_Errhandler handler, found;
	MPI_Session session;
	MPI_Group group;
	MPI_Info info;
	char value[32];
	int flag;
	MPI_Session_create_errhandler(note_error, &handler);
	MPI_Info_create(&info);
	MPI_Info_set(info, "thread_level", "many");
	FAILS(MPI_Session_init(info, handler, &session), MPI_ERR_INFO_VALUE);
	CHECK(blamed == MPI_SESSION_NULL && blamed_for == MPI_ERR_INFO_VALUE);

	MPI_Info_set(info, "thread_level", "MPI_THREAD_FUNNELED");
	MPI_Session_init(info, handler, &session);
	MPI_Info_free(&info);
	MPI_Session_get_info(session, &info);
	MPI_Info_get(info, "thread_level", sizeof value - 1, value, &flag);
	CHECK(flag && !strcmp(value, "MPI_THREAD_FUNNELED"));
	MPI_Info_free(&info);

	FAILS(MPI_Group_from_session_pset(session, "nobody", &group), MPI_ERR_ARG);
	CHECK(blamed == session && blamed_for == MPI_ERR_ARG);
	MPI_Session_get_errhandler(session, &found);
	CHECK(found == handler);
	MPI_Errhandler_free(&found);
	MPI_Errhandler_free(&handler);
	CHECK(MPI_Session_call_errhandler(session, MPI_ERR_OTHER) == MPI_SUCCESS && blamed_for == MPI_ERR_OTHER);
	MPI_Session_set_errhandler(session, MPI_ERRORS_RETURN);
	FAILS(MPI_Group_from_session_pset(session, "nobody", &group), MPI_ERR_ARG);
	CHECK(blamed_for == MPI_ERR_OTHER);
	MPI_Session_finalize(&session);
}

/* Finalizing completes the operations whose requests were freed, so their buffers are the program's again. */
static void freed_requests(void)
{
	enum { count = 1 << 18 };
	static int out[count], in[count];
	MPI_Session session = open_session();
	MPI_Comm all = comm_of(session, "mpi://WORLD", "freed"), dup;
	MPI_Request request;
	MPI_Comm_dup(all, &dup);
	out[count - 1] = rank + 1;
	MPI_Irecv(in, count, MPI_INT, previous, 0, dup, &request);
	MPI_Request_free(&request);
	MPI_Isend(out, count, MPI_INT, next, 0, dup, &request);
	MPI_Request_free(&request);
	MPI_Comm_free(&all);
	MPI_Comm_free(&dup);
	MPI_Session_finalize(&session);
	out[count - 1] = 0;
	CHECK(in[count - 1] == previous + 1);
}

#if MPI_VERSION >= 5
/* A session's buffer serves the communicators that come from it, by way of any group, and no others. */
static void buffers(void)
{
	static char room[sizeof(int) + MPI_BSEND_OVERHEAD];
	MPI_Session with = open_session(), without = open_session();
	MPI_Comm own = comm_of(with, "mpi://SELF", "with"), other = comm_of(without, "mpi://SELF", "without");
	MPI_Group group;
	void *address;
	int got, bytes;
	MPI_Comm_group(own, &group);
	MPI_Comm from_group = comm_from(group, "group");
	MPI_Win window;
	MPI_Win_create_dynamic(MPI_INFO_NULL, from_group, &window);
	MPI_Win_get_group(window, &group);
	MPI_Win_free(&window);
	MPI_Comm from_window = comm_from(group, "window");
	MPI_File file;
	CHECK(MPI_File_open(from_window, "/dev/null", MPI_MODE_RDONLY, MPI_INFO_NULL, &file) == MPI_SUCCESS);
	MPI_File_get_group(file, &group);
	MPI_File_close(&file);
	MPI_Comm again = comm_from(group, "file");

	MPI_Session_attach_buffer(with, room, sizeof room);
	FAILS(MPI_Bsend(&rank, 1, MPI_INT, 0, 0, other), MPI_ERR_BUFFER);
	CHECK(MPI_Bsend(&rank, 1, MPI_INT, 0, 0, again) == MPI_SUCCESS);
	MPI_Recv(&got, 1, MPI_INT, 0, 0, again, MPI_STATUS_IGNORE);
	MPI_Session_detach_buffer(with, &address, &bytes);
	CHECK(got == rank && address == room && bytes == sizeof room);

	MPI_Comm_free(&own);
	MPI_Comm_free(&other);
	MPI_Comm_free(&from_group);
	MPI_Comm_free(&from_window);
	MPI_Comm_free(&again);
	MPI_Session_finalize(&with);
	MPI_Session_finalize(&without);
}
#endif

static void use_many_sessions(void)
{
	use_one_session();
	MPI_Session first = open_session(), second = open_session();
	CHECK(first != second);
	tags(first, second);
	MPI_Session_finalize(&first);
	process_sets(second);
	subgroups(second);
	MPI_Session_finalize(&second);
	handlers_and_hints();
	freed_requests();
#if MPI_VERSION >= 5
	buffers();
#endif
}

static void check_state(int initialized, int finalized)
{
	int flag;
	MPI_Initialized(&flag);
	CHECK(flag == initialized);
	MPI_Finalized(&flag);
	CHECK(flag == finalized);
}

static int is_child;

/* A child's exit must not take its parent out of the job. */
static void let_a_child_exit(void)
{
	int status;
	pid_t child = fork();
	if (child == 0) {
		is_child = 1;
		exit(0);
	}
	CHECK(waitpid(child, &status, 0) == child && status == 0);
}

static void make_mistake(const char *which)
{
	if (!strcmp(which, "late")) {
		start();
		MPI_Finalize();
		MPI_Session session;
		MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
	}
	MPI_Session session = open_session();
	MPI_Comm all = comm_of(session, "mpi://WORLD", "all");
	MPI_Comm_rank(all, &rank);
	MPI_Comm_set_errhandler(all, MPI_ERRORS_ARE_FATAL);
	if (!strcmp(which, "world"))
		MPI_Barrier(WORLD);
	if (!strcmp(which, "vain") && rank == 1)
		MPI_Recv(&size, 1, MPI_INT, 0, 0, all, MPI_STATUS_IGNORE);
	if (!strcmp(which, "unfinalized")) {
		if (rank == 0)
			pause(); /* or rank 1 could find it gone, and fail to make the communicator */
		exit(0);
	}
	MPI_Session_finalize(&session);
	if (!strcmp(which, "closed"))
		MPI_Barrier(all);
	exit(0);
}

static void report(void)
{
	static char library[MPI_MAX_LIBRARY_VERSION_STRING];
	int length;
	if (is_child)
		return;
	use_one_session(); /* as a library's own clean-up may */
	MPI_Get_library_version(library, &length);
	if (rank == 0)
		printf("%d ranks passed on %.5s\n", size, library);
}

int main(int argc, char **argv)
{
	CHECK(argc == 2);
	if (!strcmp(argv[1], "alone")) {
		atexit(report);
		use_many_sessions();
		check_state(0, 0);
		let_a_child_exit();
	} else if (!strcmp(argv[1], "inside")) {
		start();
		use_many_sessions();
		check_sum(WORLD, size * (size - 1) / 2);
		MPI_Finalize();
		report();
	} else if (!strcmp(argv[1], "around")) {
		MPI_Session session = open_session();
		MPI_Comm all = comm_of(session, "mpi://WORLD", "around");
		start();
		MPI_Finalize();
		check_state(1, 1);
		check_sum(all, size * (size - 1) / 2);
		MPI_Comm_free(&all);
		MPI_Session_finalize(&session);
		report();
	} else {
		make_mistake(argv[1]);
	}
	return 0;
}
