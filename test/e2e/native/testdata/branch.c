// The classic hang: a rank that lacks the file in argv[1] takes another branch.
#include <mpi.h>
#include <stdio.h>
#include <unistd.h>

static volatile int calls; // counted after each call, so that the compiler makes none a jump

__attribute__((noinline)) static void transpose(void) {
  static int out[256], in[256];
  MPI_Alltoall(out, 1, MPI_INT, in, 1, MPI_INT, MPI_COMM_WORLD); // line: alltoall
  calls++;
}

__attribute__((noinline)) static void ask_for_input(void) {
  int input;
  MPI_Recv(&input, 1, MPI_INT, 0, 7, MPI_COMM_WORLD, MPI_STATUS_IGNORE); // line: recv
  calls++;
}

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  puts("started");
  fflush(stdout);
  if (access(argv[1], R_OK) == 0) {
    transpose(); // line: transpose
  } else {
    ask_for_input();
  }
  return MPI_Finalize();
}
