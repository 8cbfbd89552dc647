/* Every collective: blocking or not, in place or not, short and long, and with ranks that lay their ints out differently. */
#include "check.h"

static int nonblocking, in_place, n, step;
static MPI_Datatype type;
static int *in, *out, *counts, *displs, total;

#define RUN(blocking, started, ...) \
	do { \
		MPI_Request request = MPI_REQUEST_NULL; \
		if (nonblocking) \
			MPI_##started(__VA_ARGS__, &request); \
		else \
			MPI_##blocking(__VA_ARGS__); \
		MPI_Wait(&request, MPI_STATUS_IGNORE); \
	} while (0)

#define IN(i) in[(i) * step]
#define OUT(i) out[(i) * step]
#define EACH(i, count) for (int i = 0; i < (count); i++)

static int value(int from, int i)
{
	return 1000003 * from + i;
}

static void reset(void)
{
	EACH(i, 2 * total)
		in[i] = out[i] = -1;
	EACH(i, total)
		OUT(i) = value(rank, i);
}

/* Returns the send buffer of a call whose input, in place, is count elements from start on. */
static void *source(int may_be_in_place, int start, int count)
{
	reset();
	if (!in_place || !may_be_in_place)
		return out;
	EACH(i, count)
		IN(start + i) = OUT(i);
	return MPI_IN_PLACE;
}

static void gaps_are_untouched(void)
{
	EACH(i, step == 2 ? total : 0)
		CHECK(in[2 * i + 1] == -1);
}

static void gathers(int root)
{
	EACH(all, 2) {
		int gets = all || rank == root;
		void *from = source(gets, rank * n, n);
		if (all)
			RUN(Allgather, Iallgather, from, n, type, in, n, type, WORLD);
		else
			RUN(Gather, Igather, from, n, type, gets ? in : NULL, n, gets ? type : MPI_DATATYPE_NULL, root, WORLD);
		EACH(i, gets ? size * n : 0)
			CHECK(IN(i) == value(i / n, i % n));
		gaps_are_untouched();

		from = source(gets, displs[rank], counts[rank]);
		if (all)
			RUN(Allgatherv, Iallgatherv, from, counts[rank], type, in, counts, displs, type, WORLD);
		else
			RUN(Gatherv, Igatherv, from, counts[rank], type, in, gets ? counts : NULL, gets ? displs : NULL, type, root, WORLD);
		EACH(r, gets ? size : 0) {
			EACH(i, counts[r])
				CHECK(IN(displs[r] + i) == value(r, i));
			CHECK(IN(displs[r] + counts[r]) == -1);
		}
	}
}

static void scatters(int root)
{
	void *to = in_place && rank == root ? MPI_IN_PLACE : in;
	reset();
	RUN(Scatter, Iscatter, out, n, type, to, n, type, root, WORLD);
	EACH(i, to == in ? n : 0)
		CHECK(IN(i) == value(root, rank * n + i));
	reset();
	RUN(Scatterv, Iscatterv, out, counts, displs, type, to, counts[rank], type, root, WORLD);
	EACH(i, to == in ? counts[rank] : 0)
		CHECK(IN(i) == value(root, displs[rank] + i));
	gaps_are_untouched();
	RUN(Bcast, Ibcast, out, n, type, root, WORLD);
	EACH(i, n + 1)
		CHECK(OUT(i) == value(i < n ? root : rank, i));
}

static void exchanges(void)
{
	int pairwise[size], bytes[size];
	MPI_Datatype types[size];
	void *from = source(1, 0, total);
	RUN(Alltoall, Ialltoall, from, n, type, in, n, type, WORLD);
	EACH(i, size * n)
		CHECK(IN(i) == value(i / n, rank * n + i % n));
	EACH(r, size) {
		pairwise[r] = (rank + r) % 3 ? n : 0;
		bytes[r] = displs[r] * step * sizeof(int);
		types[r] = type;
	}
	EACH(typed, 2) {
		from = source(1, 0, total);
		if (typed)
			RUN(Alltoallw, Ialltoallw, from, pairwise, bytes, types, in, pairwise, bytes, types, WORLD);
		else
			RUN(Alltoallv, Ialltoallv, from, pairwise, displs, type, in, pairwise, displs, type, WORLD);
		EACH(r, size)
			EACH(i, pairwise[r])
				CHECK(IN(displs[r] + i) == value(r, displs[rank] + i));
		gaps_are_untouched();
	}
}

static int sum(int ranks, int i)
{
	return value(ranks * (ranks - 1) / 2, ranks * i);
}

static void add(void *a, void *b, int *length, MPI_Datatype *given)
{
	CHECK(*given == type);
	EACH(i, *length)
		((int *)b)[i * step] += ((int *)a)[i * step];
}

static void reductions(int root, MPI_Op op)
{
	void *from = source(rank == root, 0, n);
	RUN(Reduce, Ireduce, from, rank == root ? in : NULL, n, type, op, root, WORLD);
	EACH(i, rank == root ? n : 0)
		CHECK(IN(i) == sum(size, i));
	from = source(1, 0, n);
	RUN(Allreduce, Iallreduce, from, in, n, type, op, WORLD);
	EACH(i, n)
		CHECK(IN(i) == sum(size, i));
	gaps_are_untouched();
	from = source(1, 0, n);
	RUN(Scan, Iscan, from, in, n, type, op, WORLD);
	EACH(i, n)
		CHECK(IN(i) == sum(rank + 1, i));
	from = source(1, 0, n);
	RUN(Exscan, Iexscan, from, in, n, type, op, WORLD);
	EACH(i, rank > 0 ? n : 0)
		CHECK(IN(i) == sum(rank, i));
	from = source(1, 0, total);
	RUN(Reduce_scatter_block, Ireduce_scatter_block, from, in, n, type, op, WORLD);
	EACH(i, n)
		CHECK(IN(i) == sum(size, rank * n + i));
	int before = 0;
	EACH(r, rank)
		before += counts[r];
	from = source(1, 0, total);
	RUN(Reduce_scatter, Ireduce_scatter, from, in, counts, type, op, WORLD);
	EACH(i, counts[rank])
		CHECK(IN(i) == sum(size, before + i));
}

/* One side of a collective may be packed. */
static void packed_meets_typed(void)
{
	char packed[2 * sizeof(double)];
	double pair[2] = {rank, 2.5};
	int position = 0;
	MPI_Pack(pair, 2, MPI_DOUBLE, packed, sizeof packed, &position, WORLD);
	if (rank == 0)
		MPI_Bcast(packed, position, MPI_PACKED, 0, WORLD);
	else
		MPI_Bcast(pair, 2, MPI_DOUBLE, 0, WORLD);
	CHECK(pair[0] == 0 && pair[1] == 2.5);
}

/* A root only reads what it sends, so that may be a constant. */
static void from_constants(int root)
{
	static const int table[] = {10, 11, 12, 13, 14, 15, 16, 17};
	int got = 0;
	CHECK(size <= 8);
	MPI_Scatter(table, 1, MPI_INT, rank == root ? MPI_IN_PLACE : &got, 1, MPI_INT, root, WORLD);
	CHECK(rank == root || got == table[rank]);
	MPI_Bcast(rank == root ? (int *)table : &got, 1, MPI_INT, root, WORLD);
	CHECK(rank == root || got == table[0]);
}

int main(void)
{
	start();
	MPI_Datatype spaced = spaced_int();
	MPI_Op user_sum;
	MPI_Op_create(add, 1, &user_sum);
	counts = malloc(size * sizeof *counts);
	displs = malloc(size * sizeof *displs);
	EACH(variant, 12) {
		nonblocking = variant % 2;
		in_place = variant / 2 % 2;
		n = (int[]){0, 3, 40000}[variant / 4];
		total = size * (n + 1);
		in = malloc(2 * total * sizeof *in);
		out = malloc(2 * total * sizeof *out);
		EACH(r, size) { /* backwards, with gaps, and some empty */
			counts[r] = n * ((r + 2) % 3) / 2;
			displs[r] = (size - 1 - r) * (n + 1);
		}
		step = 1 + (rank + variant / 2) % 2;
		type = step == 1 ? MPI_INT : spaced;
		RUN(Barrier, Ibarrier, WORLD);
		gathers(variant % size);
		scatters(variant % size);
		exchanges();
		step = 2;
		type = spaced;
		reductions(variant % size, user_sum);
		step = 1;
		type = MPI_INT;
		reductions(variant % size, MPI_SUM);
		free(in);
		free(out);
	}
	packed_meets_typed();
	for (int root = 0; root < size; root++)
		from_constants(root);
	return finish();
}
