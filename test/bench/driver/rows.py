"""The rows and their targets. A row with no target aims to be within the noise of stock."""

from collections.abc import Iterable
from dataclasses import replace

from .model import KIB, MIB, Row, size_text

IN_FLIGHT = 64
IN_FLIGHT_BYTES = 16 * MIB
QUEUE = 10_000
AS_STOCK = 1.1

SIZES = [0, 8, 64, *(4**i for i in range(4, 12))]
COLLECTIVE_SIZES = [8, KIB, 64 * KIB, MIB, 4 * MIB]
WINDOW_SIZES = [8, KIB, 64 * KIB, MIB, 4 * MIB]
# Powers of two, and the sizes halfway between them that land just past most thresholds.
SWEEP_SIZES = sorted([0, *(2**i for i in range(27)), *(3 * 2**i for i in range(4, 22))])
COARSE_SIZES = [0, *(4**i for i in range(1, 14))]


def row(kernel: str, size: int, target: float | None = None, depth: int = 1) -> Row:
    if kernel in ("stream", "both-ways"):
        depth = max(1, min(IN_FLIGHT, IN_FLIGHT_BYTES // max(size, 1)))
    return Row(f"{kernel}-{size_text(size)}", kernel, size, depth, target)


def grid(kernels: Iterable[str], sizes: Iterable[int]) -> list[Row]:
    return [row(kernel, size) for kernel in kernels for size in sizes]


def overlay(rows: Iterable[Row], *special: Row) -> tuple[Row, ...]:
    """A special row takes the place of the one with its name, or comes last."""
    return tuple({one.name: one for one in (*rows, *special)}.values())


def enzo(target: float | None) -> Row:
    return Row("enzo", "replay", depth=IN_FLIGHT, target=target)


def with_limits(rows: Iterable[Row]) -> tuple[Row, ...]:
    def limits(one: Row) -> tuple[str, ...]:
        line = ("line",) if one.kernel in ("latency", "strided", "allreduce") else ()
        return (*line, "memcpy") if one.size >= KIB else line

    return tuple(replace(one, limits=limits(one)) for one in rows)


def over(means: str, one: Row) -> Row:
    return replace(one, bare=f"bare-{means}-{one.kernel}")


def untargeted(rows: Iterable[Row]) -> tuple[Row, ...]:
    return tuple(replace(one, target=None, limits=(), bare=None) for one in rows)


EVERY_PATH = overlay(
    [
        *grid(("latency", "stream", "exchange"), SIZES),
        Row("barrier", "barrier"),
        *grid(("allreduce", "bcast", "alltoall"), COLLECTIVE_SIZES),
        *grid(("strided",), (4 * KIB, MIB)),
        enzo(None),
    ],
    row("exchange", 64 * KIB, 1.1),
    row("exchange", 100_000, 1.1),
    row("exchange", MIB, 1.1),
    row("self", 64 * KIB, 1.1),
)
_LIMITED = with_limits(
    [
        row("latency", 8, 0.7),
        row("latency", 256, 0.7),
        row("latency", 4 * KIB, 0.8),
        over("attach", row("latency", 64 * KIB, 0.85)),
        over("attach", row("latency", MIB, 0.65)),
        row("stream", 8, 0.5),
        row("stream", KIB, 0.7),
        over("attach", row("stream", 4 * MIB, 0.65)),
        row("strided", 4 * KIB, 0.5),
        row("strided", MIB, 0.33),
        row("allreduce", 8, 0.8),
        enzo(1 / 1.5),
    ]
)
NODE = overlay(EVERY_PATH, *_LIMITED, *grid(("self",), (8, KIB, MIB)))
# A bare stream would not fill one buffer while another is copied.
WRITTEN = tuple(
    replace(one, written=True, bare=None if one.kernel == "stream" else one.bare)
    for one in _LIMITED
    if one.kernel != "allreduce"
)
RING_OFF = overlay(
    EVERY_PATH,
    *(over("ucp", row("latency", size, 1.05)) for size in (8, 256, 4 * KIB, 64 * KIB, MIB)),
    *(over("ucp", row("stream", size, 1.05)) for size in (8, KIB, 64 * KIB, 4 * MIB)),
)
TCP = overlay(
    EVERY_PATH,
    over("ucp", row("latency", 8, 1.0)),
    row("latency", 64 * KIB, 1.0),
    row("stream", 8, 0.2),
    over("ucp", row("stream", 4 * MIB, 1.0)),
    row("strided", MIB, 0.6),
)
MATCH = (
    Row("posted-named", "posted-named", 8, QUEUE, 0.8, stretch=4),
    Row("posted-any", "posted-any", 8, QUEUE, 0.02, stretch=4),
    Row("unexpected-any", "unexpected-any", 8, QUEUE, 0.02, stretch=4),
)


def nonblocking(target: float) -> tuple[Row, ...]:
    return overlay(
        [
            Row("ibarrier", "ibarrier", target=target),
            *grid(("iallreduce", "ibcast", "ialltoall"), COLLECTIVE_SIZES),
        ],
        row("iallreduce", 8, target),
        row("iallreduce-test", 8, target),
    )


def _burst(kernel: str, depth: int, size: int) -> Row:
    return Row(f"{kernel}-{depth}x{size_text(size)}", f"{kernel}-burst", size, depth, AS_STOCK)


COMPUTING = (
    *(
        _burst(kernel, depth, size)
        for kernel in ("isend", "bsend")
        for depth, size in ((26, 64), (6, KIB), (12, 4000))
    ),
    replace(_burst("idle", 12, 4000), once=True, idles=True, most_rounds=3),
    Row(
        "longest-call-256M-heap",
        "longest-call",
        256 * MIB,
        16_000,
        most_seconds=1e-3,
        once=True,
        idles=True,
        most_rounds=2,
    ),
)
# Its samples must span several of the scheduler's time slices.
BESIDE_RECEIVE = Row("beside-receive", "beside-receive", most_seconds=50e-6, stretch=12)
THREADS = (*with_limits([row("latency", 8, 0.8), row("stream", 8, 0.7)]), BESIDE_RECEIVE)
SEND_FIRST = (Row("send-first-1000x4000", "send-first", 4000, 1000, finishes=True, once=True),)


def windows(flavour: str, *special: Row) -> tuple[Row, ...]:
    rows = overlay(
        [
            *grid(("put", "get"), WINDOW_SIZES),
            *grid(("accumulate",), (8, 64 * KIB, MIB)),
            row("fetch-and-op", 8),
            row("strided-accumulate", 64 * KIB),
            Row("epoch", "epoch"),
            make_free(1000),
        ],
        *special,
    )
    return tuple(replace(one, kernel=f"{flavour}-{one.kernel}") for one in rows)


def make_free(alive: int) -> Row:
    rounds = 3 if alive <= 1000 else 1
    return Row(f"make-free-{alive}-alive", "make-free", 0, alive, 1.1, most_rounds=rounds)


def indexed_put(target: float | None) -> Row:
    return Row("put-50000-blocks", "indexed-put", 8 * 50_000, target=target, most_rounds=3)


_BUSY_TARGET = Row("busy-target", "busy-target", target=AS_STOCK)
_LARGE = (row("put", 64 * KIB, 1.1), row("get", 64 * KIB, 1.1))
ALLOCATED = windows(
    "allocated",
    row("put", 8, 0.7),
    row("fetch-and-op", 8, 0.8),
    row("accumulate", 8, 0.8),
    row("accumulate", 64 * KIB, 1.0),
    row("strided-accumulate", 64 * KIB, 0.25),
    make_free(100),
    make_free(3000),
    indexed_put(1.0),
    _BUSY_TARGET,
)
CREATED = (
    *windows(
        "created",
        row("put", 8, 1.0),
        row("fetch-and-op", 8, 0.6),
        row("accumulate", 8, 0.6),
        row("accumulate", 64 * KIB, 1.0),
        *_LARGE,
        indexed_put(None),
        _BUSY_TARGET,
    ),
    Row("dynamic-busy-target", "dynamic-busy-target", target=AS_STOCK),
)
CREATED_OVER_UCP = windows("created", *_LARGE, indexed_put(None))
SHARED = (
    Row("keep-5000", "shared-keep", depth=5000, finishes=True, once=True, most_rounds=1),
    Row("query-empty", "shared-query-empty", finishes=True),
)
KEEP_IN_PAIRS = Row(
    "keep-2500-in-pairs",
    "allocated-keep-in-pairs",
    12_000,
    2500,
    AS_STOCK,
    once=True,
    most_rounds=1,
)


def locks(flavour: str) -> tuple[Row, ...]:
    names = ("writer-between-readers", "writer-among-readers")
    return tuple(Row(name, f"{flavour}-{name}", finishes=True, patience=0.3) for name in names)


def post_compute_wait(depths: Iterable[int], sizes: Iterable[int]) -> tuple[Row, ...]:
    return tuple(
        Row(f"{depth}x{size_text(size)}", "post-compute-wait", size, depth, 1.0)
        for depth in depths
        for size in sizes
    )


TASK_FARM = Row("task-farm-32x64", "task-farm", 64, 32, 1.0, stretch=4)
OVERLAP = (
    Row("busy-owner-8", "busy-owner", 8, most_seconds=1e-3, once=True),
    Row("busy-owner-1M", "busy-owner", MIB, most_seconds=30e-3, once=True),
    row("exchange", 16 * MIB),
    Row("left-at-wait-16M", "left-at-wait", 16 * MIB, target=0.1, once=True),
    Row("stencil-even-4M", "stencil", 4 * MIB, 1, 1.0, stretch=40),
    Row("stencil-uneven-4M", "stencil", 4 * MIB, 3, 1.0, stretch=40),
    Row("compute", "compute", 8, target=1.02, stretch=40),
)
OVERSUBSCRIBED = (
    row("allreduce", 8, 1.0),
    row("alltoall", KIB, 1.0),
    row("ring", 8, 1.0),
    row("ring", 256 * KIB, 1.0),
    enzo(1.0),
)
BESIDE_RINGS = (
    replace(row("after-pause", 8, AS_STOCK), stretch=8),
    *(row(kernel, 8, AS_STOCK) for kernel in ("latency", "stream", "exchange")),
    row("latency", 64 * KIB, AS_STOCK),
)
MIXED = (
    row("allreduce", 8, 1.0),
    row("allreduce", 64 * KIB, 1.0),
    row("alltoall", KIB, 1.0),
    row("ring", 8, 1.0),
    row("ring", 256 * KIB, 1.0),
    enzo(1.0),
)
APPLICATIONS = (
    Row("hpcc-random-access", "hpcc", target=1.0),
    Row("hpcc-natural-ring-latency", "hpcc", target=1.0),
    Row("hpcc-random-ring-latency", "hpcc", target=1.0),
    Row("hpcc-natural-ring-per-MB", "hpcc", target=1.0),
    Row("hpcc-random-ring-per-MB", "hpcc", target=1.0),
    Row("lammps-melt", "lammps", target=1.0),
    *(Row(f"netpipe-{size_text(size)}", "netpipe", size) for size in (8, 4 * KIB, 64 * KIB, MIB)),
)
ONE_SIDED_APPLICATIONS = (
    Row("nwchem-scf", "nwchem", target=1.0),
    Row("coarray-transpose", "coarrays", target=1.0),
)
SCALE = (
    Row("init", "scale"),
    Row("memory-after-init", "scale", unit="B"),
    Row("memory-per-untouched-peer", "scale", unit="B"),
    Row("memory-per-busy-peer", "scale", unit="B"),
    Row("idle-poll", "scale"),
)
