// The C++ classes of MPI 2, which Open MPI's own library provides.
#include <cstdio>
#include <mpi.h>

int main()
{
	MPI::Init();
	MPI::Intracomm comm = MPI::COMM_WORLD.Dup();
	int rank = comm.Get_rank(), size = comm.Get_size();
	MPI::Datatype pair = MPI::INT.Create_contiguous(2);
	pair.Commit();
	int mine[2] = {rank, 1}, theirs[2], total;
	MPI::Status status;
	comm.Sendrecv(mine, 1, pair, (rank + 1) % size, 7, theirs, 1, pair, MPI::ANY_SOURCE, MPI::ANY_TAG, status);
	comm.Allreduce(&theirs[1], &total, 1, MPI::INT, MPI::SUM);
	if (status.Get_source() != theirs[0] || status.Get_tag() != 7 || status.Get_count(MPI::INT) != 2 || total != size)
		comm.Abort(1);
	pair.Free();
	comm.Free();

	char version[MPI_MAX_LIBRARY_VERSION_STRING];
	MPI_Get_library_version(version, &total);
	if (rank == 0)
		std::printf("%d ranks passed on %.5s\n", size, version);
	MPI::Finalize();
}
