! What Open MPI's mpif.h keeps of MPI 1, and callbacks that get predefined handles.
module seen
  integer :: comm_seen = -1, type_seen = -1
contains
  subroutine handler(comm, code)
    integer :: comm, code
    comm_seen = comm
  end subroutine

  subroutine add(a, b, n, datatype)
    integer :: n, a(n), b(n), datatype
    type_seen = datatype
    b = a + b
  end subroutine

  subroutine forget(comm, key, value, state, e)
    integer :: comm, key, value, state, e
    comm_seen = comm
    e = 0
  end subroutine
end module

program old
  use seen
  implicit none
  include 'mpif.h'
  character(MPI_MAX_LIBRARY_VERSION_STRING) :: library
  integer :: rank, ranks, e, n, t, op, key, errhandler, values(4), at(2), lower, upper
  real(8) :: reals(2, 2)

  call MPI_Init(e)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, e)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks, e)
  call MPI_Sizeof(reals, n, e)
  if (n /= 8) error stop 'MPI_Sizeof'

  call MPI_Address(values(1), at(1), e)
  call MPI_Address(values(4), at(2), e)
  call MPI_Type_struct(2, [1, 1], [4, at(2) - at(1)], [MPI_INTEGER, MPI_INTEGER], t, e)
  call MPI_Type_commit(t, e)
  values = [1, 2, 3, 4] * (rank + 1)
  call MPI_Bcast(values, 1, t, 0, MPI_COMM_WORLD, e)
  if (any(values /= [rank + 1, 2, 3 * (rank + 1), 4])) error stop 'MPI_Type_struct'
  call MPI_Type_hindexed(2, [1, 2], [-8, 16], MPI_REAL8, t, e)
  call MPI_Type_lb(t, lower, e)
  call MPI_Type_ub(t, upper, e)
  if (lower /= -8 .or. upper /= 32) error stop 'MPI_Type_hindexed'
  call MPI_Type_hvector(2, 1, 20, MPI_INTEGER, t, e)
  call MPI_Type_extent(t, n, e)
  if (n /= 24) error stop 'MPI_Type_hvector'

  call MPI_Errhandler_create(handler, errhandler, e)
  call MPI_Errhandler_set(MPI_COMM_WORLD, errhandler, e)
  call MPI_Errhandler_get(MPI_COMM_SELF, errhandler, e)
  if (errhandler /= MPI_ERRORS_ARE_FATAL) error stop 'MPI_Errhandler_get'
  call MPI_Send(rank, 1, MPI_INTEGER, ranks, 0, MPI_COMM_WORLD, e)
  if (comm_seen /= MPI_COMM_WORLD) error stop 'the communicator of a handler'

  call MPI_Keyval_create(MPI_NULL_COPY_FN, forget, key, 0, e)
  call MPI_Attr_put(MPI_COMM_SELF, key, 5, e)
  call MPI_Attr_delete(MPI_COMM_SELF, key, e)
  if (comm_seen /= MPI_COMM_SELF) error stop 'the communicator of an attribute'

  call MPI_Op_create(add, .true., op, e)
  call MPI_Reduce_local(rank, n, 1, MPI_INTEGER, op, e)
  if (type_seen /= MPI_INTEGER) error stop 'the datatype of an operator'

  call MPI_Get_library_version(library, n, e)
  call MPI_Finalize(e)
  if (rank == 0) print '(i0, 2a)', ranks, ' ranks passed on ', library(1:5)
end program
