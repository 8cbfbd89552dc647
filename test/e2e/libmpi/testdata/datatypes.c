/* Derived datatypes: their bounds, what they select, and how they are decoded. */
#include <stddef.h>

#include "check.h"

enum { CELLS = 200, ORIGIN = 50 };

/* Two copies of type must have these bounds, and the first must select these cells, all in ints. */
static void expect(MPI_Datatype type, int lower, int extent, int n, const int *cells)
{
	int grid[CELLS], got[CELLS], packed[CELLS], bytes, position = 0;
	MPI_Aint found_lower, found_extent;
	MPI_Type_commit(&type);
	MPI_Type_get_extent(type, &found_lower, &found_extent);
	MPI_Type_size(type, &bytes);
	CHECK(found_lower == lower * 4 && found_extent == extent * 4 && bytes == n * 4);
	for (int i = 0; i < CELLS; i++)
		grid[i] = i - ORIGIN;
	MPI_Sendrecv(grid + ORIGIN, 2, type, next, 0, got, 2 * n, MPI_INT, previous, 0, WORLD, MPI_STATUS_IGNORE);
	for (int i = 0; i < n; i++)
		CHECK(got[i] == cells[i] && got[n + i] == cells[i] + extent);
	MPI_Pack(grid + ORIGIN, 1, type, packed, sizeof packed, &position, WORLD);
	memset(grid, 0, sizeof grid);
	bytes = position;
	position = 0;
	MPI_Unpack(packed, bytes, &position, grid + ORIGIN, 1, type, WORLD);
	for (int i = 0; i < n; i++) {
		CHECK(grid[ORIGIN + cells[i]] == cells[i]);
		grid[ORIGIN + cells[i]] = 0;
	}
	for (int i = 0; i < CELLS; i++)
		CHECK(grid[i] == 0);
	MPI_Type_free(&type);
	CHECK(type == MPI_DATATYPE_NULL);
}

#define INTS(...) (int[]){__VA_ARGS__}
#define EXPECT(lower, extent, ...) expect(t, lower, extent, sizeof INTS(__VA_ARGS__) / sizeof(int), INTS(__VA_ARGS__))

static void constructors(void)
{
	MPI_Datatype t, inner;
	MPI_Type_contiguous(3, spaced_int(), &t);
	EXPECT(0, 6, 0, 2, 4);
	MPI_Type_vector(2, 2, 3, MPI_INT, &t);
	EXPECT(0, 5, 0, 1, 3, 4);
	MPI_Type_create_hvector(3, 1, -8, MPI_INT, &t);
	EXPECT(-4, 5, 0, -2, -4);
	MPI_Type_indexed(3, INTS(2, 0, 1), INTS(4, 30, -1), MPI_INT, &t);
	EXPECT(-1, 7, 4, 5, -1);
	MPI_Type_create_hindexed(2, INTS(1, 2), (MPI_Aint[]){8, 12}, MPI_INT, &t);
	EXPECT(2, 3, 2, 3, 4);
	MPI_Type_create_indexed_block(2, 1, INTS(1, 0), MPI_INT, &t);
	EXPECT(0, 2, 1, 0);
	MPI_Type_create_hindexed_block(2, 2, (MPI_Aint[]){0, 20}, MPI_INT, &t);
	EXPECT(0, 7, 0, 1, 5, 6);
	MPI_Type_create_resized(MPI_INT, 4, -12, &inner);
	MPI_Type_dup(inner, &t);
	EXPECT(1, -3, 0);
	MPI_Type_create_subarray(2, INTS(3, 4), INTS(2, 2), INTS(1, 1), MPI_ORDER_C, MPI_INT, &t);
	EXPECT(0, 12, 5, 6, 9, 10);
	MPI_Type_create_subarray(2, INTS(3, 4), INTS(2, 2), INTS(1, 1), MPI_ORDER_FORTRAN, MPI_INT, &t);
	EXPECT(0, 12, 4, 5, 7, 8);
	MPI_Type_create_darray(4, 3, 2, INTS(3, 7), INTS(MPI_DISTRIBUTE_BLOCK, MPI_DISTRIBUTE_CYCLIC),
		INTS(MPI_DISTRIBUTE_DFLT_DARG, 2), INTS(2, 2), MPI_ORDER_C, MPI_INT, &t);
	EXPECT(0, 21, 16, 17, 20);
}

static void structs(void)
{
	struct record { double mass; char mark; } out[2] = {{1.5, 'a'}, {2.5, 'b'}}, in[2];
	MPI_Datatype record, absolute, members[2];
	MPI_Aint lower, extent, places[2] = {offsetof(struct record, mass), offsetof(struct record, mark)};
	MPI_Status status;
	int count, integers[3], counts[4];
	MPI_Type_create_struct(2, INTS(1, 1), places, (MPI_Datatype[]){MPI_DOUBLE, MPI_CHAR}, &record);
	MPI_Type_commit(&record);
	MPI_Type_get_extent(record, &lower, &extent);
	CHECK(extent == sizeof *out);
	MPI_Type_get_true_extent(record, &lower, &extent);
	CHECK(lower == 0 && extent == 9);

	/* A record and a half, from absolute addresses. */
	MPI_Get_address(&out[1], &places[0]);
	MPI_Get_address(&out[0].mass, &places[1]);
	MPI_Type_create_struct(2, INTS(1, 1), places, (MPI_Datatype[]){record, MPI_DOUBLE}, &absolute);
	MPI_Sendrecv(MPI_BOTTOM, 1, committed(absolute), next, 0, in, 2, record, previous, 0, WORLD, &status);
	CHECK(in[0].mass == 2.5 && in[0].mark == 'b' && in[1].mass == 1.5);
	MPI_Get_count(&status, record, &count);
	CHECK(count == MPI_UNDEFINED);
	MPI_Get_elements(&status, record, &count);
	CHECK(count == 3);

	MPI_Type_free(&record);
	MPI_Type_get_envelope(absolute, &counts[0], &counts[1], &counts[2], &counts[3]);
	CHECK(counts[0] == 3 && counts[1] == 2 && counts[2] == 2 && counts[3] == MPI_COMBINER_STRUCT);
	MPI_Type_get_contents(absolute, 3, 2, 2, integers, places, members);
	CHECK(integers[0] == 2 && MPI_Aint_diff(places[0], places[1]) == sizeof *out && members[1] == MPI_DOUBLE);
	MPI_Type_size(members[0], &count);
	CHECK(count == 9);
	MPI_Type_free(&members[0]);
}

/* MPI_BOTTOM plus a displacement is a small number, which may equal MPI_IN_PLACE. */
static void displacements_from_bottom(void)
{
	char all[2 * size + 2], own[2] = {(char)rank, (char)-rank};
	int counts[size], displs[size];
	MPI_Aint places[2];
	MPI_Datatype absolute, narrow;
	MPI_Get_address(&all[0], &places[0]);
	MPI_Get_address(&all[size + 1], &places[1]);
	MPI_Type_create_hindexed(2, INTS(1, 1), places, MPI_CHAR, &absolute);
	MPI_Type_create_resized(absolute, places[0], 1, &narrow);
	for (int r = 0; r < size; r++) {
		counts[r] = 1;
		displs[r] = r + 1;
	}
	MPI_Allgatherv(own, 2, MPI_CHAR, MPI_BOTTOM, counts, displs, committed(narrow), WORLD);
	for (int r = 0; r < size; r++)
		CHECK(all[r + 1] == (char)r && all[size + r + 2] == (char)-r);
}

static void names_and_large_counts(void)
{
	char name[MPI_MAX_OBJECT_NAME];
	int length;
	MPI_Count bytes;
	MPI_Datatype huge;
	MPI_Type_get_name(MPI_DOUBLE_INT, name, &length);
	CHECK(strcmp(name, "MPI_DOUBLE_INT") == 0);
	MPI_Type_contiguous(1 << 30, MPI_DOUBLE, &huge);
	MPI_Type_size(huge, &length);
	MPI_Type_size_c(huge, &bytes);
	CHECK(length == MPI_UNDEFINED && bytes == 8LL << 30);

	int all[size];
	MPI_Count counts[size];
	MPI_Aint displs[size];
	for (int r = 0; r < size; r++) {
		counts[r] = 1;
		displs[r] = size - 1 - r;
	}
	MPI_Allgatherv_c(&rank, 1, MPI_INT, all, counts, displs, MPI_INT, WORLD);
	CHECK(all[0] == size - 1 && all[size - 1] == 0);
}

int main(void)
{
	start();
	constructors();
	structs();
	displacements_from_bottom();
	names_and_large_counts();
	return finish();
}
