# The classic hang: a rank that lacks the file in argv[1] takes another branch, or does as argv[2] says.
import array
import glob
import os
import sys
import time

import mpi4py

mpi4py.rc(initialize=False, finalize=True)
from mpi4py import MPI

# To wait in MPI_Init for a rank whose Python is still loading would be a stall too.
open("loaded." + os.environ["SLURM_PROCID"], "w").close()
while len(glob.glob("loaded.*")) < int(os.environ["SLURM_NTASKS"]):
    time.sleep(0.05)
MPI.Init_thread()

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
