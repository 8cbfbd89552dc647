/* Collectives whose ranks give different datatypes: rightly, and wrongly. */
#include "check.h"

enum { MOST = 16 };
enum { BCAST, GATHER, GATHERV, SCATTER, SCATTERV, ALLGATHER, ALLGATHERV, ALLTOALL, ALLTOALLV, KINDS };

/* Four bytes, as one way of saying them. */
struct word {
	int count;
	MPI_Datatype type;
};

/* Moves a word for each rank, with rank 0 as the root. */
static int move(int kind, struct word out, struct word in, MPI_Comm comm)
{
	int src[MOST] = {0}, dst[MOST], outs[MOST], ins[MOST], out_at[MOST], in_at[MOST];
	for (int i = 0; i < size; i++) {
		outs[i] = out.count;
		ins[i] = in.count;
		out_at[i] = i * out.count;
		in_at[i] = i * in.count;
	}
	switch (kind) {
	case BCAST:
		return rank == 0 ? MPI_Bcast(src, out.count, out.type, 0, comm) : MPI_Bcast(dst, in.count, in.type, 0, comm);
	case GATHER:
		return MPI_Gather(src, out.count, out.type, dst, in.count, in.type, 0, comm);
	case GATHERV:
		return MPI_Gatherv(src, out.count, out.type, dst, ins, in_at, in.type, 0, comm);
	case SCATTER:
		return MPI_Scatter(src, out.count, out.type, dst, in.count, in.type, 0, comm);
	case SCATTERV:
		return MPI_Scatterv(src, outs, out_at, out.type, dst, in.count, in.type, 0, comm);
	case ALLGATHER:
		return MPI_Allgather(src, out.count, out.type, dst, in.count, in.type, comm);
	case ALLGATHERV:
		return MPI_Allgatherv(src, out.count, out.type, dst, ins, in_at, in.type, comm);
	case ALLTOALL:
		return MPI_Alltoall(src, out.count, out.type, dst, in.count, in.type, comm);
	}
	return MPI_Alltoallv(src, outs, out_at, out.type, dst, ins, in_at, in.type, comm);
}

static void right_programs(void)
{
	MPI_Datatype wrapped;
	MPI_Type_contiguous(1, MPI_INT, &wrapped);
	const struct word integer = {1, MPI_INT}, derived = {1, committed(wrapped)}, packed = {4, MPI_PACKED}, bytes = {4, MPI_BYTE};
	const struct word own = {1, rank % 2 ? MPI_FLOAT : MPI_INT}, none = {0, own.type};
	const struct word alike[] = {integer, derived, bytes, packed};
	for (int kind = 0; kind < KINDS; kind++) {
		move(kind, alike[rank % 4], alike[(rank + 1) % 4], WORLD);
		move(kind, none, (struct word){0, MPI_DOUBLE}, WORLD);
		move(kind, own, packed, WORLD);
		if (kind == SCATTER || kind == SCATTERV || kind >= ALLTOALL)
			move(kind, packed, own, WORLD);
	}
}

/* Each group sends its own type. */
static void right_programs_between_groups(void)
{
	const struct word words[] = {{1, MPI_INT}, {1, MPI_FLOAT}};
	MPI_Comm side, both;
	MPI_Comm_split(WORLD, rank % 2, 0, &side);
	MPI_Intercomm_create(side, 0, WORLD, 1 - rank % 2, 1, &both);
	for (int kind = ALLGATHER; kind < KINDS; kind++)
		move(kind, words[rank % 2], words[1 - rank % 2], both);
	MPI_Comm_free(&both);
	MPI_Comm_free(&side);
}

/* The last rank alone has floats. Whatever it hears first, no rank gets past a barrier. */
static void wrong_program(int kind, int earlier_calls)
{
	const struct word own = {1, rank == size - 1 ? MPI_FLOAT : MPI_INT};
	char text[MPI_MAX_ERROR_STRING];
	int code, length;
	MPI_Comm comm;
	MPI_Comm_dup(WORLD, &comm);
	MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
	for (int i = 0; i < earlier_calls; i++)
		MPI_Barrier(comm);
	MPI_Barrier(WORLD);
	code = move(kind, own, own, comm);
	if (code == MPI_SUCCESS)
		code = MPI_Barrier(comm);
	FAILS(code, MPI_ERR_NOT_SAME);
	MPI_Error_string(code, text, &length);
	CHECK(strstr(text, "ranks disagree on an element type") && strstr(text, "int32"));
	MPI_Barrier(WORLD);
	MPI_Comm_free(&comm);
}

int main(void)
{
	start();
	right_programs();
	if (size > 1)
		right_programs_between_groups();
	for (int kind = 0; kind < KINDS && size > 1; kind++)
		wrong_program(kind, 0);
	if (size > 1)
		wrong_program(BCAST, 5); /* which by then goes through shared memory */
	MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
	FAILS(move(ALLGATHER, (struct word){1, MPI_INT}, (struct word){1, MPI_FLOAT}, WORLD), MPI_ERR_TYPE);
	return finish();
}
