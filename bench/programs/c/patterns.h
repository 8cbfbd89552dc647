/* The operations of ../traffic/patterns.go, which describes them, for traffic.c. */
#include <math.h>
#include <stdint.h>

#include "traffic.h"

static struct {
	int axis, n, side;
	MPI_Datatype ghost, inner;
} cube;

static double cell_value(int owner, int cell)
{
	return (double)serial + 2 * cell + owner;
}

static MPI_Datatype plane(int at)
{
	int shape[] = {cube.side, cube.side, cube.side}, start[] = {1, 1, 1}, sizes[] = {cube.n, cube.n, cube.n};
	MPI_Datatype type;

	start[cube.axis] = at;
	sizes[cube.axis] = 1;
	MPI_Type_create_subarray(3, shape, sizes, start, MPI_ORDER_C, MPI_DOUBLE, &type);
	MPI_Type_commit(&type);
	return type;
}

static void prepare_face(int axis)
{
	cube.axis = axis;
	cube.n = sqrt(bytes / 8);
	cube.side = cube.n + 2;
	const int cells = cube.side * cube.side * cube.side;

	reserve(&out, cells * sizeof(double));
	for (int i = 0; i < cells; i++)
		((double *)out.data)[i] = cell_value(rank, i);
	cube.ghost = plane(0);
	cube.inner = plane(cube.n);
}

static void prepare_face_x(void)
{
	prepare_face(0);
}

static void prepare_face_y(void)
{
	prepare_face(1);
}

static void prepare_face_z(void)
{
	prepare_face(2);
}

static void face(long n)
{
	MPI_Request requests[2];
	MPI_Status *volatile ignore = MPI_STATUSES_IGNORE;

	for (long i = 0; i < n; i++) {
		MPI_Irecv(out.data, 1, cube.ghost, 1 - rank, 0, WORLD, &requests[0]);
		MPI_Isend(out.data, 1, cube.inner, 1 - rank, 0, WORLD, &requests[1]);
		MPI_Waitall(2, requests, ignore);
	}
}

static bool finish_face(long iterations)
{
	const int n = cube.n, strides[] = {cube.side * cube.side, cube.side, 1};
	double *cells = (double *)out.data;

	(void)iterations;
	MPI_Type_free(&cube.ghost);
	MPI_Type_free(&cube.inner);
	/* Give each ghost cell its first value again, so that any other change shows too. */
	for (int i = 0; i < n * n; i++) {
		const int cell = (1 + i / n) * strides[(cube.axis + 1) % 3] + (1 + i % n) * strides[(cube.axis + 2) % 3];

		if (cells[cell] != cell_value(1 - rank, cell + n * strides[cube.axis]))
			return false;
		cells[cell] = cell_value(rank, cell);
	}
	for (int i = 0; i < cube.side * strides[0]; i++)
		if (cells[i] != cell_value(rank, i))
			return false;
	return true;
}

static struct {
	int *counts, *starts;
} sent, received;

static int uneven_count(int from, int to)
{
	return (from + 2 * to) % 5 * bytes / 2;
}

static void prepare_uneven(void)
{
	static struct buffer tables;

	reserve(&tables, 4 * size * sizeof(int));
	sent.counts = (int *)tables.data;
	sent.starts = sent.counts + size;
	received.counts = sent.starts + size;
	received.starts = received.counts + size;
	reserve(&out, (size_t)2 * bytes * size);
	reserve(&in, (size_t)2 * bytes * size);
	for (int r = 0; r < size; r++) {
		sent.counts[r] = uneven_count(rank, r);
		sent.starts[r] = r ? sent.starts[r - 1] + sent.counts[r - 1] : 0;
		received.counts[r] = uneven_count(r, rank);
		received.starts[r] = r ? received.starts[r - 1] + received.counts[r - 1] : 0;
		fill(out.data + sent.starts[r], sent.counts[r], seed(rank, r));
	}
}

static void uneven_alltoallv(long n)
{
	for (long i = 0; i < n; i++)
		MPI_Alltoallv(out.data, sent.counts, sent.starts, MPI_BYTE, in.data, received.counts, received.starts, MPI_BYTE, WORLD);
}

static bool check_uneven(long n)
{
	(void)n;
	for (int from = 0; from < size; from++)
		if (!filled(in.data + received.starts[from], received.counts[from], seed(from, rank)))
			return false;
	return true;
}

static void compute(void)
{
	static volatile uint64_t computed = 1;
	uint64_t x = computed;

	for (int i = 0; i < 10000 + bytes / 4; i++)
		x = (x ^ x >> 29) * 0x5851f42d;
	computed = x;
}

static void isend_compute(long n)
{
	MPI_Request requests[2];
	MPI_Status *volatile ignore = MPI_STATUSES_IGNORE;

	for (long i = 0; i < n; i++) {
		MPI_Irecv(in.data, bytes, MPI_BYTE, 1 - rank, 0, WORLD, &requests[0]);
		MPI_Isend(out.data, bytes, MPI_BYTE, 1 - rank, 0, WORLD, &requests[1]);
		compute();
		MPI_Waitall(2, requests, ignore);
	}
}

static void iallreduce_compute(long n)
{
	MPI_Request sum;

	for (long i = 0; i < n; i++) {
		MPI_Iallreduce(out.data, in.data, bytes / 8, MPI_DOUBLE, MPI_SUM, WORLD, &sum);
		compute();
		MPI_Wait(&sum, MPI_STATUS_IGNORE);
	}
}

enum { FILE_BLOCK = 1024 };
static MPI_File file;
static char file_name[64];

static unsigned block_seed(int block)
{
	return serial + block + block / PERIOD;
}

static void prepare_file(void)
{
	const int rows = bytes / FILE_BLOCK;
	const int shape[] = {rows, size * FILE_BLOCK}, start[] = {0, rank * FILE_BLOCK}, sizes[] = {rows, FILE_BLOCK};
	const char *step = getenv("SLURM_STEP_ID");
	MPI_Datatype band;

	reserve(&out, bytes);
	for (int row = 0; row < rows; row++)
		fill(out.data + row * FILE_BLOCK, FILE_BLOCK, block_seed(row * size + rank));
	snprintf(file_name, sizeof file_name, "traffic-%s.dat", step ? step : "");
	MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
	MPI_File_open(WORLD, file_name, MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file);
	MPI_Type_create_subarray(2, shape, sizes, start, MPI_ORDER_C, MPI_BYTE, &band);
	MPI_Type_commit(&band);
	MPI_File_set_view(file, 0, MPI_BYTE, band, "native", MPI_INFO_NULL);
	MPI_Type_free(&band);
}

static void write_all(long n)
{
	for (long i = 0; i < n; i++)
		MPI_File_write_at_all(file, 0, out.data, bytes, MPI_BYTE, MPI_STATUS_IGNORE);
}

static bool finish_file(long n)
{
	const size_t length = (size_t)bytes * size;

	(void)n;
	MPI_File_close(&file);
	if (rank != 0)
		return true;
	FILE *written = fopen(file_name, "r");
	if (!written)
		die(file_name);
	reserve(&in, length + 1);
	bool right = fread(in.data, 1, length + 1, written) == length;
	fclose(written);
	unlink(file_name);
	for (size_t block = 0; right && block < length / FILE_BLOCK; block++)
		right = filled(in.data + block * FILE_BLOCK, FILE_BLOCK, block_seed(block));
	return right;
}
