! The classic hang: a rank that lacks the file in its argument takes another branch.
! Build it with MPIF_H, USE_MPI or MPI_F08 defined.
program branch
#if defined(MPI_F08)
  use mpi_f08
#elif defined(USE_MPI)
  use mpi
#endif
  implicit none
#if defined(MPIF_H)
  include 'mpif.h'
#endif
  character(len=256) :: path
  logical :: found
  integer :: sent(256) = 0, received(256), error

  call MPI_Init(error)
  call get_command_argument(1, path)
  inquire(file=trim(path), exist=found)
  if (found) then
    call mpi_transpose()
  else
    call MPI_Recv(received, 1, MPI_INTEGER, 0, 7, MPI_COMM_WORLD, MPI_STATUS_IGNORE, error) ! line: recv
  end if
  call MPI_Finalize(error)
contains
  ! Its name must not pass for a call of MPI's.
  subroutine mpi_transpose()
    call MPI_Alltoall(sent, 1, MPI_INTEGER, received, 1, MPI_INTEGER, MPI_COMM_WORLD, error) ! line: alltoall
    print *, received(1)
  end subroutine
end program
