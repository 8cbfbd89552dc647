! The compiler must not conclude from the module that only MPI_Irecv can change its buffer.
program optimized
  use mpi
  implicit none
  integer :: request, e
  call MPI_Init(e)
  call receive()
  call MPI_Finalize(e)
contains
  subroutine receive()
    integer :: got, before
    got = 0
    call MPI_Irecv(got, 1, MPI_INTEGER, 0, 0, MPI_COMM_SELF, request, e)
    before = got
    call MPI_Send(7, 1, MPI_INTEGER, 0, 0, MPI_COMM_SELF, e)
    call MPI_Wait(request, MPI_STATUS_IGNORE, e)
    print '(i0)', got - before
  end subroutine
end program
