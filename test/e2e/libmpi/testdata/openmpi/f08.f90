! The module mpi_f08, which Open MPI's own library provides.
program f08
  use mpi_f08
  implicit none
  type(MPI_Comm) :: comm
  type(MPI_Request) :: requests(2)
  type(MPI_Status) :: statuses(2)
  character(MPI_MAX_LIBRARY_VERSION_STRING) :: library
  character(MPI_MAX_OBJECT_NAME) :: name
  integer :: rank, ranks, left, n
  logical :: flag

  call MPI_Init()
  call MPI_Initialized(flag)
  if (.not. flag) error stop 'MPI_Initialized'
  call MPI_Comm_dup(MPI_COMM_WORLD, comm)
  call MPI_Comm_rank(comm, rank)
  call MPI_Comm_size(comm, ranks)
  call MPI_Comm_set_name(comm, 'a copy')
  call MPI_Comm_get_name(comm, name, n)
  if (name /= 'a copy' .or. n /= 6) error stop 'a name'

  call MPI_Irecv(left, 1, MPI_INTEGER, MPI_ANY_SOURCE, MPI_ANY_TAG, comm, requests(1))
  call MPI_Isend(rank, 1, MPI_INTEGER, modulo(rank + 1, ranks), 7, comm, requests(2))
  call MPI_Waitall(2, requests, statuses)
  if (left /= modulo(rank - 1, ranks) .or. statuses(1)%MPI_SOURCE /= left) error stop 'a message'
  if (requests(1) /= MPI_REQUEST_NULL) error stop 'a request'
  call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE)

  n = 1
  call MPI_Allreduce(MPI_IN_PLACE, n, 1, MPI_INTEGER, MPI_SUM, comm)
  if (n /= ranks) error stop 'a sum'
  call MPI_Comm_free(comm)
  if (comm /= MPI_COMM_NULL) error stop 'a freed communicator'

  call MPI_Get_library_version(library, n)
  call MPI_Finalize()
  if (rank == 0) print '(i0, 2a)', ranks, ' ranks passed on ', library(1:5)
end program
