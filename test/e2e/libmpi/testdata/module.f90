! What Fortran does differently: special addresses, strings, indices, logicals and callbacks.
module callbacks
  use mpi
  implicit none
  integer(MPI_ADDRESS_KIND) :: deleted = 0
  integer :: handled = 0
contains
  subroutine check(condition, what)
    logical :: condition
    character(*) :: what
    if (.not. condition) error stop what
  end subroutine

  subroutine add(a, b, length, datatype)
    integer :: length, datatype, a(length), b(length)
    call check(datatype == MPI_INTEGER, 'the datatype of an operator')
    b = a + b
  end subroutine

  subroutine copy(comm, key, state, in, out, flag, ierror)
    integer :: comm, key, ierror
    integer(MPI_ADDRESS_KIND) :: state, in, out
    logical :: flag
    out = in + state
    flag = comm == MPI_COMM_WORLD .and. key /= MPI_KEYVAL_INVALID
    ierror = MPI_SUCCESS
  end subroutine

  subroutine delete(comm, key, value, state, ierror)
    integer :: comm, key, ierror
    integer(MPI_ADDRESS_KIND) :: value, state
    if (comm /= MPI_COMM_NULL .and. key /= MPI_KEYVAL_INVALID) deleted = value - state
    ierror = MPI_SUCCESS
  end subroutine

  subroutine handler(comm, code)
    integer :: comm, code
    if (comm == MPI_COMM_WORLD) handled = code
  end subroutine
end module

program fortran
  use callbacks
  implicit none
  integer :: e, rank, ranks, next, previous, n, index, op, key, dup, info, absolute, errhandler
  integer :: requests(2), status(MPI_STATUS_SIZE), statuses(MPI_STATUS_SIZE, 2)
  integer, volatile :: got(2)
  integer(MPI_ADDRESS_KIND) :: value, place(1)
  logical :: flag
  double precision :: pair(2)
  complex(8) :: z
  real(16) :: quad
  character(MPI_MAX_LIBRARY_VERSION_STRING) :: library
  character(8) :: text

  call MPI_Init(e)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, e)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks, e)
  next = mod(rank + 1, ranks)
  previous = mod(rank + ranks - 1, ranks)

  requests(1) = MPI_REQUEST_NULL
  call MPI_Irecv(got, 2, MPI_INTEGER, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, requests(2), e)
  call MPI_Send(rank, 1, MPI_INTEGER, next, 7, MPI_COMM_WORLD, e)
  call MPI_Waitany(2, requests, index, status, e)
  call MPI_Get_count(status, MPI_INTEGER, n, e)
  call check(index == 2 .and. n == 1 .and. got(1) == previous, 'Waitany')
  call check(status(MPI_SOURCE) == previous .and. status(MPI_TAG) == 7, 'a status')

  call MPI_Get_address(got(2), place(1), e)
  call MPI_Type_create_hindexed(1, [1], place, MPI_INTEGER, absolute, e)
  call MPI_Type_commit(absolute, e)
  call MPI_Isend(rank, 1, MPI_INTEGER, next, 8, MPI_COMM_WORLD, requests(1), e)
  call MPI_Irecv(MPI_BOTTOM, 1, absolute, previous, 8, MPI_COMM_WORLD, requests(2), e)
  call MPI_Waitall(2, requests, statuses, e)
  call check(got(2) == previous .and. statuses(MPI_TAG, 2) == 8 .and. all(requests == MPI_REQUEST_NULL), 'MPI_BOTTOM')
  call MPI_Sendrecv_replace(n, 1, MPI_INTEGER, next, 9, previous, 9, MPI_COMM_WORLD, MPI_STATUS_IGNORE, e)
  call check(all(MPI_STATUS_IGNORE == 0), 'MPI_STATUS_IGNORE')

  call MPI_Op_create(add, .true., op, e)
  n = rank
  call MPI_Allreduce(MPI_IN_PLACE, n, 1, MPI_INTEGER, op, MPI_COMM_WORLD, e)
  call check(n == ranks * (ranks - 1) / 2, 'an operator, in place')
  call MPI_Allreduce(rank == 0, flag, 1, MPI_LOGICAL, MPI_LXOR, MPI_COMM_WORLD, e)
  call check(flag, 'MPI_LXOR')
  call MPI_Allreduce([1d0 * rank, 2d0 * rank], pair, 1, MPI_2DOUBLE_PRECISION, MPI_MAXLOC, MPI_COMM_WORLD, e)
  call check(nint(pair(2)) == 2 * (ranks - 1), 'MPI_MAXLOC')
  call MPI_Allreduce((0d0, 1d0), z, 1, MPI_DOUBLE_COMPLEX, MPI_SUM, MPI_COMM_WORLD, e)
  call check(nint(aimag(z)) == ranks, 'MPI_DOUBLE_COMPLEX')
  call MPI_Allreduce(1 + 2.0_16**(-100), quad, 1, MPI_REAL16, MPI_SUM, MPI_COMM_WORLD, e)
  call check(nint((quad - ranks) * 2.0_16**100) == ranks, 'MPI_REAL16')

  call MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, value, flag, e)
  call check(flag .and. value >= 32767 .and. value <= huge(n), 'MPI_TAG_UB')
  call MPI_Comm_create_keyval(copy, delete, key, 5_MPI_ADDRESS_KIND, e)
  call MPI_Comm_set_attr(MPI_COMM_WORLD, key, 2_MPI_ADDRESS_KIND**40, e)
  call MPI_Comm_create_keyval(MPI_COMM_DUP_FN, MPI_COMM_NULL_DELETE_FN, n, 0_MPI_ADDRESS_KIND, e)
  call MPI_Comm_set_attr(MPI_COMM_WORLD, n, -3_MPI_ADDRESS_KIND, e)
  call MPI_Comm_dup(MPI_COMM_WORLD, dup, e)
  call MPI_Comm_get_attr(dup, n, value, flag, e)
  call check(flag .and. value == -3, 'MPI_COMM_DUP_FN')
  call MPI_Comm_set_name(dup, 'copy   ', e)
  text = 'xxxxxxxx'
  call MPI_Comm_get_name(dup, text, n, e)
  call check(text == 'copy' .and. n == 4, 'a name')
  call MPI_Comm_free(dup, e)
  call check(deleted == 2_MPI_ADDRESS_KIND**40, 'the callbacks of an attribute')

  call MPI_Info_create(info, e)
  call MPI_Info_set(info, ' key ', ' value ', e)
  call MPI_Info_get(info, 'key', len(text), text, flag, e)
  call check(flag .and. text == 'value', 'Info')

  call MPI_Comm_create_errhandler(handler, errhandler, e)
  call MPI_Comm_set_errhandler(MPI_COMM_WORLD, errhandler, e)
  call MPI_Send(rank, 1, MPI_INTEGER, ranks, 0, MPI_COMM_WORLD, e)
  call check(e == MPI_ERR_RANK .and. handled == e, 'an error handler')

  call MPI_Get_library_version(library, n, e)
  call MPI_Finalize(e)
  if (rank == 0) print '(i0, 2a)', ranks, ' ranks passed on ', library(1:5)
end program
