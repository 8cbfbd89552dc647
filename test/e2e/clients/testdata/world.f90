! The same as world.c.
program world
  use mpi
  implicit none
  integer :: rank, ranks, local, leader, total, left, node, e

  call MPI_Init(e)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, e)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks, e)
  call MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, rank, MPI_INFO_NULL, node, e)
  call MPI_Comm_size(node, local, e)
  call MPI_Allreduce(rank, leader, 1, MPI_INTEGER, MPI_MIN, node, e)
  call MPI_Allreduce(rank, total, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, e)
  call MPI_Sendrecv(rank, 1, MPI_INTEGER, mod(rank + 1, ranks), 0, left, 1, MPI_INTEGER, MPI_ANY_SOURCE, 0, &
                    MPI_COMM_WORLD, MPI_STATUS_IGNORE, e)
  print '(6(a,i0))', 'rank ', rank, ' of ', ranks, ': ', local, ' on the node of ', leader, ', sum ', total, ', left ', left
  call MPI_Comm_free(node, e)
  call MPI_Finalize(e)
end program world
