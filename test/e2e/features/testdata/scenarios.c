/* The C twin of scenarios/: the same seeded scenarios through another MPI.
 *
 * Every rank draws the same random numbers, in the same order as the Go twin,
 * and logs its results to rank.N in the working directory. A statement draws at
 * most once, since C leaves the order within an expression open. */
#include <inttypes.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

#define WORLD MPI_COMM_WORLD
#define I64 MPI_INT64_T
enum { MAX_RANKS = 16, ROOM = 4096, NONE = -1 };

static int rank, size, seed;
static uint64_t state;
static FILE *out;
static int64_t src[ROOM], dst[ROOM];

/* splitmix64 */
static int draw(int n)
{
	uint64_t z = state += 0x9e3779b97f4a7c15;
	z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
	z = (z ^ z >> 27) * 0x94d049bb133111eb;
	return (int)((z ^ z >> 31) % (uint64_t)n);
}

static void shuffled(int *list, int n)
{
	for (int i = 0; i < n; i++) {
		int j = draw(i + 1);
		list[i] = i == j ? i : list[j];
		list[j] = i;
	}
}

static void reset(void)
{
	for (int i = 0; i < ROOM; i++) {
		src[i] = (rank + 1) * 10000 + i;
		dst[i] = NONE;
	}
}

/* Logs n values, and resets the buffers. */
static void show(const char *what, const int64_t *values, int n)
{
	fprintf(out, "%s, seed %d:", what, seed);
	for (int i = 0; i < n; i++)
		fprintf(out, " %" PRId64, values[i]);
	fputc('\n', out);
	reset();
}

static void show_ranks(const char *what, const int *values, int n)
{
	for (int i = 0; i < n; i++)
		dst[i] = values[i] < 0 ? NONE : values[i]; /* MPI_PROC_NULL or MPI_UNDEFINED */
	show(what, dst, n);
}

static int offsets(int *displs, const int *counts, int n)
{
	int total = 0;
	for (int i = 0; i < n; total += counts[i++])
		displs[i] = total;
	return total;
}

/* Composes the maps x -> ax + b, held as a<<32 | b, modulo 2^16. */
static void compose(void *left, void *right, int *n, MPI_Datatype *type)
{
	int64_t *f = left, *g = right;
	(void)type;
	for (int i = 0; i < *n; i++) {
		int64_t a = f[i] >> 32, b = f[i] & 0xffff, c = g[i] >> 32, d = g[i] & 0xffff;
		g[i] = (a * c & 0xffff) << 32 | ((b * c + d) & 0xffff);
	}
}

static void collectives(void)
{
	int counts[MAX_RANKS], displs[MAX_RANKS], in[MAX_RANKS], in_at[MAX_RANKS], to[MAX_RANKS], to_at[MAX_RANKS];
	int root = draw(size), n = 1 + draw(9);
	for (int i = 0; i < size; i++)
		counts[i] = draw(6);
	int total = offsets(displs, counts, size);
	MPI_Gatherv(src, counts[rank], I64, dst, counts, displs, I64, root, WORLD);
	show("Gatherv", dst, rank == root ? total : 0);
	MPI_Scatterv(src, counts, displs, I64, dst, counts[rank], I64, root, WORLD);
	show("Scatterv", dst, counts[rank]);
	MPI_Allgatherv(src, counts[rank], I64, dst, counts, displs, I64, WORLD);
	show("Allgatherv", dst, total);
	MPI_Reduce_scatter(src, dst, counts, I64, MPI_SUM, WORLD);
	show("ReduceScatterv", dst, counts[rank]);
	MPI_Reduce_scatter_block(src, dst, n, I64, MPI_BXOR, WORLD);
	show("ReduceScatter", dst, n);

	for (int i = 0; i < size * size; i++) {
		int count = draw(5);
		if (i / size == rank)
			to[i % size] = count;
		if (i % size == rank)
			in[i / size] = count;
	}
	offsets(to_at, to, size);
	total = offsets(in_at, in, size);
	MPI_Alltoallv(src, to, to_at, I64, dst, in, in_at, I64, WORLD);
	show("Alltoallv", dst, total);

	int64_t maps[9];
	for (int i = 0; i < n; i++)
		maps[i] = (int64_t)(2 * (rank + i) + 3) << 32 | (7 * rank + i);
	MPI_Op op;
	MPI_Op_create(compose, 0, &op);
	MPI_Reduce(maps, dst, n, I64, op, root, WORLD);
	show("Reduce in rank order", dst, rank == root ? n : 0);
	MPI_Allreduce(maps, dst, n, I64, op, WORLD);
	show("Allreduce in rank order", dst, n);
	MPI_Scan(maps, dst, n, I64, op, WORLD);
	show("Scan in rank order", dst, n);
	MPI_Exscan(maps, dst, n, I64, op, WORLD);
	show("Exscan in rank order", dst, rank > 0 ? n : 0);
	MPI_Op_free(&op);
}

static void locations(void)
{
	enum { N = 6 };
	struct { double value; int index; } mine[N], best[N];
	for (int i = 0; i < size * N; i++) {
		int value = draw(3), index = draw(50); /* few values, so many ties */
		if (i / N == rank) {
			mine[i % N].value = value - 1;
			mine[i % N].index = index;
		}
	}
	for (int max = 0; max < 2; max++) {
		MPI_Allreduce(mine, best, N, MPI_DOUBLE_INT, max ? MPI_MAXLOC : MPI_MINLOC, WORLD);
		for (int i = 0; i < N; i++) {
			dst[2 * i] = (int64_t)best[i].value;
			dst[2 * i + 1] = best[i].index;
		}
		show(max ? "MaxLoc" : "MinLoc", dst, 2 * N);
	}
}

/* Logs the world ranks of a communicator's members, and frees it. */
static void show_members(const char *what, MPI_Comm comm)
{
	int n = 0, members[MAX_RANKS];
	if (comm != MPI_COMM_NULL) {
		MPI_Comm_size(comm, &n);
		MPI_Allgather(&rank, 1, MPI_INT, members, 1, MPI_INT, comm);
		MPI_Comm_free(&comm);
	}
	show_ranks(what, members, n);
}

static void groups(void)
{
	static const char *const names[] = {"Include", "Exclude", "Union", "Intersection", "Difference"};
	int order[MAX_RANKS];
	MPI_Group world, g[5];
	MPI_Comm comm;
	MPI_Comm_group(WORLD, &world);
	shuffled(order, size);
	MPI_Group_incl(world, draw(size + 1), order, &g[0]);
	shuffled(order, size);
	MPI_Group_excl(world, draw(size + 1), order, &g[1]);
	MPI_Group_union(g[0], g[1], &g[2]);
	MPI_Group_intersection(g[0], g[1], &g[3]);
	MPI_Group_difference(g[0], g[1], &g[4]);
	for (int i = 0; i < 5; i++) {
		MPI_Comm_create(WORLD, g[i], &comm);
		show_members(names[i], comm);
	}

	int color = 0, key = 0;
	for (int r = 0; r < size; r++) {
		int c = draw(3), k = draw(3);
		if (r == rank)
			color = c, key = k - 1;
	}
	MPI_Comm_split(WORLD, color == 2 ? MPI_UNDEFINED : color, key, &comm);
	show_members("Split", comm);
}

static MPI_Datatype box(int ndims, const int *shape, const int *start, const int *sizes)
{
	MPI_Datatype type;
	MPI_Type_create_subarray(ndims, shape, sizes, start, MPI_ORDER_C, I64, &type);
	MPI_Type_commit(&type);
	return type;
}

/* Draws a part of a three-dimensional array. */
static MPI_Datatype draw_box(const int *shape, int *count)
{
	int start[3], sizes[3];
	*count = 1;
	for (int d = 0; d < 3; d++) {
		start[d] = draw(shape[d]);
		*count *= sizes[d] = 1 + draw(shape[d] - start[d]);
	}
	return box(3, shape, start, sizes);
}

/* Draws count single elements, in any order, among the first 2 * count. */
static MPI_Datatype draw_indexed(int count)
{
	int order[ROOM];
	MPI_Datatype type;
	shuffled(order, 2 * count);
	MPI_Type_create_indexed_block(count, 1, order, I64, &type);
	MPI_Type_commit(&type);
	return type;
}

static void layouts(void)
{
	int shape[3] = {4, 5, 6}, count, left = (rank + size - 1) % size, right = (rank + 1) % size;
	MPI_Datatype part = draw_box(shape, &count), list = draw_indexed(count), strided;
	MPI_Sendrecv(src, 1, part, right, 0, dst, 1, list, left, 0, WORLD, MPI_STATUS_IGNORE);
	show("Subarray to Indexed", dst, 2 * count);
	MPI_Type_vector(count, 1, 3, I64, &strided);
	MPI_Type_commit(&strided);
	MPI_Sendrecv(src, 1, strided, right, 0, dst, 1, part, left, 0, WORLD, MPI_STATUS_IGNORE);
	show("Strided to Subarray", dst, 120);
}

/* The usual exchange of one dimension after another, which carries the corners. */
static void halo(MPI_Comm cart, int ndims)
{
	int width = 1 + draw(2), shape[3], cells = 1, periodic[3], dims[3], coords[3];
	MPI_Cart_get(cart, ndims, dims, periodic, coords);
	for (int d = 0; d < ndims; d++)
		cells *= shape[d] = 3 * width + draw(2);
	for (int d = 0; d < ndims; d++) {
		int start[3], sizes[3], below, above;
		for (int e = 0; e < ndims; e++) { /* the ghosts that are filled by now travel too */
			int low = e < d && (periodic[e] || coords[e] > 0), high = e < d && (periodic[e] || coords[e] < dims[e] - 1);
			start[e] = low ? 0 : width;
			sizes[e] = shape[e] - start[e] - (high ? 0 : width);
		}
		MPI_Datatype layer[4];
		sizes[d] = width;
		for (int i = 0; i < 4; i++) {
			start[d] = i < 2 ? i * width : shape[d] - (4 - i) * width;
			layer[i] = box(ndims, shape, start, sizes);
		}
		MPI_Cart_shift(cart, d, 1, &below, &above);
		MPI_Sendrecv(src, 1, layer[1], below, 0, src, 1, layer[3], above, 0, cart, MPI_STATUS_IGNORE);
		MPI_Sendrecv(src, 1, layer[2], above, 0, src, 1, layer[0], below, 0, cart, MPI_STATUS_IGNORE);
	}
	show("halo", src, cells);
}

static void cartesian(void)
{
	int ndims = 1 + draw(3), dims[3] = {0}, periodic[3], keep[3], coords[3], pair[2];
	MPI_Dims_create(1 + draw(64), ndims, dims);
	show_ranks("dims", dims, ndims);

	for (int d = 0; d < ndims; d++) {
		dims[d] = 0;
		periodic[d] = draw(2);
		keep[d] = draw(2);
	}
	MPI_Comm cart, sub;
	MPI_Dims_create(size, ndims, dims);
	MPI_Cart_create(WORLD, ndims, dims, periodic, 0, &cart);
	MPI_Cart_coords(cart, rank, ndims, coords);
	show_ranks("Coords", coords, ndims);
	for (int d = 0; d < ndims; d++) {
		MPI_Cart_shift(cart, d, draw(7) - 3, &pair[0], &pair[1]);
		show_ranks("Shift", pair, 2);
		coords[d] = periodic[d] ? draw(20) - 10 : draw(dims[d]);
	}
	MPI_Cart_rank(cart, coords, pair);
	show_ranks("RankAt", pair, 1);
	keep[draw(ndims)] = 1;
	MPI_Cart_sub(cart, keep, &sub);
	show_members("Sub", sub);
	MPI_Neighbor_allgather(src, 2, I64, dst, 2, I64, cart);
	show("NeighborAllgather on a grid", dst, 4 * ndims);
	MPI_Neighbor_alltoall(src, 2, I64, dst, 2, I64, cart);
	show("NeighborAlltoall on a grid", dst, 4 * ndims);
	halo(cart, ndims);
	MPI_Comm_free(&cart);
}

static void graph(void)
{
	enum { MAX = 3 * MAX_RANKS };
	int sources[MAX] = {0}, targets[MAX] = {0}, in[MAX], to[MAX], in_at[MAX], to_at[MAX], weights[MAX] = {0}, ins = 0, outs = 0;
	for (int i = 0; i < 3 * size; i++) {
		int a = draw(size), b = draw(size), count = draw(4);
		if (a == rank)
			targets[outs] = b, to[outs++] = count;
		if (b == rank)
			sources[ins] = a, in[ins++] = count;
	}
	MPI_Comm comm;
	MPI_Dist_graph_create_adjacent(WORLD, ins, sources, weights, outs, targets, weights, MPI_INFO_NULL, 0, &comm);
	offsets(to_at, to, outs);
	int total = offsets(in_at, in, ins);
	MPI_Neighbor_alltoallv(src, to, to_at, I64, dst, in, in_at, I64, comm);
	show("NeighborAlltoallv on a graph", dst, total);
	MPI_Comm_free(&comm);
}

static void window(void)
{
	enum { N = 120 };
	int shape[3] = {4, 5, 6}, count, target = (rank + 1 + draw(size)) % size;
	int64_t *local;
	MPI_Win win;
	MPI_Win_allocate(N * sizeof *local, sizeof *local, MPI_INFO_NULL, WORLD, &local, &win);
	for (int i = 0; i < N; i++)
		local[i] = rank - i;

	MPI_Datatype at = draw_box(shape, &count), list = draw_indexed(count);
	MPI_Win_fence(0, win);
	MPI_Put(src, 1, list, target, 0, 1, at, win);
	MPI_Win_fence(0, win);
	at = draw_box(shape, &count);
	MPI_Op op = (MPI_Op[]){MPI_SUM, MPI_MAX, MPI_BXOR}[draw(3)];
	for (int r = 0; r < size; r++)
		MPI_Accumulate(src, count, I64, r, 0, 1, at, op, win);
	MPI_Win_fence(0, win);
	MPI_Get(dst, N, I64, target, 0, N, I64, win);
	MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
	show("Put, Accumulate and Get", dst, N);

	int index = draw(N - 3);
	MPI_Win_lock(MPI_LOCK_EXCLUSIVE, target, 0, win);
	MPI_Get_accumulate(src, 3, I64, dst, 3, I64, target, index, 3, I64, MPI_REPLACE, win);
	MPI_Fetch_and_op(&src[5], &dst[3], I64, target, index, MPI_SUM, win);
	MPI_Compare_and_swap(&src[6], &src[1], &dst[4], I64, target, index + 1, win); /* swaps */
	MPI_Compare_and_swap(&src[7], &src[1], &dst[5], I64, target, index + 2, win); /* does not */
	MPI_Win_unlock(target, win);
	show("fetched", dst, 6);
	MPI_Barrier(WORLD);
	MPI_Win_lock(MPI_LOCK_SHARED, rank, 0, win);
	show("window", local, N);
	MPI_Win_unlock(rank, win);
	MPI_Win_free(&win);
}

/* Each rank writes a box within its own slab of an array, behind a header. */
static void file(void)
{
	int shape[3] = {3, 2 * size, 5}, start[3], sizes[3], count, header = 8 * draw(4);
	for (int d = 0; d < 3; d++)
		start[d] = draw(2), sizes[d] = shape[d] - start[d];
	sizes[1] = 2 - start[1];
	start[1] += 2 * (size - 1 - rank);
	count = sizes[0] * sizes[1] * sizes[2];
	MPI_Datatype list = draw_indexed(count);

	char name[32];
	snprintf(name, sizeof name, "file.%d", seed);
	MPI_File f;
	MPI_File_open(WORLD, name, MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &f);
	MPI_File_set_errhandler(f, MPI_ERRORS_ARE_FATAL);
	MPI_File_write_at(f, header + 8 * (3 * 2 * size * 5 + rank), src, 1, I64, MPI_STATUS_IGNORE);
	MPI_File_set_view(f, header, I64, box(3, shape, start, sizes), "native", MPI_INFO_NULL);
	MPI_File_write_all(f, src, 1, list, MPI_STATUS_IGNORE);
	MPI_File_sync(f);
	MPI_Barrier(WORLD);
	MPI_File_sync(f);
	MPI_File_set_view(f, header, I64, draw_box(shape, &count), "native", MPI_INFO_NULL);
	MPI_File_read_all(f, dst, count, I64, MPI_STATUS_IGNORE);
	MPI_File_close(&f);
	show("ReadAll", dst, count);
}

int main(int argc, char **argv)
{
	void (*const scenarios[])(void) = {collectives, locations, groups, layouts, cartesian, graph, window, file};
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(WORLD, &rank);
	MPI_Comm_size(WORLD, &size);
	char name[32];
	snprintf(name, sizeof name, "rank.%d", rank);
	if (argc != 2 || size > MAX_RANKS || !(out = fopen(name, "w")))
		MPI_Abort(WORLD, 2);
	for (seed = 0; seed < atoi(argv[1]); seed++)
		for (size_t i = 0; i < sizeof scenarios / sizeof *scenarios; i++) {
			state = 100 * (uint64_t)seed + i;
			reset();
			scenarios[i]();
		}
	if (fclose(out) != 0)
		MPI_Abort(WORLD, 2);
	MPI_Finalize();
	return 0;
}
