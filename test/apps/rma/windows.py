"""mpi4py's windows of every flavour, on the whole job and on MPI_COMM_SELF."""

import numpy as np
from mpi4py import MPI

LENGTH = 5000
BYTES = 8 * LENGTH


def exercise(
    comm: MPI.Intracomm, win: MPI.Win, mine: np.ndarray, starts: list[int]
) -> None:
    target = (comm.rank + 1) % comm.size
    origin = (comm.rank - 1) % comm.size
    ramp = np.arange(LENGTH, dtype="d")
    values = ramp + comm.rank
    win.Fence()
    win.Put(values, target, starts[target])
    win.Fence(MPI.MODE_NOSUCCEED)
    assert np.array_equal(mine, ramp + origin)
    comm.Barrier()

    for rank in range(comm.size):
        win.Lock(rank, MPI.LOCK_SHARED)
        win.Accumulate(ramp, rank, starts[rank], MPI.SUM)
        win.Unlock(rank)
    comm.Barrier()

    win.Lock_all()
    fetched = np.empty(LENGTH)
    win.Rget(fetched, target, starts[target]).Wait()
    assert np.array_equal(fetched, values + comm.size * ramp)
    comm.Barrier()
    one, ticket = np.ones(1), np.empty(1)
    win.Fetch_and_op(one, ticket, target_rank=0, target_disp=starts[0], op=MPI.SUM)
    win.Unlock_all()
    first = comm.size - 1
    assert sorted(comm.allgather(ticket[0])) == list(range(first, first + comm.size))
    win.Free()


def exercise_every_flavour(comm: MPI.Intracomm) -> None:
    zeros = [0] * comm.size
    for allocate in MPI.Win.Allocate, MPI.Win.Allocate_shared:
        win = allocate(BYTES, 8, comm=comm)
        exercise(comm, win, np.asarray(win.tomemory()).view("d"), zeros)

    memory = np.zeros(LENGTH)
    exercise(comm, MPI.Win.Create(memory, 8, comm=comm), memory, zeros)

    win = MPI.Win.Create_dynamic(comm=comm)
    win.Attach(memory)
    exercise(comm, win, memory, comm.allgather(MPI.Get_address(memory)))

    MPI.Win.Create(None, comm=comm).Free()


exercise_every_flavour(MPI.COMM_SELF)
exercise_every_flavour(MPI.COMM_WORLD)
if MPI.COMM_WORLD.rank == 0:
    print(f"{MPI.COMM_WORLD.size} ranks used their windows")
