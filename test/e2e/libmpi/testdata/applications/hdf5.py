"""Writes a file from all ranks, collectively and not, then reads it back with no MPI."""
import hashlib
import os

import h5py
import numpy
from mpi4py import MPI

world = MPI.COMM_WORLD
rank, size = world.rank, world.size
rows, columns = 64, 50
name = "fields-%s.h5" % os.environ["SLURM_JOB_ID"]
mine = numpy.sin(numpy.arange(rows * columns).reshape(rows, columns) + rank)

with h5py.File(name, "w", driver="mpio", comm=world) as file:
    file.attrs["ranks"] = size
    interleaved = file.create_dataset("interleaved", (rows, columns * size), "f8")
    with interleaved.collective:
        interleaved[:, rank::size] = mine
    compressed = file.create_dataset("compressed", (rows * size, columns), "f8", chunks=(48, 20), compression="gzip")
    with compressed.collective:
        compressed[rows * rank : rows * (rank + 1)] = mine
    file.create_dataset("independent", (size, rows, columns), "f4")[rank] = mine

with h5py.File(name, "r", driver="mpio", comm=world) as file:
    with file["interleaved"].collective:
        assert (file["interleaved"][:, rank::size] == mine).all()

if rank == 0:
    with h5py.File(name, "r") as file:
        print("result", file.attrs["ranks"])
        for dataset in file.values():
            digest = hashlib.sha256(dataset[:].tobytes()).digest()
            print("result", dataset[:].sum(dtype="f8"), *digest[:8])
