// Each rank but the last waits for it in a call of its own, and prints which.
#include <mpi.h>
#include <stdio.h>
#include <unistd.h>

static int rank, turn;

#define STUCK_IN(call, ...)                                      \
  if (rank == turn++) {                                          \
    printf("rank %d %s calls.c:%d\n", rank, #call, __LINE__);    \
    fflush(stdout);                                              \
    call(__VA_ARGS__);                                           \
  }

int main(int argc, char **argv) {
  static int a[1 << 20], b[2], counts[2] = {1, 1}, places[2] = {0, 1}, no[1];
  int size;
  MPI_Comm pair = MPI_COMM_NULL, made;
  MPI_Request request;
  MPI_Message message;
  MPI_Win window;
  MPI_File file;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  for (int other = 0; other < size - 1; other++) {
    MPI_Comm_split(MPI_COMM_WORLD, rank == other || rank == size - 1 ? 0 : MPI_UNDEFINED, rank, &made);
    if (rank == other) pair = made;
  }
  MPI_Irecv(a, 1, MPI_INT, size - 1, 5, MPI_COMM_WORLD, &request);
  MPI_Status status;
  STUCK_IN(MPI_Send, a, 1 << 20, MPI_INT, 1, 0, pair)
  STUCK_IN(MPI_Sendrecv, a, 1, MPI_INT, 1, 0, b, 1, MPI_INT, 1, 0, pair, &status)
  STUCK_IN(MPI_Mprobe, 1, 0, pair, &message, &status)
  STUCK_IN(MPI_Wait, &request, &status)
  STUCK_IN(MPI_Waitall, 1, &request, &status)
  STUCK_IN(MPI_Waitany, 1, &request, b, &status)
  STUCK_IN(MPI_Bcast, a, 1, MPI_INT, 1, pair)
  STUCK_IN(MPI_Reduce, a, b, 1, MPI_INT, MPI_SUM, 0, pair)
  STUCK_IN(MPI_Allgatherv, a, 1, MPI_INT, b, counts, places, MPI_INT, pair)
  STUCK_IN(MPI_Comm_dup, pair, &made)
  STUCK_IN(MPI_Cart_create, pair, 1, (int[]){2}, no, 0, &made)
  STUCK_IN(MPI_Win_create, a, 4, 4, MPI_INFO_NULL, pair, &window)
  STUCK_IN(MPI_File_open, pair, "/tmp/unmade", MPI_MODE_RDONLY, MPI_INFO_NULL, &file)
  if (rank == size - 1) pause();
  STUCK_IN(MPI_Finalize, )
  return turn;
}
