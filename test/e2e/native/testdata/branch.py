# The classic hang: a rank that lacks the file in argv[1] takes another branch, or does as argv[2] says.
import array
import os
import sys

from mpi4py import MPI

world = MPI.COMM_WORLD
sent = array.array("i", [0] * world.size)
received = array.array("i", sent)


def transpose():
    world.Alltoall(sent, received)  # line: alltoall


print("started with", *MPI.Get_library_version().split()[:3], flush=True)
if "raise" in sys.argv:
    open(sys.argv[1]).close()
if os.path.exists(sys.argv[1]):
    transpose()  # line: transpose
elif "poll" in sys.argv:
    while not world.iprobe():
        pass
else:
    world.Recv(received, source=0, tag=7)  # line: recv
