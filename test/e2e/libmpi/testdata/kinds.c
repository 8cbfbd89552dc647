/* Datatypes with large counts, those of Fortran's kinds, and numbers of 16 bits. */
#include <stdint.h>

#include "check.h"

#define LIST(T, ...) (T[]){__VA_ARGS__}, sizeof((T[]){__VA_ARGS__})

static void has_contents(MPI_Datatype type, const int *integers, size_t integer_bytes, const MPI_Count *counts, size_t count_bytes)
{
	MPI_Count n_integers, n_addresses, n_counts, n_types, got_counts[8];
	int got_integers[8], combiner;
	MPI_Datatype old;
	MPI_Type_get_envelope_c(type, &n_integers, &n_addresses, &n_counts, &n_types, &combiner);
	CHECK(n_integers * sizeof(int) == integer_bytes && n_addresses == 0 && n_counts * sizeof(MPI_Count) == count_bytes);
	MPI_Type_get_contents_c(type, 8, 0, 8, 1, got_integers, NULL, got_counts, &old);
	CHECK(!memcmp(got_integers, integers, integer_bytes) && !memcmp(got_counts, counts, count_bytes) && old == MPI_INT);
	FAILS(MPI_Type_get_envelope(type, got_integers, got_integers, got_integers, &combiner), MPI_ERR_TYPE);
	MPI_Type_free(&type);
}

static void large_counts(void)
{
	const MPI_Count big = (MPI_Count)1 << 33;
	MPI_Count bytes;
	MPI_Datatype type;
	MPI_Type_vector_c(big, 2, 3, MPI_INT, &type);
	MPI_Type_size_c(type, &bytes);
	CHECK(bytes == 8 * big);
	has_contents(type, &rank, 0, LIST(MPI_Count, big, 2, 3));
	MPI_Type_create_struct_c(1, &big, (MPI_Count[]){8}, (MPI_Datatype[]){MPI_INT}, &type);
	has_contents(type, &rank, 0, LIST(MPI_Count, 1, big, 8));
	MPI_Type_create_subarray_c(1, &big, (MPI_Count[]){2}, (MPI_Count[]){5}, MPI_ORDER_C, MPI_INT, &type);
	has_contents(type, LIST(int, 1, MPI_ORDER_C), LIST(MPI_Count, big, 2, 5));
	MPI_Type_create_darray_c(2, 1, 1, &big, (int[]){MPI_DISTRIBUTE_CYCLIC}, (int[]){4}, (int[]){2}, MPI_ORDER_C, MPI_INT, &type);
	has_contents(type, LIST(int, 2, 1, 1, MPI_DISTRIBUTE_CYCLIC, 4, 2, MPI_ORDER_C), LIST(MPI_Count, big));
	FAILS(MPI_Type_contiguous_c(big << 29, MPI_INT, &type), MPI_ERR_COUNT);
}

static void fortran_kinds(void)
{
	int arguments[2], bytes;
	double sum = 1;
	MPI_Datatype type, again;
	MPI_Type_create_f90_real(7, MPI_UNDEFINED, &type);
	MPI_Type_create_f90_real(7, MPI_UNDEFINED, &again);
	MPI_Type_get_contents(type, 2, 0, 0, arguments, NULL, NULL);
	MPI_Allreduce(MPI_IN_PLACE, &sum, 1, type, MPI_SUM, WORLD);
	CHECK(again == type && arguments[0] == 7 && arguments[1] == MPI_UNDEFINED && sum == size);
	FAILS(MPI_Type_free(&type), MPI_ERR_TYPE);
	MPI_Type_create_f90_complex(6, 37, &type);
	MPI_Type_size(type, &bytes);
	CHECK(bytes == 8);
	MPI_Type_create_f90_integer(3, &type);
	MPI_Type_size(type, &bytes);
	CHECK(bytes == 2);
	FAILS(MPI_Type_create_f90_integer(39, &type), MPI_ERR_ARG);

	MPI_Type_get_value_index(MPI_DOUBLE, MPI_INT, &type);
	MPI_Type_get_value_index(MPI_DOUBLE, MPI_FLOAT, &again);
	CHECK(type == MPI_DOUBLE_INT && again == MPI_DATATYPE_NULL);
}

static void halves(void)
{
	enum { ONE = 0x3c00, TWO = 0x4000, THREE = 0x4200, FIVE = 0x4500, MINUS = 0x8000 };
	uint16_t in[] = {ONE, TWO}, inout[] = {TWO, ONE};
	MPI_Reduce_local(in, inout, 1, MPI_COMPLEX4, MPI_PROD);
	CHECK(inout[0] == 0 && inout[1] == FIVE);
	inout[0] = TWO;
	inout[1] = MINUS | FIVE;
	MPI_Reduce_local(in, inout, 2, MPI_REAL2, MPI_SUM);
	CHECK(inout[0] == THREE && inout[1] == (MINUS | THREE));
	MPI_Allreduce(rank == 0 ? in : inout, in + 1, 1, MPI_REAL2, MPI_MIN, WORLD);
	CHECK(in[1] == ONE);
}

int main(void)
{
	start();
	MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
	large_counts();
	fortran_kinds();
	halves();
	return finish();
}
