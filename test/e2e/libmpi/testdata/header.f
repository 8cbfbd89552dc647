c     mpif.h in fixed form, with buffers of two types.
      program header
      implicit none
      include 'mpif.h'
      integer e, ranks, n, limit, rank
      logical found
      double precision x, start
      character*(MPI_MAX_LIBRARY_VERSION_STRING) library
      call MPI_INIT(e)
      start = MPI_WTIME()
      call MPI_COMM_RANK(MPI_COMM_WORLD, rank, e)
      call MPI_COMM_SIZE(MPI_COMM_WORLD, ranks, e)
      n = 1
      x = 2
      call MPI_ALLREDUCE(MPI_IN_PLACE, n, 1, MPI_INTEGER, MPI_SUM,
     &     MPI_COMM_WORLD, e)
      call MPI_ALLREDUCE(MPI_IN_PLACE, x, 1, MPI_DOUBLE_PRECISION,
     &     MPI_PROD, MPI_COMM_WORLD, e)
      if (n .ne. ranks .or. nint(x) .ne. 2**ranks) stop 3
      call MPI_ATTR_GET(MPI_COMM_WORLD, MPI_TAG_UB, limit, found, e)
      if (.not. found .or. limit .lt. 32767) stop 4
      if (MPI_WTIME() .le. start) stop 5
      call MPI_GET_LIBRARY_VERSION(library, n, e)
      call MPI_FINALIZE(e)
      if (rank .eq. 0) print '(i0, 2a)', ranks, ' ranks passed on ',
     &     library(1:5)
      end
