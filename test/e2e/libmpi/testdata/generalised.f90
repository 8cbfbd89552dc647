! A generalised request whose callbacks are Fortran's, and share the program's own variable.
module task
  use mpi
  implicit none
  integer :: calls = 0
contains
  subroutine query(state, status, ierror)
    integer(MPI_ADDRESS_KIND) :: state
    integer :: status(MPI_STATUS_SIZE), ierror
    status(MPI_TAG) = int(state)
    ierror = MPI_SUCCESS
  end subroutine

  subroutine release(state, ierror)
    integer(MPI_ADDRESS_KIND) :: state
    integer :: ierror
    if (state == 8) calls = calls + 1
    state = 9
    ierror = MPI_ERR_IO
  end subroutine

  subroutine cancel(state, complete, ierror)
    integer(MPI_ADDRESS_KIND) :: state
    logical :: complete
    integer :: ierror
    if (state == 7 .and. complete) calls = calls + 10
    state = 8
    ierror = MPI_SUCCESS
  end subroutine
end module

program generalised
  use task
  implicit none
  integer :: request, status(MPI_STATUS_SIZE), ierror
  integer(MPI_ADDRESS_KIND) :: state
  call MPI_Init(ierror)
  call MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN, ierror)
  state = 6
  call MPI_Grequest_start(query, release, cancel, state, request, ierror)
  state = 7
  call MPI_Grequest_complete(request, ierror)
  call MPI_Cancel(request, ierror)
  call MPI_Wait(request, status, ierror)
  if (ierror /= MPI_ERR_IO .or. status(MPI_TAG) /= 8 .or. calls /= 11 .or. state /= 9) error stop
  call MPI_Finalize(ierror)
  print '(a)', '1 ranks passed on gompi'
end program
