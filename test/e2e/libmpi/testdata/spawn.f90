! Spawns copies of itself with Fortran's arrays of arguments. Each child returns its own, joined by slashes.
program spawn
  use mpi
  implicit none
  integer :: parent, inter, ierror, codes(2), length, i
  character(len=300) :: commands(2), word
  character(len=12) :: args(2, 3)
  character(len=40) :: joined
  character(len=MPI_MAX_LIBRARY_VERSION_STRING) :: library
  character(len=MPI_MAX_PORT_NAME) :: port, found

  call MPI_Init(ierror)
  call MPI_Comm_get_parent(parent, ierror)
  if (parent /= MPI_COMM_NULL) then
    joined = ''
    do i = 1, command_argument_count()
      call get_command_argument(i, word, length)
      joined = trim(joined) // word(1:length) // '/'
    end do
    call MPI_Send(joined, 40, MPI_CHARACTER, 0, 0, parent, ierror)
    call MPI_Comm_disconnect(parent, ierror)
    call MPI_Finalize(ierror)
    stop
  end if

  call get_command_argument(0, commands(1))
  commands(2) = commands(1)
  args(1, :) = [character(len=12) :: ' a b', 'c', '']
  args(2, :) = [character(len=12) :: 'd', '', 'unused']
  call MPI_Comm_spawn(commands(1), args(1, :), 1, MPI_INFO_NULL, 0, MPI_COMM_WORLD, inter, codes, ierror)
  call expect(['a b/c/'])
  call MPI_Comm_spawn(commands(1), MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, MPI_COMM_WORLD, inter, MPI_ERRCODES_IGNORE, ierror)
  call expect([' '])
  call MPI_Comm_spawn_multiple(2, commands, args, [1, 1], [MPI_INFO_NULL, MPI_INFO_NULL], 0, MPI_COMM_WORLD, inter, codes, ierror)
  call expect(['a b/c/', 'd/    '])
  call MPI_Comm_spawn_multiple(2, commands, MPI_ARGVS_NULL, [1, 1], [MPI_INFO_NULL, MPI_INFO_NULL], 0, MPI_COMM_WORLD, inter, &
    MPI_ERRCODES_IGNORE, ierror)
  call expect([' ', ' '])

  call MPI_Open_port(MPI_INFO_NULL, port, ierror)
  call MPI_Publish_name('service  ', MPI_INFO_NULL, port, ierror)
  call MPI_Lookup_name('service', MPI_INFO_NULL, found, ierror)
  if (found /= port) error stop 'another port was found'
  call MPI_Close_port(found, ierror)
  call MPI_Get_library_version(library, length, ierror)
  call MPI_Finalize(ierror)
  print '(2a)', '1 ranks passed on ', library(1:5)

contains

  subroutine expect(wanted)
    character(len=*), intent(in) :: wanted(:)
    integer :: child
    do child = 1, size(wanted)
      call MPI_Recv(joined, 40, MPI_CHARACTER, child - 1, 0, inter, MPI_STATUS_IGNORE, ierror)
      if (joined /= wanted(child)) error stop 'a child got ' // joined
    end do
    call MPI_Comm_disconnect(inter, ierror)
  end subroutine
end program
