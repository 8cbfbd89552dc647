/* Each predefined operator on each C datatype that has it, against a loop over the ranks, and the program's own operators. */
#include <complex.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

#include "check.h"

/* Small, so that no product overflows. */
static int operand(int from, int i)
{
	return (from * 5 + i * 3) % 4 - (i == 2);
}

#define TRY(T, type, op, unit, result) \
	do { \
		T own[5], got[5]; \
		for (int i = 0; i < 5; i++) \
			own[i] = (T)(operand(rank, i) + unit); \
		MPI_Allreduce(own, got, 5, type, op, WORLD); \
		for (int i = 0; i < 5; i++) { \
			T x = (T)(operand(0, i) + unit); \
			for (int r = 1; r < size; r++) { \
				T y = (T)(operand(r, i) + unit); \
				x = (T)(result); \
			} \
			CHECK(got[i] == x); \
		} \
	} while (0)

#define ARITHMETIC(T, type, unit) TRY(T, type, MPI_SUM, unit, x + y); TRY(T, type, MPI_PROD, unit, x * y)
#define REAL(T, type) ARITHMETIC(T, type, 0); TRY(T, type, MPI_MIN, 0, x < y ? x : y); TRY(T, type, MPI_MAX, 0, x > y ? x : y)
#define LOGICAL(T, type) TRY(T, type, MPI_LAND, 0, x && y); TRY(T, type, MPI_LOR, 0, x || y); TRY(T, type, MPI_LXOR, 0, !x != !y)
#define BITWISE(T, type) TRY(T, type, MPI_BAND, 0, x & y); TRY(T, type, MPI_BOR, 0, x | y); TRY(T, type, MPI_BXOR, 0, x ^ y)
#define INTEGER(T, type) REAL(T, type); LOGICAL(T, type); BITWISE(T, type)

/* Ranks tie, and the lowest index wins. */
#define PAIR(V, X, type) \
	do { \
		struct { V value; X index; } own[2] = {{rank % 2, size - rank}, {-(rank % 2), rank}}, got[2]; \
		MPI_Allreduce(own, got, 2, type, MPI_MINLOC, WORLD); \
		CHECK(got[0].value == 0 && got[0].index == 2 - size % 2 && got[1].value == -(size > 1) && got[1].index == (size > 1)); \
		MPI_Allreduce(own, got, 2, type, MPI_MAXLOC, WORLD); \
		CHECK(got[0].value == (size > 1) && got[1].value == 0 && got[1].index == 0); \
	} while (0)

static void predefined(void)
{
	INTEGER(signed char, MPI_SIGNED_CHAR);
	INTEGER(unsigned char, MPI_UNSIGNED_CHAR);
	INTEGER(short, MPI_SHORT);
	INTEGER(unsigned short, MPI_UNSIGNED_SHORT);
	INTEGER(int, MPI_INT);
	INTEGER(unsigned, MPI_UNSIGNED);
	INTEGER(long, MPI_LONG);
	INTEGER(unsigned long, MPI_UNSIGNED_LONG);
	INTEGER(long long, MPI_LONG_LONG);
	INTEGER(unsigned long long, MPI_UNSIGNED_LONG_LONG);
	INTEGER(int8_t, MPI_INT8_T);
	INTEGER(int16_t, MPI_INT16_T);
	INTEGER(int32_t, MPI_INT32_T);
	INTEGER(int64_t, MPI_INT64_T);
	INTEGER(uint8_t, MPI_UINT8_T);
	INTEGER(uint16_t, MPI_UINT16_T);
	INTEGER(uint32_t, MPI_UINT32_T);
	INTEGER(uint64_t, MPI_UINT64_T);
	REAL(MPI_Aint, MPI_AINT);
	REAL(MPI_Count, MPI_COUNT);
	REAL(MPI_Offset, MPI_OFFSET);
	REAL(float, MPI_FLOAT);
	REAL(double, MPI_DOUBLE);
	REAL(long double, MPI_LONG_DOUBLE);
	ARITHMETIC(float complex, MPI_C_FLOAT_COMPLEX, I);
	ARITHMETIC(double complex, MPI_C_DOUBLE_COMPLEX, I);
	ARITHMETIC(long double complex, MPI_C_LONG_DOUBLE_COMPLEX, I);
	LOGICAL(bool, MPI_C_BOOL);
	BITWISE(unsigned char, MPI_BYTE);
	PAIR(float, int, MPI_FLOAT_INT);
	PAIR(double, int, MPI_DOUBLE_INT);
	PAIR(long double, int, MPI_LONG_DOUBLE_INT);
	PAIR(short, int, MPI_SHORT_INT);
	PAIR(int, int, MPI_2INT);
	PAIR(long, int, MPI_LONG_INT);
	PAIR(float, float, MPI_2REAL);
	PAIR(double, double, MPI_2DOUBLE_PRECISION);
}

static pthread_t main_thread;

/* Joins ranges of ranks, which must be adjacent and in order. */
static void join(void *a, void *b, int *length, MPI_Datatype *type)
{
	int(*left)[2] = a, (*right)[2] = b, bytes;
	CHECK(pthread_equal(pthread_self(), main_thread));
	MPI_Type_size(*type, &bytes);
	CHECK(bytes == sizeof *left);
	for (int i = 0; i < *length; i++) {
		CHECK(left[i][1] == right[i][0]);
		right[i][0] = left[i][0];
	}
}

static void own_operator(void)
{
	int own[2] = {rank, rank + 1}, got[2], later[2] = {rank + 1, 99}, commutes;
	MPI_Op op;
	MPI_Datatype range;
	MPI_Request request;
	main_thread = pthread_self();
	MPI_Op_create(join, 0, &op);
	MPI_Op_commutative(op, &commutes);
	CHECK(!commutes);
	MPI_Type_contiguous(2, MPI_INT, &range);
	MPI_Type_commit(&range);
	MPI_Reduce_local(own, later, 1, range, op);
	CHECK(later[0] == rank && later[1] == 99);
	MPI_Scan(own, got, 1, range, op, WORLD);
	CHECK(got[0] == 0 && got[1] == rank + 1);
	MPI_Iallreduce(own, got, 1, range, op, WORLD, &request);
	MPI_Op_free(&op);
	MPI_Type_free(&range);
	MPI_Wait(&request, MPI_STATUS_IGNORE);
	CHECK(got[0] == 0 && got[1] == size);
}

/* Rank 0 needs the last rank's lock, or polls for its flag, and gets either only after the reduction has ended there. */
static void own_operator_beside_a_window(int polls)
{
	int own[2] = {rank, rank + 1}, got[2], last = size - 1;
	volatile int *flag;
	MPI_Op op;
	MPI_Request request;
	MPI_Win win;
	MPI_Comm fresh; /* in whose first reductions only rank 0 of a node runs the operator */
	MPI_Comm_dup(WORLD, &fresh);
	MPI_Op_create(join, 0, &op);
	MPI_Win_allocate(sizeof *flag, 1, MPI_INFO_NULL, WORLD, &flag, &win);
	*flag = 0;
	if (rank == last)
		MPI_Win_lock(MPI_LOCK_EXCLUSIVE, last, 0, win);
	MPI_Barrier(WORLD);
	MPI_Iallreduce(own, got, 1, MPI_2INT, op, fresh, &request);
	if (rank == 0) {
		MPI_Win_lock(MPI_LOCK_SHARED, polls ? 0 : last, 0, win);
		while (polls && !*flag)
			MPI_Win_sync(win);
		MPI_Win_unlock(polls ? 0 : last, win);
	}
	MPI_Wait(&request, MPI_STATUS_IGNORE);
	if (rank == last) {
		MPI_Win_unlock(last, win);
		MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, win);
		MPI_Accumulate(&(int){1}, 1, MPI_INT, 0, 0, 1, MPI_INT, MPI_REPLACE, win);
		MPI_Win_unlock(0, win);
	}
	CHECK(got[0] == 0 && got[1] == size);
	MPI_Win_free(&win);
	MPI_Comm_free(&fresh);
	MPI_Op_free(&op);
}

/* The same, where rank 0 polls the last rank's part with requests, which on one node are complete from the start. */
static void own_operator_beside_window_requests(void)
{
	int own[2] = {rank, rank + 1}, got[2], last = size - 1, seen = 0, *flag;
	MPI_Op op;
	MPI_Request reduction, fetch;
	MPI_Win win;
	MPI_Comm fresh;
	MPI_Comm_dup(WORLD, &fresh);
	MPI_Op_create(join, 0, &op);
	MPI_Win_allocate(sizeof *flag, 1, MPI_INFO_NULL, WORLD, &flag, &win);
	*flag = 0;
	MPI_Barrier(WORLD);
	MPI_Win_lock(MPI_LOCK_SHARED, last, 0, win);
	MPI_Iallreduce(own, got, 1, MPI_2INT, op, fresh, &reduction);
	while (rank == 0 && !seen) {
		MPI_Rget_accumulate(NULL, 0, MPI_INT, &seen, 1, MPI_INT, last, 0, 1, MPI_INT, MPI_NO_OP, win, &fetch);
		MPI_Wait(&fetch, MPI_STATUS_IGNORE);
	}
	MPI_Wait(&reduction, MPI_STATUS_IGNORE);
	if (rank == last)
		MPI_Accumulate(&(int){1}, 1, MPI_INT, last, 0, 1, MPI_INT, MPI_REPLACE, win);
	MPI_Win_unlock(last, win);
	CHECK(got[0] == 0 && got[1] == size);
	MPI_Win_free(&win);
	MPI_Comm_free(&fresh);
	MPI_Op_free(&op);
}

static void add_bytes(void *in, void *inout, int *length, MPI_Datatype *type)
{
	CHECK(*type == MPI_BYTE && *length <= 1 << 24);
	for (int i = 0; i < *length; i++)
		((char *)inout)[i] += ((char *)in)[i];
}

/* The function's length is an int whatever the call's count is, so long operands come in parts. */
static void long_operands(void)
{
	enum { LENGTH = (1 << 24) + 3 };
	static char in[LENGTH], inout[LENGTH];
	MPI_Op op;
	in[0] = 1;
	in[LENGTH - 1] = 2;
	inout[LENGTH - 1] = 3;
	MPI_Op_create(add_bytes, 1, &op);
	MPI_Reduce_local_c(in, inout, LENGTH, MPI_BYTE, op);
	CHECK(inout[0] == 1 && inout[LENGTH - 3] == 0 && inout[LENGTH - 1] == 5);
	MPI_Op_free(&op);
}

int main(void)
{
	start();
	predefined();
	own_operator();
	for (int polls = 0; polls < 2 && size > 1; polls++)
		own_operator_beside_a_window(polls);
	if (size > 1)
		own_operator_beside_window_requests();
	if (rank == 0)
		long_operands();
	return finish();
}
