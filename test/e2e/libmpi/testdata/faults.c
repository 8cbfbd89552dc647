/* Wrong programs. The argument chooses one, and the test finds its line by the comment. */
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#include "check.h"

static const char *chosen;

static int is(const char *name)
{
	return strcmp(chosen, name) == 0;
}

static void give_up(int number)
{
	MPI_Abort(WORLD, number);
}

/* Leaves text in stdout that can never be flushed. */
static void block_output(void)
{
	static const char filler[4096];
	int ends[2];
	CHECK(pipe(ends) == 0 && fcntl(ends[1], F_SETFL, O_NONBLOCK) == 0);
	while (write(ends[1], filler, sizeof filler) > 0)
		continue;
	CHECK(fcntl(ends[1], F_SETFL, 0) == 0 && dup2(ends[1], STDOUT_FILENO) >= 0);
	putchar('x');
}

static void crash(void *in, void *inout, int *length, MPI_Datatype *type)
{
	(void)type;
	memcpy(mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), *length ? in : inout, 1);
}

int main(int argc, char **argv)
{
	int n[2] = {0, 0};
	MPI_Op op;
	MPI_Datatype sparse;
	MPI_Request request;
	CHECK(argc == 2);
	chosen = argv[1];
	if (is("early"))
		MPI_Barrier(WORLD); /* early */
	if (is("setenv"))
		setenv("GOMPI_STALL_ABORT", "soon", 1);
	start();
	if (is("deadlock") || is("overlap"))
		await_all_ranks();
	if (is("rank") && rank == 1)
		MPI_Send(n, 1, MPI_INT, 7, 0, WORLD); /* rank */
	if (is("buffer") && rank == 1)
		MPI_Send(mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1, MPI_INT, 1, 0, WORLD); /* buffer */
	if (is("operator") && rank == 1) {
		MPI_Op_create(crash, 1, &op);
		MPI_Reduce_local(n, n + 1, 1, MPI_INT, op);
	}
	if (is("operands") && rank == 1) {
		MPI_Op_create(crash, 1, &op);
		MPI_Type_create_resized(MPI_INT, 0, 1L << 60, &sparse);
		MPI_Reduce_local(n, n + 1, 1, committed(sparse), op); /* operands */
	}
	if (is("abort") && rank == 1)
		MPI_Abort(WORLD, 9);
	if (is("watchdog") && rank == 1) {
		signal(SIGALRM, give_up);
		ualarm(500000, 0);
		MPI_Recv(n, 1, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
	}
	if (is("watchdog-busy") && rank == 1) {
		signal(SIGALRM, give_up);
		ualarm(100000, 0);
		for (;;)
			MPI_Sendrecv_replace(n, 1, MPI_INT, 0, 0, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
	}
	if (is("watchdog-blocked") && rank == 1) {
		signal(SIGALRM, give_up);
		block_output();
		raise(SIGALRM);
	}
	if (is("mismatch"))
		MPI_Allreduce(MPI_IN_PLACE, n, 1, MPI_INT, rank ? MPI_SUM : MPI_MAX, WORLD); /* mismatch */
	if (is("roots"))
		MPI_Bcast(n, 1, MPI_INT, rank, WORLD);
	if (is("finalize") && rank == 1)
		return finish();
	if (is("truncated"))
		MPI_Sendrecv(n, 2, MPI_INT, rank, 0, &(int){0}, 1, MPI_INT, rank, 0, WORLD, MPI_STATUS_IGNORE);
	if (is("deadlock") && rank == 0)
		MPI_Recv(n, 1, MPI_INT, 1, 5, WORLD, MPI_STATUS_IGNORE); /* deadlock */
	if (is("overlap")) { /* not wrong: both ranks work, and one has a collective in flight */
		if (rank == 1)
			sleep(2);
		MPI_Ibarrier(WORLD, &request);
		if (rank == 0)
			sleep(2);
		MPI_Wait(&request, MPI_STATUS_IGNORE);
	}
	if (!is("roots"))
		MPI_Barrier(WORLD); /* barrier */
	return finish();
}
