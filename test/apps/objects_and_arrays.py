"""Passes Python objects and NumPy arrays between all ranks, through mpi4py."""

import numpy as np
from mpi4py import MPI

world = MPI.COMM_WORLD
rank, size = world.rank, world.size
following, previous = (rank + 1) % size, (rank - 1) % size


def record(owner: int, length: int) -> dict[str, object]:
    return {"owner": owner, "text": "fähre" * length, "numbers": list(range(length))}


def grid(owner: int, side: int) -> np.ndarray:
    return np.arange(side * side, dtype=np.float64).reshape(side, side) + owner


# mpi4py receives objects with a matched probe, since their size is unknown.
for length in (0, 3, 1000, 200_000):
    request = world.isend(record(rank, length), dest=following, tag=length)
    status = MPI.Status()
    assert world.recv(status=status) == record(previous, length)
    assert (status.source, status.tag) == (previous, length)
    request.wait()
    assert world.bcast(record(rank, length), root=size - 1) == record(size - 1, length)

assert world.alltoall([(rank, peer) for peer in range(size)]) == [
    (peer, rank) for peer in range(size)
]

for side in (1, 30, 700):
    received = np.empty((side, side))
    world.Sendrecv(grid(rank, side), following, recvbuf=received, source=previous)
    assert np.array_equal(received, grid(previous, side))

    column = MPI.DOUBLE.Create_vector(side, 1, side).Commit()
    first_column = np.empty(side)
    world.Sendrecv([grid(rank, side), 1, column], following, recvbuf=first_column)
    column.Free()
    assert np.array_equal(first_column, grid(previous, side)[:, 0])

    world.Allreduce(grid(rank, side), received)
    assert np.array_equal(received, sum(grid(peer, side) for peer in range(size)))

if rank == 0:
    print(f"{size} ranks passed objects and arrays")
