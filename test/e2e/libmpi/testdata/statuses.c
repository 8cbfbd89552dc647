/* A status survives a trip through the forms of all three languages. */
#include "check.h"

int main(void)
{
	MPI_Status sent, back;
	MPI_F08_status first, second;
	MPI_Fint integers[MPI_F_STATUS_SIZE];
	int out[3] = {0}, in[3], count;

	start();
	MPI_Sendrecv(out, 3, MPI_INT, next, 9, in, 3, MPI_INT, previous, 9, WORLD, &sent);
	MPI_Status_c2f08(&sent, &first);
	MPI_Status_f082f(&first, integers);
	CHECK(integers[MPI_F_TAG] == 9);
	MPI_Status_f2f08(integers, &second);
	CHECK(second.MPI_TAG == 9);
	MPI_Status_f082c(&second, &back);
	MPI_Get_count(&back, MPI_INT, &count);
	CHECK(count == 3 && back.MPI_SOURCE == previous);
	CHECK(MPI_F_STATUS_IGNORE && MPI_F08_STATUS_IGNORE);
	return finish();
}
