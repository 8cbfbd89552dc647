// Ways out of a callback other than a return, and a signal handler's call. With no argument it checks those that work.
#include <csetjmp>
#include <csignal>
#include <exception>
#include <unistd.h>

#include "check.h"

static int destroyed, deleted;
static jmp_buf outside;

struct Counted {
	~Counted() { destroyed++; }
};

static int throw_on_copy(MPI_Comm, int, void *, void *, void *, int *)
{
	Counted counted;
	throw 7;
}

static int count_deletion(MPI_Comm, int, void *, void *)
{
	MPI_Comm_rank(WORLD, &rank);
	deleted++;
	return MPI_SUCCESS;
}

static void throw_code(MPI_Comm *, int *code, ...)
{
	throw *code;
}

static int fail_on_deletion(MPI_Comm comm, int, void *, void *)
{
	return MPI_Send(NULL, 0, MPI_INT, size, 0, comm);
}

static void throw_in_operator(void *, void *, int *, MPI_Datatype *)
{
	throw 7;
}

static int jump_on_deletion(MPI_Comm, int, void *, void *)
{
	longjmp(outside, 1);
}

static void jump_in_operator(void *, void *, int *, MPI_Datatype *)
{
	longjmp(outside, 1);
}

// The stack then looks as if the callback were making the call.
static void call_from_deep_in_the_stack()
{
	char name[100000];
	int length;
	MPI_Comm_get_name(WORLD, name, &length);
	_exit(0);
}

// The operator of a nonblocking reduction runs in any wait or test.
static void reduce_during(const char *call, MPI_Op op)
{
	MPI_Request reduction, receive;
	MPI_Irecv(NULL, 0, MPI_INT, next, 0, WORLD, &receive);
	MPI_Iallreduce(&next, &previous, 1, MPI_INT, op, WORLD, &reduction);
	if (strcmp(call, "MPI_Wait") == 0)
		MPI_Wait(&receive, MPI_STATUS_IGNORE);
	if (strcmp(call, "MPI_Waitall") == 0)
		MPI_Waitall(1, &receive, MPI_STATUSES_IGNORE);
	for (int done = 0; !done;)
		MPI_Test(&receive, &done, MPI_STATUS_IGNORE);
}

static int attach(MPI_Comm comm, MPI_Comm_copy_attr_function *on_copy, MPI_Comm_delete_attr_function *on_deletion)
{
	int key;
	MPI_Comm_create_keyval(on_copy, on_deletion, &key, NULL);
	MPI_Comm_set_attr(comm, key, NULL);
	return key;
}

template <typename Call> static int thrown_by(Call call)
{
	try {
		call();
	} catch (int value) {
		return value;
	}
	return -1;
}

static void check_exceptions()
{
	MPI_Comm comm, dup;
	MPI_Comm_dup(WORLD, &comm);
	attach(comm, MPI_COMM_DUP_FN, count_deletion);
	attach(comm, throw_on_copy, MPI_COMM_NULL_DELETE_FN);
	CHECK(thrown_by([&] { MPI_Comm_dup(comm, &dup); }) == 7);
	CHECK(destroyed == 1 && deleted == 1 && dup == MPI_COMM_NULL && std::uncaught_exceptions() == 0);

	MPI_Errhandler handler;
	MPI_Comm_create_errhandler(throw_code, &handler);
	MPI_Comm_set_errhandler(comm, handler);
	int key = attach(comm, MPI_COMM_NULL_COPY_FN, fail_on_deletion);
	CHECK(thrown_by([&] { MPI_Comm_delete_attr(comm, key); }) == MPI_ERR_RANK);
	CHECK(MPI_Barrier(comm) == MPI_SUCCESS);
}

int main(int argc, char **argv)
{
	MPI_Op op;
	start();
	if (argc == 1) {
		check_exceptions();
	} else if (strcmp(argv[1], "operator") == 0) {
		MPI_Op_create(throw_in_operator, 1, &op);
		thrown_by([&] { MPI_Reduce_local(&next, &previous, 1, MPI_INT, op); }); /* operator */
	} else if (strcmp(argv[1], "nonblocking") == 0) {
		MPI_Op_create(throw_in_operator, 1, &op);
		thrown_by([&] { reduce_during(argv[2], op); });
	} else if (strcmp(argv[1], "signal") == 0) {
		signal(SIGALRM, [](int) { MPI_Comm_rank(WORLD, &rank); });
		ualarm(10000, 10000);
		MPI_Recv(NULL, 0, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
	} else if (strcmp(argv[1], "longjmp-operator") == 0) {
		MPI_Op_create(jump_in_operator, 1, &op);
		if (setjmp(outside) == 0)
			MPI_Reduce_local(&next, &previous, 1, MPI_INT, op);
		call_from_deep_in_the_stack();
	} else if (setjmp(outside) == 0) {
		MPI_Comm_delete_attr(WORLD, attach(WORLD, MPI_COMM_NULL_COPY_FN, jump_on_deletion));
	}
	return finish();
}
