# mpi4py's pool spawns one worker fewer than the universe has slots.
import socket

from mpi4py import MPI
from mpi4py.futures import MPIPoolExecutor, wait


def where():
    return MPI.COMM_WORLD.allgather(socket.gethostname())  # returns only once every worker has a task


if __name__ == "__main__":
    universe = MPI.COMM_WORLD.Get_attr(MPI.UNIVERSE_SIZE)
    with MPIPoolExecutor() as pool:
        tasks = [pool.submit(where) for _ in range(universe - 1)]
        wait(tasks)
    print("universe", universe, "workers", *tasks[0].result())
