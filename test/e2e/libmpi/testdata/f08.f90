! What mpi_f08 adds: typed handles and statuses, an optional ierror, large counts and array sections.
module callbacks
  use, intrinsic :: iso_c_binding
  use mpi_f08
  implicit none
  integer(MPI_ADDRESS_KIND) :: deleted = 0
  integer :: handled = 0
contains
  subroutine check(condition, what)
    logical :: condition
    character(*) :: what
    if (.not. condition) error stop what
  end subroutine

  subroutine add(in, inout, length, datatype)
    type(c_ptr), value :: in, inout
    integer :: length
    type(MPI_Datatype) :: datatype
    integer, pointer :: a(:), b(:)
    call check(datatype == MPI_INTEGER, 'the datatype of an operator')
    call c_f_pointer(in, a, [length])
    call c_f_pointer(inout, b, [length])
    b = a + b
  end subroutine

  subroutine delete(comm, key, value, state, ierror)
    type(MPI_Comm) :: comm
    integer :: key, ierror
    integer(MPI_ADDRESS_KIND) :: value, state
    if (comm /= MPI_COMM_NULL .and. key /= MPI_KEYVAL_INVALID) deleted = value - state
    ierror = MPI_SUCCESS
  end subroutine

  subroutine handler(comm, code)
    type(MPI_Comm) :: comm
    integer :: code
    if (comm == MPI_COMM_WORLD) handled = code
  end subroutine
end module

program f08
  use callbacks
  implicit none
  integer, asynchronous :: mine(4, 5), got(4, 5)
  integer :: rank, ranks, next, previous, i, n, key, e, want(4, 5), room(1000)
  integer(MPI_ADDRESS_KIND) :: value
  integer(MPI_COUNT_KIND) :: large
  integer, pointer :: memory(:)
  logical :: flag
  character(MPI_MAX_LIBRARY_VERSION_STRING) :: library
  type(c_ptr) :: address
  type(MPI_Comm) :: dup
  type(MPI_Errhandler) :: errhandler
  type(MPI_Op) :: op
  type(MPI_Request) :: requests(2)
  type(MPI_Status) :: status
  target :: room

  call MPI_Init()
  call MPI_Initialized(flag)
  call check(flag, 'MPI_Initialized')
  call MPI_Comm_rank(rank=rank, comm=MPI_COMM_WORLD)
  e = -1
  call MPI_Comm_size(MPI_COMM_WORLD, ranks, e)
  call check(e == MPI_SUCCESS, 'ierror')
  next = modulo(rank + 1, ranks)
  previous = modulo(rank - 1, ranks)
  mine = reshape([(100 * rank + i, i = 1, 20)], [4, 5])

  got = 0
  want = 0
  want(3, :) = mine(2, :) + 100 * (previous - rank)
  call MPI_Sendrecv(mine(2, :), 5, MPI_INTEGER, next, 7, got(3, :), 5, MPI_INTEGER, MPI_ANY_SOURCE, 7, MPI_COMM_WORLD, status)
  call check(all(got == want), 'sections in a blocking call')
  call MPI_Get_count(status, MPI_INTEGER, large)
  call check(status%MPI_SOURCE == previous .and. status%MPI_TAG == 7 .and. large == 5, 'a status')

  got = 0
  want = 0
  want(1:4:2, 1:3:2) = mine(2:3, 4:5) + 100 * (previous - rank)
  call MPI_Irecv(got(1:4:2, 1:5:2), 4, MPI_INTEGER, previous, 0, MPI_COMM_WORLD, requests(1))
  call MPI_Barrier(MPI_COMM_WORLD)
  call MPI_Isend(mine(2:3, 4:5), 4_MPI_COUNT_KIND, MPI_INTEGER, next, 0, MPI_COMM_WORLD, requests(2))
  call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE)
  call check(all(got == want) .and. requests(2) == MPI_REQUEST_NULL, 'sections in nonblocking calls')

  n = rank + 1
  call MPI_Op_create(add, .true., op)
  call MPI_Allreduce(MPI_IN_PLACE, n, 1_MPI_COUNT_KIND, MPI_INTEGER, op, MPI_COMM_WORLD)
  call check(n == ranks * (ranks + 1) / 2, 'an operator, in place')

  call MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, value, flag)
  call check(flag .and. value >= 32767 .and. value <= huge(n), 'MPI_TAG_UB')
  call MPI_Comm_create_keyval(MPI_COMM_DUP_FN, delete, key, 5_MPI_ADDRESS_KIND)
  call MPI_Comm_set_attr(MPI_COMM_WORLD, key, 2_MPI_ADDRESS_KIND**40)
  call MPI_Comm_dup(MPI_COMM_WORLD, dup)
  call MPI_Comm_free(dup)
  call check(deleted == 2_MPI_ADDRESS_KIND**40 - 5 .and. dup == MPI_COMM_NULL, 'the callbacks of an attribute')

  call MPI_Alloc_mem(40_MPI_ADDRESS_KIND, MPI_INFO_NULL, address)
  call c_f_pointer(address, memory, [10])
  memory = 1
  call MPI_Free_mem(memory)
  call MPI_Sizeof([(1d0, 0d0)], n, e)
  call check(n == 16, 'MPI_Sizeof')

  call MPI_Comm_create_errhandler(handler, errhandler)
  call MPI_Comm_set_errhandler(MPI_COMM_WORLD, errhandler)
  call MPI_Send(rank, 1, MPI_INTEGER, ranks, 0, MPI_COMM_WORLD)
  call check(handled == MPI_ERR_RANK, 'an error handler')

  call MPI_Get_library_version(library, n)
  if (.not. MPI_SUBARRAYS_SUPPORTED) call check_our_module()
  call MPI_Finalize()
  if (rank == 0) print '(i0, 2a)', ranks, ' ranks passed on ', library(1:5)
contains
  ! MPICH supports every section, and its module fails at the first two of these.
  subroutine check_our_module()
    call MPI_F_sync_reg(got)
    call MPI_Buffer_attach(room, 4000)
    call MPI_Buffer_detach(address, n)
    call check(c_associated(address, c_loc(room)) .and. n == 4000, 'a detached buffer')
    call MPI_Iallreduce(mine(1, :), got(:, 1), 4, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, requests(1), e)
    call check(e == MPI_ERR_BUFFER, 'a section in a nonblocking collective')
    call MPI_Isend(mine(1, :), 6, MPI_INTEGER, next, 0, MPI_COMM_WORLD, requests(1), e)
    call check(e == MPI_ERR_BUFFER, 'a count beyond a section')
  end subroutine
end program
