/* The C ranks of a job of four whose others run gorank. */
#include "check.h"

/* Each rank gives its rank, as often as counts says. */
static void move_data(void)
{
	const int counts[] = {1, 0, 2, 1}, places[] = {0, 1, 1, 3}, ones[] = {1, 1, 1, 1}, each[] = {0, 1, 2, 3};
	const double ranks[] = {0, 1, 2, 3}, uneven[] = {0, 2, 2, 3}, own[] = {rank, rank, rank, rank};
	double all[4], got[2];
	for (int root = 0; root < 2; root++) {
		got[0] = rank;
		MPI_Bcast(got, 1, MPI_DOUBLE, root, WORLD);
		CHECK(got[0] == root);
		MPI_Gatherv(own, counts[rank], MPI_DOUBLE, all, counts, places, MPI_DOUBLE, root, WORLD);
		CHECK(rank != root || !memcmp(all, uneven, sizeof all));
		MPI_Gather(own, 1, MPI_DOUBLE, all, 1, MPI_DOUBLE, root, WORLD);
		CHECK(rank != root || !memcmp(all, ranks, sizeof all));
		MPI_Scatterv(uneven, counts, places, MPI_DOUBLE, got, counts[rank], MPI_DOUBLE, root, WORLD);
		CHECK(got[0] == rank);
		MPI_Scatter(ranks, 8, MPI_BYTE, &got[1], 8, MPI_BYTE, root, WORLD);
		CHECK(got[1] == rank);
	}
	MPI_Allgather(own, 1, MPI_DOUBLE, all, 1, MPI_DOUBLE, WORLD);
	CHECK(!memcmp(all, ranks, sizeof all));
	MPI_Allgatherv(own, counts[rank], MPI_DOUBLE, all, counts, places, MPI_DOUBLE, WORLD);
	CHECK(!memcmp(all, uneven, sizeof all));
	MPI_Alltoall(own, 1, MPI_DOUBLE, all, 1, MPI_DOUBLE, WORLD);
	CHECK(!memcmp(all, ranks, sizeof all));
	all[1] = -1;
	MPI_Alltoallv(own, ones, each, MPI_DOUBLE, all, ones, each, MPI_DOUBLE, WORLD);
	CHECK(!memcmp(all, ranks, sizeof all));
}

/* Ranks 0 and 1 tie for the least value, and ranks 2 and 3 for the greatest. */
static void find_places(void)
{
	struct {
		double value;
		int index;
	} least = {rank / 2, rank - 2};
	int greatest[] = {rank / 2, rank - 3};
	MPI_Allreduce(MPI_IN_PLACE, &least, 1, MPI_DOUBLE_INT, MPI_MINLOC, WORLD);
	MPI_Allreduce(MPI_IN_PLACE, greatest, 1, MPI_2INT, MPI_MAXLOC, WORLD);
	CHECK(least.value == 0 && least.index == -2 && greatest[0] == 1 && greatest[1] == -1);
}

int main(void)
{
	MPI_Comm half;
	double got, sum;
	start();
	double own = rank;
	MPI_Sendrecv(&own, 1, MPI_DOUBLE, next, 3, &got, 1, MPI_DOUBLE, previous, 3, WORLD, MPI_STATUS_IGNORE);
	CHECK(got == previous);
	MPI_Comm_split(WORLD, rank % 2, 0, &half);
	MPI_Allreduce(&own, &sum, 1, MPI_DOUBLE, MPI_SUM, half);
	CHECK(sum == 2 + 2 * (rank % 2));
	move_data();
	find_places();
	MPI_Barrier(WORLD);
	return finish();
}
