! Writes and reads a file in the directory that is its argument, through conversion functions of its own.
program files
  implicit none
  include 'mpif.h'
  external negate, extent_of
  integer :: rank, ranks, file, value, count, ierror, status(MPI_STATUS_SIZE), length
  integer(MPI_OFFSET_KIND) :: offset
  integer(MPI_ADDRESS_KIND) :: state = 4
  character(1000) :: directory
  character(MPI_MAX_DATAREP_STRING) :: datarep
  character(MPI_MAX_LIBRARY_VERSION_STRING) :: library
  integer :: etype, filetype

  call MPI_Init(ierror)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, ierror)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks, ierror)
  call get_command_argument(1, directory)
  call MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL, ierror)
  call MPI_Register_datarep('negated', MPI_CONVERSION_FN_NULL, negate, extent_of, state, ierror)
  call MPI_File_open(MPI_COMM_WORLD, trim(directory) // '/data', MPI_MODE_CREATE + MPI_MODE_RDWR + MPI_MODE_DELETE_ON_CLOSE, &
                     MPI_INFO_NULL, file, ierror)
  offset = 16
  call MPI_File_set_view(file, offset, MPI_INTEGER, MPI_INTEGER, 'negated', MPI_INFO_NULL, ierror)
  call MPI_File_write_ordered(file, rank + 1, 1, MPI_INTEGER, MPI_STATUS_IGNORE, ierror)
  offset = rank
  call MPI_File_read_at_all(file, offset, value, 1, MPI_INTEGER, status, ierror)
  call MPI_Get_count(status, MPI_INTEGER, count, ierror)
  if (value /= -rank - 1 .or. count /= 1) error stop 'wrong value'
  call MPI_File_get_view(file, offset, etype, filetype, datarep, ierror)
  if (offset /= 16 .or. etype /= MPI_INTEGER .or. datarep /= 'negated') error stop 'wrong view'
  call MPI_File_close(file, ierror)
  if (file /= MPI_FILE_NULL) error stop 'not closed'
  call MPI_Get_library_version(library, length, ierror)
  call MPI_Finalize(ierror)
  if (rank == 0) print '(i0, 2a)', ranks, ' ranks passed on ', library(1:5)
end program

subroutine negate(user, datatype, count, stored, position, state, ierror)
  implicit none
  include 'mpif.h'
  integer :: user(*), datatype, count, stored(*), ierror
  integer(MPI_OFFSET_KIND) :: position
  integer(MPI_ADDRESS_KIND) :: state
  stored(1:count) = -user(position + 1:position + count)
  ierror = merge(MPI_SUCCESS, MPI_ERR_TYPE, datatype == MPI_INTEGER .and. state == 4)
end subroutine

subroutine extent_of(datatype, extent, state, ierror)
  implicit none
  include 'mpif.h'
  integer :: datatype, ierror
  integer(MPI_ADDRESS_KIND) :: extent, state
  extent = state
  ierror = merge(MPI_SUCCESS, MPI_ERR_TYPE, datatype == MPI_INTEGER)
end subroutine
