! What MPI 3 removed, with addresses that are default integers, and an all-to-all that gives 0 for unused lists.
program removed
  use mpi
  implicit none
  integer :: e, t, at(2), extent, values(4), got(2)
  call MPI_Init(e)
  values = [1, 2, 3, 4]
  call MPI_Address(values(1), at(1), e)
  call MPI_Address(values(4), at(2), e)
  call MPI_Type_struct(3, [1, 1, 1], [4, at(2) - at(1), 40], [MPI_INTEGER, MPI_INTEGER, MPI_UB], t, e)
  call MPI_Type_commit(t, e)
  call MPI_Sendrecv(values, 1, t, 0, 0, got, 2, MPI_INTEGER, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE, e)
  call MPI_Type_extent(t, extent, e)
  if (any(got /= [2, 4]) .or. extent /= 36) error stop 'MPI_Type_struct'
  call MPI_Type_contiguous(2**30, MPI_INTEGER, t, e)
  call MPI_Type_extent(t, extent, e)
  if (extent /= MPI_UNDEFINED) error stop 'an extent that does not fit'
  call MPI_Alltoallv(MPI_IN_PLACE, 0, 0, MPI_DATATYPE_NULL, got, [2], [0], MPI_INTEGER, MPI_COMM_SELF, e)
  call MPI_Finalize(e)
  print '(a)', '1 ranks passed on gompi'
end program
