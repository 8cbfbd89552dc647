/* Packs and stores data as external32, and in a representation of its own, in the directory that is its argument. */
#include <complex.h>
#include <unistd.h>
#include <wchar.h>

#include "check.h"

#define OK(call) FAILS(call, MPI_SUCCESS)

/* Checks a value against the bytes that the standard gives it, in both directions. */
#define PACKS(type, Type, value, bytes) \
	do { \
		Type in = value, out = 0; \
		char packed[sizeof bytes - 1]; \
		MPI_Aint length, position = 0; \
		OK(MPI_Pack_external_size("external32", 1, type, &length)); \
		OK(MPI_Pack_external("external32", &in, 1, type, packed, sizeof packed, &position)); \
		CHECK(length == sizeof packed && position == length && !memcmp(packed, bytes, length)); \
		position = 0; \
		OK(MPI_Unpack_external("external32", packed, length, &position, &out, 1, type)); \
		CHECK(out == in && position == length); \
	} while (0)

#define ZEROS "\0\0\0\0\0\0\0\0\0\0\0\0"

static void packing(void)
{
	PACKS(MPI_CHAR, char, 'x', "x");
	PACKS(MPI_WCHAR, wchar_t, 0xfb01, "\xfb\x01");
	PACKS(MPI_SHORT, short, -2, "\xff\xfe");
	PACKS(MPI_INT, int, 0x01020304, "\1\2\3\4");
	PACKS(MPI_LONG, long, -3, "\xff\xff\xff\xfd");
	PACKS(MPI_UNSIGNED_LONG, unsigned long, 0xfffffffd, "\xff\xff\xff\xfd");
	PACKS(MPI_LONG_LONG, long long, 0x0102030405060708, "\1\2\3\4\5\6\7\10");
	PACKS(MPI_DOUBLE, double, -2.5, "\xc0\4\0\0\0\0\0\0");
	PACKS(MPI_LONG_DOUBLE, long double, 1.5L + 0x1p-60L, "\x3f\xff\x80\0\0\0\0\0\0\x10\0\0\0\0\0\0");
	PACKS(MPI_C_FLOAT_COMPLEX, float complex, 1 + 2 * I, "\x3f\x80\0\0\x40\0\0\0");
	PACKS(MPI_C_LONG_DOUBLE_COMPLEX, long double complex, 1 + 2 * I, "\x3f\xff\0\0" ZEROS "\x40\0\0\0" ZEROS);

	struct { long value; int index; } pairs[2] = {{1, 2}, {-1, 3}};
	char packed[16];
	MPI_Aint position = 0;
	OK(MPI_Pack_external("external32", pairs, 2, MPI_LONG_INT, packed, sizeof packed, &position));
	CHECK(!memcmp(packed, "\0\0\0\1\0\0\0\2\xff\xff\xff\xff\0\0\0\3", 16));
	FAILS(MPI_Pack_external("external32", pairs, 1, MPI_INT, packed, sizeof packed, &position), MPI_ERR_TRUNCATE);
	position = 0;
	pairs[0].value = 1L << 31;
	FAILS(MPI_Pack_external("external32", pairs, 1, MPI_LONG, packed, sizeof packed, &position), MPI_ERR_CONVERSION);
	FAILS(MPI_Pack_external_size("native", 1, MPI_INT, &position), MPI_ERR_UNSUPPORTED_DATAREP);
}

static MPI_File new_file(void)
{
	MPI_File file;
	OK(MPI_File_open(WORLD, "data", MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL, &file));
	return file;
}

static void read_bytes(MPI_File file, MPI_Offset offset, void *bytes, int count)
{
	OK(MPI_File_sync(file));
	OK(MPI_File_set_view(file, 0, MPI_BYTE, MPI_BYTE, "native", MPI_INFO_NULL));
	OK(MPI_File_read_at(file, offset, bytes, count, MPI_BYTE, MPI_STATUS_IGNORE));
}

/* Each rank has a column of longs. A long has 4 bytes in the file, so the subarray shrinks there. */
static void columns(void)
{
	enum { ROWS = 20000 }; /* more than are converted at once */
	static long out[ROWS], in[ROWS + 1];
	MPI_File file = new_file();
	MPI_Datatype column;
	MPI_Request request;
	MPI_Status status;
	MPI_Aint extent;
	MPI_Type_create_subarray(2, (int[]){ROWS, size}, (int[]){ROWS, 1}, (int[]){0, rank}, MPI_ORDER_C, MPI_LONG, &column);
	OK(MPI_File_set_view(file, 0, MPI_LONG, committed(column), "external32", MPI_INFO_NULL));
	OK(MPI_File_get_type_extent(file, column, &extent));
	CHECK(extent == 4 * ROWS * size);
	for (int i = 0; i < ROWS; i++)
		out[i] = i % 2 ? i + rank : -i;
	OK(MPI_File_write_all(file, out, ROWS, MPI_LONG, &status));
	in[ROWS] = 7;
	OK(MPI_File_iread_at_all(file, 0, in, ROWS + 1, MPI_LONG, &request));
	OK(MPI_Wait(&request, &status));
	int count;
	MPI_Get_count(&status, MPI_LONG, &count);
	CHECK(count == ROWS && !memcmp(in, out, sizeof out) && in[ROWS] == 7);
	unsigned char bytes[4];
	read_bytes(file, 4 * (size + next), bytes, 4);
	CHECK(!memcmp(bytes, (unsigned char[]){0, 0, 0, 1 + next}, 4));
	OK(MPI_File_close(&file));
}

/* The representation "tenths" stores an int as a double, divided by its state. */
static int extent_of(MPI_Datatype type, MPI_Aint *extent, void *state)
{
	*extent = sizeof(double);
	return type == MPI_INT && state ? MPI_SUCCESS : MPI_ERR_TYPE;
}

static int store(void *user, MPI_Datatype type, int count, void *file, MPI_Offset position, void *state)
{
	for (int i = 0; i < count; i++)
		((double *)file)[i] = ((int *)user)[position + i] / *(double *)state;
	return type == MPI_INT ? MPI_SUCCESS : MPI_ERR_TYPE;
}

static int load(void *user, MPI_Datatype type, int count, void *file, MPI_Offset position, void *state)
{
	for (int i = 0; i < count; i++)
		((int *)user)[position + i] = ((double *)file)[i] * *(double *)state;
	return type == MPI_INT ? MPI_SUCCESS : MPI_ERR_TYPE;
}

static void registered(void)
{
	static double ten = 10;
	OK(MPI_Register_datarep("tenths", load, store, extent_of, &ten));
	FAILS(MPI_Register_datarep("tenths", load, store, extent_of, &ten), MPI_ERR_DUP_DATAREP);
	MPI_File file = new_file();
	MPI_Datatype two;
	MPI_Request request;
	int out[2] = {5, 10 * rank}, in[2];
	FAILS(MPI_File_set_view(file, 0, MPI_FLOAT, MPI_FLOAT, "tenths", MPI_INFO_NULL), MPI_ERR_CONVERSION);
	OK(MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "tenths", MPI_INFO_NULL));
	OK(MPI_File_write_ordered(file, out, 2, MPI_INT, MPI_STATUS_IGNORE));
	OK(MPI_File_read_at(file, 2 * rank, in, 2, MPI_INT, MPI_STATUS_IGNORE));
	CHECK(in[0] == out[0] && in[1] == out[1]);
	MPI_Type_contiguous(2, MPI_INT, &two);
	OK(MPI_File_iread(file, in, 1, committed(two), &request));
	MPI_Type_free(&two);
	FAILS(MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_ERR_CONVERSION);
	double stored[2];
	read_bytes(file, next * sizeof stored, stored, sizeof stored);
	CHECK(stored[0] == 0.5 && stored[1] == next);
	OK(MPI_File_close(&file));
}

int main(int argc, char **argv)
{
	start();
	CHECK(argc == 2 && chdir(argv[1]) == 0);
	columns();
	registered();
	MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
	packing();
	return finish();
}
