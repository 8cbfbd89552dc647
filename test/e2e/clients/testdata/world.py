"""The same as world.c."""

import sys

from mpi4py import MPI

world = MPI.COMM_WORLD
node = world.Split_type(MPI.COMM_TYPE_SHARED, world.rank)
leader = node.allreduce(world.rank, MPI.MIN)
total = world.allreduce(world.rank)
left = world.sendrecv(world.rank, (world.rank + 1) % world.size)
sys.stdout.write(f"rank {world.rank} of {world.size}: {node.size} on the node of {leader}, sum {total}, left {left}\n")
