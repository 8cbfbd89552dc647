! Array sections with gaps, in one-sided calls and in a file of the directory that is its argument.
program sections
  use mpi_f08
  implicit none
  integer, asynchronous :: mine(4, 5), got(4, 5), theirs(4, 5), exposed(10)
  integer :: want(4, 5), rank, ranks, next, previous, i, n, e
  integer(MPI_ADDRESS_KIND), parameter :: first = 0, sixth = 5
  integer(MPI_OFFSET_KIND) :: offset
  character(1000) :: directory
  character(MPI_MAX_LIBRARY_VERSION_STRING) :: library
  type(MPI_Win) :: win
  type(MPI_File) :: file
  type(MPI_Request) :: request
  type(MPI_Status) :: status

  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks)
  next = modulo(rank + 1, ranks)
  previous = modulo(rank - 1, ranks)
  mine = reshape([(100 * rank + i, i = 1, 20)], [4, 5])
  theirs = mine + 100 * (previous - rank)
  call in_a_window()
  call in_a_file()
  call MPI_Get_library_version(library, n)
  call MPI_Finalize()
  if (rank == 0) print '(i0, 2a)', ranks, ' ranks passed on ', library(1:5)
contains
  subroutine check(condition, what)
    logical :: condition
    character(*) :: what
    if (.not. condition) error stop what
  end subroutine

  subroutine in_a_window()
    exposed = 1
    got = 0
    want = 0
    call MPI_Win_create(exposed, 40_MPI_ADDRESS_KIND, 4, MPI_INFO_NULL, MPI_COMM_WORLD, win)
    call MPI_Win_fence(0, win)
    call MPI_Put(mine(2, 5:1:-1), 5, MPI_INTEGER, next, first, 5, MPI_INTEGER, win)
    call MPI_Get_accumulate(mine(3, :), 5, MPI_INTEGER, got(1, :), 5, MPI_INTEGER, next, sixth, 5, MPI_INTEGER, MPI_SUM, win)
    call MPI_Win_fence(0, win)
    call check(all(exposed == [theirs(2, 5:1:-1), theirs(3, :) + 1]), 'sections that go to a window')
    call MPI_Win_lock_all(0, win)
    call MPI_Rget(got(2:4:2, 2:3), 4, MPI_INTEGER, next, first, 4, MPI_INTEGER, win, request)
    call MPI_Wait(request, status)
    want(1, :) = 1
    want(2:4:2, 2:3) = reshape(mine(2, 5:2:-1), [2, 2])
    call check(all(got == want), 'sections that come from a window')
    call MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN)
    call MPI_Put(mine(1:2, :), 3, MPI_INTEGER, next, first, 3, MPI_INTEGER, win, e)
    call check(e == MPI_ERR_BUFFER, 'a part of a step, in a window')
    call MPI_Win_unlock_all(win)
    call MPI_Win_free(win)
  end subroutine

  subroutine in_a_file()
    got = 0
    want = 0
    call get_command_argument(1, directory)
    call MPI_File_open(MPI_COMM_WORLD, trim(directory) // '/data', MPI_MODE_CREATE + MPI_MODE_RDWR + MPI_MODE_DELETE_ON_CLOSE, &
                       MPI_INFO_NULL, file)
    call MPI_File_set_view(file, 0_MPI_OFFSET_KIND, MPI_INTEGER, MPI_INTEGER, 'external32', MPI_INFO_NULL)
    offset = 10 * rank
    call MPI_File_iwrite_at_all(file, offset, mine(1:3:2, :), 10, MPI_INTEGER, request)
    call MPI_Wait(request, status)
    call MPI_File_sync(file)
    offset = 10 * previous
    call MPI_File_iread_at(file, offset, got(1:2, 5:1:-1), 10, MPI_INTEGER, request)
    call MPI_Wait(request, status)
    call MPI_Get_count(status, MPI_INTEGER, n)
    call MPI_File_read_at_all_begin(file, offset, got(4, :), 3, MPI_INTEGER)
    call MPI_File_read_at_all_end(file, got(4, :), status)
    want(1:2, 5:1:-1) = theirs(1:3:2, :)
    want(4, 1:3) = [theirs(1, 1), theirs(3, 1), theirs(1, 2)]
    call check(all(got == want) .and. n == 10, 'sections in a file')
    call MPI_File_read_all_begin(file, got(1:2, :), merge(3, 4, rank == 0), MPI_INTEGER, e)
    call check(e == merge(MPI_ERR_BUFFER, MPI_ERR_IO, rank == 0), 'a part of a step on one rank, in a file')
    call MPI_File_close(file, e)
    call check(e == MPI_SUCCESS, 'closing')
  end subroutine
end program
