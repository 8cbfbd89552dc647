/* Graphs, and neighbour collectives on them and on grids. */
#include "check.h"

enum { MOST = 16, UNTOUCHED = -1 };

/* What a rank sends as its block i. */
static int block(int from, int i)
{
	return 100 * from + i;
}

static void clear(int *values)
{
	for (int i = 0; i < 2 * MOST; i++)
		values[i] = UNTOUCHED;
}

/* Runs a collective in each of its three forms, and checks the result of each. */
#define IN_EACH_FORM(name, check, ...) \
	for (int form = 0; form < 3; form++) { \
		MPI_Request request = MPI_REQUEST_NULL; \
		clear(got); \
		if (form == 0) \
			MPI_Neighbor_##name(__VA_ARGS__); \
		if (form == 1) \
			MPI_Ineighbor_##name(__VA_ARGS__, &request); \
		if (form == 2) { \
			MPI_Neighbor_##name##_init(__VA_ARGS__, MPI_INFO_NULL, &request); \
			MPI_Start(&request); \
		} \
		MPI_Wait(&request, MPI_STATUS_IGNORE); \
		if (form == 2) \
			MPI_Request_free(&request); \
		for (int i = 0; i < in; i++) \
			CHECK(check); \
	}

/* Source i must send its block slots[i] here. */
static void exchange(MPI_Comm comm, int in, const int *sources, const int *slots)
{
	int sent[MOST], got[2 * MOST], first[MOST], wanted[MOST], ones[MOST], forwards[MOST], backwards[MOST];
	MPI_Aint sent_at[MOST], got_at[MOST];
	MPI_Datatype ints[MOST], spaced = spaced_int();
	for (int i = 0; i < MOST; i++) {
		int present = i < in && sources[i] != MPI_PROC_NULL;
		first[i] = present ? block(sources[i], 0) : UNTOUCHED;
		wanted[i] = present ? block(sources[i], slots[i]) : UNTOUCHED;
		sent[i] = block(rank, i);
		ones[i] = 1;
		forwards[i] = i;
		backwards[i] = MOST - 1 - i;
		sent_at[i] = i * sizeof(int);
		got_at[i] = backwards[i] * sizeof(int);
		ints[i] = MPI_INT;
	}
	IN_EACH_FORM(allgather, got[2 * i] == first[i] && got[2 * i + 1] == UNTOUCHED, sent, 1, MPI_INT, got, 1, spaced, comm)
	IN_EACH_FORM(allgatherv, got[backwards[i]] == first[i], sent, 1, MPI_INT, got, ones, backwards, MPI_INT, comm)
	IN_EACH_FORM(alltoall, got[i] == wanted[i], sent, 1, MPI_INT, got, 1, MPI_INT, comm)
	IN_EACH_FORM(alltoallv, got[2 * backwards[i]] == wanted[i], sent, ones, forwards, MPI_INT, got, ones, backwards, spaced, comm)
	IN_EACH_FORM(alltoallw, got[backwards[i]] == wanted[i], sent, ones, sent_at, ints, got, ones, got_at, ints, comm)
	MPI_Type_free(&spaced);
}

/* What goes down arrives from above, even where one rank is both neighbours. */
static void grid(int rows, int columns, int periodic)
{
	int sources[4];
	MPI_Comm comm, dup, row;
	MPI_Cart_create(WORLD, 2, (int[]){rows, columns}, (int[]){periodic, periodic}, 0, &comm);
	CHECK((comm == MPI_COMM_NULL) == (rank >= rows * columns));
	if (comm == MPI_COMM_NULL)
		return;
	MPI_Comm_dup(comm, &dup);
	MPI_Comm_free(&comm);
	MPI_Cart_shift(dup, 0, 1, &sources[0], &sources[1]);
	MPI_Cart_shift(dup, 1, 1, &sources[2], &sources[3]);
	exchange(dup, 4, sources, (int[]){1, 0, 3, 2});
	MPI_Cart_sub(dup, (int[]){0, 1}, &row);
	MPI_Comm_size(row, &sources[0]);
	CHECK(sources[0] == columns);
	MPI_Comm_free(&row);
	MPI_Comm_free(&dup);
}

static void whole_graph(void)
{
	int index[MOST], edges[2 * MOST], got_index[MOST], got_edges[2 * MOST], kind, nodes, count;
	MPI_Comm comm;
	for (int i = 0; i < size; i++) {
		index[i] = 2 * i + 2;
		edges[2 * i] = (i + 1) % size;
		edges[2 * i + 1] = (i + size - 1) % size;
	}
	MPI_Graph_create(WORLD, size, index, edges, 1, &comm);
	MPI_Topo_test(comm, &kind);
	MPI_Graphdims_get(comm, &nodes, &count);
	CHECK(kind == MPI_GRAPH && nodes == size && count == 2 * size);
	MPI_Graph_get(comm, nodes, count, got_index, got_edges);
	CHECK(!memcmp(index, got_index, nodes * sizeof(int)) && !memcmp(edges, got_edges, count * sizeof(int)));
	MPI_Graph_neighbors_count(comm, previous, &count);
	got_edges[1] = UNTOUCHED;
	MPI_Graph_neighbors(comm, previous, 1, got_edges);
	CHECK(count == 2 && got_edges[0] == rank && got_edges[1] == UNTOUCHED);
	exchange(comm, 2, (int[]){next, previous}, size > 2 ? (int[]){1, 0} : (int[]){0, 1});
	FAILS(MPI_Cartdim_get(comm, &count), MPI_ERR_TOPOLOGY);
	FAILS(MPI_Graph_neighbors_count(comm, size, &count), MPI_ERR_RANK);
	MPI_Comm_free(&comm);

	MPI_Graph_map(WORLD, 1, (int[]){0}, NULL, &count);
	CHECK(count == (rank == 0 ? 0 : MPI_UNDEFINED));
	MPI_Graph_create(WORLD, 0, NULL, NULL, 0, &comm);
	CHECK(comm == MPI_COMM_NULL);
}

static void adjacent_graph(void)
{
	int sources[] = {previous, MPI_PROC_NULL, previous}, in, out, weighted, got[3], weights[3], to[2];
	MPI_Comm comm;
	MPI_Dist_graph_create_adjacent(WORLD, 3, sources, (int[]){7, 8, 9}, 2, (int[]){next, next}, (int[]){7, 9}, MPI_INFO_NULL, 0, &comm);
	MPI_Dist_graph_neighbors_count(comm, &in, &out, &weighted);
	CHECK(in == 3 && out == 2 && weighted);
	MPI_Dist_graph_neighbors(comm, 3, got, weights, 2, to, MPI_UNWEIGHTED);
	CHECK(!memcmp(got, sources, sizeof got) && weights[0] == 7 && weights[2] == 9 && to[1] == next);
	exchange(comm, 3, sources, (int[]){0, 0, 1});
	MPI_Comm_free(&comm);

	MPI_Dist_graph_create_adjacent(WORLD, 0, NULL, MPI_UNWEIGHTED, 0, NULL, MPI_UNWEIGHTED, MPI_INFO_NULL, 0, &comm);
	MPI_Dist_graph_neighbors_count(comm, &in, &out, &weighted);
	CHECK(in == 0 && out == 0 && !weighted);
	MPI_Neighbor_alltoall(NULL, 1, MPI_INT, NULL, 1, MPI_INT, comm);
	MPI_Comm_free(&comm);
}

/* Rank 0 gives a ring in which every edge is doubled. */
static void graph_of_edges(void)
{
	int sources[MOST], degrees[MOST], destinations[2 * MOST], weights[2 * MOST], from[2], to[2], in_weights[2], out_weights[2];
	MPI_Comm comm;
	for (int i = 0; i < 2 * size; i++) {
		sources[i / 2] = i / 2;
		degrees[i / 2] = 2;
		destinations[i] = (i / 2 + 1) % size;
		weights[i] = block(i / 2, i % 2);
	}
	MPI_Dist_graph_create(WORLD, rank == 0 ? size : 0, sources, degrees, destinations, rank == 0 ? weights : MPI_WEIGHTS_EMPTY,
		MPI_INFO_NULL, 0, &comm);
	MPI_Dist_graph_neighbors(comm, 2, from, in_weights, 2, to, out_weights);
	for (int i = 0; i < 2; i++)
		CHECK(from[i] == previous && to[i] == next && in_weights[i] == block(previous, i) && out_weights[i] == block(rank, i));
	exchange(comm, 2, from, (int[]){0, 1});
	MPI_Comm_free(&comm);
}

static void mistakes(void)
{
	int got[2];
	MPI_Comm comm;
	FAILS(MPI_Neighbor_allgather(&rank, 1, MPI_INT, got, 1, MPI_INT, WORLD), MPI_ERR_TOPOLOGY);
	FAILS(MPI_Graph_create(WORLD, 1, (int[]){1}, (int[]){1}, 0, &comm), MPI_ERR_ARG);
	FAILS(MPI_Dist_graph_create(WORLD, 1, &rank, (int[]){1}, &size, MPI_UNWEIGHTED, MPI_INFO_NULL, 0, &comm), MPI_ERR_RANK);
	FAILS(MPI_Dist_graph_create(WORLD, 1, &rank, (int[]){1}, &next, (int[]){-1}, MPI_INFO_NULL, 0, &comm), MPI_ERR_ARG);
	CHECK(MPI_Dist_graph_create_adjacent(WORLD, 0, NULL, MPI_UNWEIGHTED, 1, &next, MPI_UNWEIGHTED, MPI_INFO_NULL, 0, &comm) == MPI_SUCCESS);
	FAILS(MPI_Neighbor_allgather(&rank, 1, MPI_INT, got, 1, MPI_INT, comm), MPI_ERR_TOPOLOGY);
	MPI_Comm_free(&comm);
	if (size == 1)
		return;
	FAILS(MPI_Cart_create(WORLD, 1, &size, &(int){rank == 0}, 0, &comm), MPI_ERR_NOT_SAME);
	MPI_Graph_create(WORLD, 2, (int[]){1, 1}, (int[]){1}, 0, &comm);
	if (rank < 2) {
		FAILS(MPI_Neighbor_allgather(&rank, 1, MPI_INT, got, 1, MPI_INT, comm), MPI_ERR_TOPOLOGY);
		MPI_Comm_free(&comm);
	}
}

int main(void)
{
	start();
	for (int periodic = 0; periodic < 2; periodic++) {
		grid(1, size, periodic);
		if (size > 1)
			grid(2, size / 2, periodic);
	}
	adjacent_graph();
	graph_of_edges();
	MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
	whole_graph();
	mistakes();
	return finish();
}
