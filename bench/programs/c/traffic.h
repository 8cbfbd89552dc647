/* The state that the operations of traffic.c, patterns.h and window.h share. */
#ifndef TRAFFIC_H
#define TRAFFIC_H

#include <mpi.h>

#include "protocol.h"

#define WORLD MPI_COMM_WORLD

static int rank, size;
static int bytes;
static unsigned serial; /* counts commands, so that data left by an earlier one is wrong */
static struct buffer out, in;

static unsigned seed(int from, int to)
{
	return serial + 3 * from + 5 * to;
}

static void prepare_block(void)
{
	reserve(&out, bytes);
	reserve(&in, bytes);
	fill(out.data, bytes, seed(rank, 0));
}

#endif
