// Ways to be stuck, and ways to look stuck while all is well. Usage: habits MODE [FILE].
// A healthy mode goes on until FILE exists, and then deadlocks, to show that it was being watched.
#include <fcntl.h>
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define APART __attribute__((noinline))

static int rank, size;
static const char *mode, *file;
static volatile double sink;

static int done(void) { return access(file, F_OK) == 0; }

static APART void wait_for_all(void) {
  MPI_Barrier(MPI_COMM_WORLD); // line: barrier
  sink++;
}

static APART void solve(long steps) {
  for (long i = 0; i < steps; i++) sink += 1;
}

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec + time.tv_nsec / 1e9;
}

// It takes no longer on a crowded machine.
static void solve_for(double seconds) {
  for (double end = now() + seconds; now() < end;) solve(100000);
}

// Nothing in its registers or on its stack differs from one call to the next.
static void tight_loop(void) {
  static int stop;
  static long calls;
  while (!stop) {
    if (rank == 1 && ++calls % 64 == 0) stop = done();
    MPI_Allreduce(MPI_IN_PLACE, &stop, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
  }
}

// Rank 0 waits all the while. Ranks 1 and 2 exchange a word now and then, and are hardly ever in MPI.
static void bystander(int sleeping) {
  int stop = 0;
  while (rank > 0 && !stop) {
    if (rank == 1 && sleeping) usleep(100000);
    if (rank == 1 && !sleeping) solve_for(0.1);
    // The receiver is late, so it never waits. It catches up at the end, since its calls alone are too rare to be seen.
    if (rank == 2 && !done()) usleep(400000);
    if (rank == 2 && !done() && !sleeping) solve_for(0.05);
    if (rank == 1) {
      stop = done();
      MPI_Send(&stop, 1, MPI_INT, 2, 0, MPI_COMM_WORLD);
    } else {
      MPI_Recv(&stop, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
  }
}

// Rank 0 tests for a message between pieces of work, until rank 1 has finished its own.
static void overlap(void) {
  int flag = 0;
  while (rank < 2 && !flag) {
    solve(2000);
    if (rank == 0) MPI_Iprobe(1, 0, MPI_COMM_WORLD, &flag, MPI_STATUS_IGNORE);
    if (rank == 1) flag = done();
  }
  if (rank == 1) MPI_Send(&flag, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
  if (rank == 0) MPI_Recv(&flag, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

// Rank 1 does little but test, yet a rare kind of call completes ten times in a second.
static void busy_polling(void) {
  for (int stop = 0, agreed = 0; !agreed;) {
    MPI_Request request;
    if (rank == 0) usleep(100000);
    if (rank == 0) stop = done();
    MPI_Iscan(&stop, &agreed, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD, &request);
    for (int flag = 0; !flag;) MPI_Test(&request, &flag, MPI_STATUS_IGNORE);
  }
}

// One message from rank 0 to rank 1, for a slow link.
static void transfer(void) {
  static char data[4 << 20];
  if (rank == 0) MPI_Send(data, sizeof data, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
  if (rank == 1) MPI_Recv(data, sizeof data, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void slow_sum(void *in, void *out, int *count, MPI_Datatype *type) {
  (void)in, (void)out, (void)count, (void)type;
  while (!done()) solve(1000000);
}

// Messages within a node, without end. Each is in so many pieces that it takes many seconds.
static void strided_transfer(void) {
  const size_t pieces = 1 << 30;
  char *data = malloc(2 * pieces);
  MPI_Datatype every_other;
  MPI_Type_vector(pieces, 1, 2, MPI_BYTE, &every_other);
  MPI_Type_commit(&every_other);
  while (rank == 0) MPI_Send(data, 1, every_other, 1, 0, MPI_COMM_WORLD);
  while (rank == 1) MPI_Recv(data, 1, every_other, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

// Rank 0 does little but probe, and hands out tasks. Each lasts an odd number of the breakpoints' turns,
// so that a request which they miss is followed by one that they do not.
static void farm(void) {
  for (int workers = rank == 0 ? size - 1 : 0; workers > 0;) {
    int asked, stop;
    MPI_Status status;
    MPI_Iprobe(MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &asked, &status);
    if (!asked) continue;
    MPI_Recv(&stop, 1, MPI_INT, status.MPI_SOURCE, 0, MPI_COMM_WORLD, &status);
    stop = done();
    workers -= stop;
    MPI_Send(&stop, 1, MPI_INT, status.MPI_SOURCE, 0, MPI_COMM_WORLD);
  }
  for (int stop = 0; rank > 0 && !stop;) {
    usleep(375000);
    MPI_Send(&stop, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
    MPI_Recv(&stop, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }
}

static void long_reduction(void) {
  MPI_Op op;
  int value = 0;
  MPI_Op_create(slow_sum, 1, &op);
  MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, op, MPI_COMM_WORLD);
}

static APART void *listen_for_rank_1(void *unused) {
  int word;
  MPI_Recv(&word, 1, MPI_INT, 1, 9, MPI_COMM_WORLD, MPI_STATUS_IGNORE); // line: listen
  sink++;
  return unused;
}

// Each rank has a thread that waits for rank 1. The main thread works meanwhile, or only joins it.
static void listener(int working) {
  pthread_t thread;
  pthread_create(&thread, NULL, listen_for_rank_1, NULL);
  while (working && !done()) solve(1000000);
  for (int to = 0; working && rank == 1 && to < size; to++) MPI_Send(&to, 1, MPI_INT, to, 9, MPI_COMM_WORLD);
  pthread_join(thread, NULL);
}

enum { POOL = 32 };
static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t next[POOL];
static long whose_turn;

// Only one thread of the pool works at a time, as under Python's lock.
static void *take_turns(void *number) {
  long own = (long)number;
  pthread_mutex_lock(&turn);
  for (int stop = 0; !stop;) {
    while (whose_turn != own) pthread_cond_wait(&next[own], &turn);
    stop = done();
    solve(200000);
    whose_turn = (own + 1) % POOL;
    pthread_cond_signal(&next[whose_turn]);
  }
  pthread_mutex_unlock(&turn);
  return NULL;
}

// As the busy listener, but the main thread only joins a pool that works.
static void pool_listener(void) {
  pthread_t thread, pool[POOL];
  pthread_create(&thread, NULL, listen_for_rank_1, NULL);
  for (long i = 0; i < POOL; i++) pthread_cond_init(&next[i], NULL);
  for (long i = 0; i < POOL; i++) pthread_create(&pool[i], NULL, take_turns, (void *)i);
  for (long i = 0; i < POOL; i++) pthread_join(pool[i], NULL);
  for (int to = 0; rank == 1 && to < size; to++) MPI_Send(&to, 1, MPI_INT, to, 9, MPI_COMM_WORLD);
  pthread_join(thread, NULL);
}

static APART void poll_in_vain(void) {
  MPI_Request request;
  int word, flag = 0;
  MPI_Irecv(&word, 1, MPI_INT, (rank + 1) % size, 1, MPI_COMM_WORLD, &request);
  while (!flag && MPI_Wtime() < 1e18) MPI_Test(&request, &flag, MPI_STATUS_IGNORE); // line: test
}

static void *log_status(void *unused) {
  static char text[1 << 16];
  for (;; usleep(100000)) {
    int status = open("/dev/zero", O_RDONLY);
    sink += read(status, text, sizeof text);
    close(status);
  }
  return unused;
}

static APART void read_input(void) {
  char byte;
  int input = open(file, O_RDWR);
  sink += read(input, &byte, 1); // line: read
}

static int is(const char *name) { return strcmp(mode, name) == 0; }

// Returns whether the mode is a healthy one.
static int be_healthy(void) {
  if (is("loop")) tight_loop();
  else if (is("bystander")) bystander(0);
  else if (is("sleepy-bystander")) bystander(1);
  else if (is("overlap")) overlap();
  else if (is("busy-polling")) busy_polling();
  else if (is("transfer")) transfer();
  else if (is("strided")) strided_transfer();
  else if (is("farm")) farm();
  else if (is("reduction")) long_reduction();
  else if (is("busy-listener")) listener(1);
  else if (is("pool-listener")) pool_listener();
  else return 0;
  return 1;
}

static void be_stuck(void) {
  int last = rank == size - 1;
  pthread_t monitor;
  if (is("idle-listener")) listener(0);
  if (is("monitored")) pthread_create(&monitor, NULL, log_status, NULL);
  if (is("monitored") && last) pause(); // line: pause
  if (is("poll")) poll_in_vain();
  if (is("read") && last) read_input();
  while (is("open") && last && open(file, O_RDONLY) < 0) usleep(10000);
  while (is("compute") && last && !done()) solve(1000000000);
  while (is("sleep") && last && !done()) sleep(1);
  if (is("long-sleep") && last) sleep(3600); // line: sleep
}

int main(int argc, char **argv) {
  int level;
  mode = argv[1];
  file = argv[2];
  MPI_Init_thread(&argc, &argv, strstr(mode, "listener") ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, &level);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  MPI_Barrier(MPI_COMM_WORLD);
  puts("started");
  fflush(stdout);
  if (be_healthy()) {
    wait_for_all();
    puts("healthy until now");
    fflush(stdout);
    MPI_Probe(MPI_ANY_SOURCE, 99, MPI_COMM_WORLD, MPI_STATUS_IGNORE); // line: end
  } else if (is("early-finalize")) {
    bystander(1);
  } else if (is("late-finalize")) {
    while (rank == size - 1 && !done()) usleep(10000);
  } else {
    be_stuck();
    wait_for_all();
  }
  return MPI_Finalize();
}
