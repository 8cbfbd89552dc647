! A window from Fortran, where its attributes are values and its memory is a C_PTR.
program windows
  use, intrinsic :: iso_c_binding
  use mpi
  implicit none
  integer :: rank, ranks, win, ierr, length
  integer(MPI_ADDRESS_KIND) :: value
  integer, pointer :: counts(:)
  type(c_ptr) :: base
  logical :: found
  character(MPI_MAX_LIBRARY_VERSION_STRING) :: library

  call MPI_Init(ierr)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, ierr)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks, ierr)
  call MPI_Win_allocate(8_MPI_ADDRESS_KIND, 4, MPI_INFO_NULL, MPI_COMM_WORLD, base, win, ierr)
  call c_f_pointer(base, counts, [2])
  call MPI_Win_get_attr(win, MPI_WIN_SIZE, value, found, ierr)
  if (.not. found .or. value /= 8) error stop 'the size is wrong'
  call MPI_Win_get_attr(win, MPI_WIN_BASE, value, found, ierr)
  if (.not. found .or. value /= transfer(base, value)) error stop 'the base is wrong'

  counts = 0
  call MPI_Win_fence(0, win, ierr)
  call MPI_Accumulate(ranks, 1, MPI_INTEGER, 0, 1_MPI_ADDRESS_KIND, 1, MPI_INTEGER, MPI_SUM, win, ierr)
  call MPI_Win_fence(0, win, ierr)
  if (rank == 0 .and. any(counts /= [0, ranks * ranks])) error stop 'the sum is wrong'
  call MPI_Win_free(win, ierr)
  call MPI_Finalize(ierr)
  call MPI_Get_library_version(library, length, ierr)
  if (rank == 0) print '(i0, 2a)', ranks, ' ranks passed on ', library(1:5)
end program
