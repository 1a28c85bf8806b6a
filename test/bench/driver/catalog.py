"""The groups, their rows and their targets."""

from collections.abc import Iterable
from dataclasses import replace

from .model import KIB, MIB, Contender, Group, Method, Path, Row, Setting, size_text

FERRY = Contender("ferry", "ferry")
OB1 = Contender("ob1", "ob1")
UCX = Contender("ucx", "ucx")
ALL = (FERRY, OB1, UCX)
STOCK = ("ob1", "ucx")

NODE = Setting()
TCP = Setting(Path.TCP)
NETWORK = Setting(Path.NETWORK)

IN_FLIGHT = 64
IN_FLIGHT_BYTES = 16 * MIB
QUEUE = 10_000

# Powers of two, and the sizes halfway between them that land just past most thresholds.
SWEEP_SIZES = sorted([0, *(2**i for i in range(27)), *(3 * 2**i for i in range(4, 22))])
COARSE_SIZES = [0, *(4**i for i in range(1, 14))]


def row(kernel: str, size: int, target: float | None = None, depth: int = 1) -> Row:
    if kernel in ("stream", "both-ways"):
        depth = max(1, min(IN_FLIGHT, IN_FLIGHT_BYTES // max(size, 1)))
    return Row(f"{kernel}-{size_text(size)}", kernel, size, depth, target)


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


NODE_ROWS = with_limits(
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
# A bare stream would not fill one buffer while another is copied.
WRITTEN_ROWS = tuple(
    replace(one, written=True, bare=None if one.kernel == "stream" else one.bare)
    for one in NODE_ROWS
    if one.kernel != "allreduce"
)
MATCH_ROWS = (
    Row("posted-named", "posted-named", 8, QUEUE, 0.8),
    Row("posted-any", "posted-any", 8, QUEUE, 0.02),
    Row("unexpected-any", "unexpected-any", 8, QUEUE, 0.02),
)
THREAD_ROWS = with_limits([row("latency", 8, 0.8), row("stream", 8, 0.7)])
TCP_ROWS = (
    over("ucp", row("latency", 8, 1.0)),
    row("latency", 64 * KIB, 1.0),
    row("stream", 8, 0.2),
    row("stream", KIB, 0.4),
    over("ucp", row("stream", 4 * MIB, 1.0)),
    row("strided", MIB, 0.6),
    enzo(None),
)
PLAIN_UCP_ROWS = (
    *(over("ucp", row("latency", size, 1.05)) for size in (8, 256, 4 * KIB, 64 * KIB, MIB)),
    *(over("ucp", row("stream", size, 1.05)) for size in (8, KIB, 64 * KIB, 4 * MIB)),
)
COALESCE_ROWS = tuple(
    Row(f"{depth}x{size_text(size)}", "post-compute-wait", size, depth, 1.0)
    for depth in (6, 26)
    for size in (8, KIB)
)
OVERSUBSCRIBED_ROWS = (
    row("allreduce", 8, 1.0),
    row("alltoall", KIB, 1.0),
    row("ring", 8, 1.0),
    row("ring", 256 * KIB, 1.0),
    enzo(1.0),
)
APPLICATION_ROWS = (
    Row("hpcc-random-access", "hpcc", target=1.0),
    Row("hpcc-natural-ring-latency", "hpcc", target=1.0),
    Row("hpcc-random-ring-latency", "hpcc", target=1.0),
    Row("hpcc-natural-ring-per-MB", "hpcc", target=1.0),
    Row("hpcc-random-ring-per-MB", "hpcc", target=1.0),
    Row("lammps-melt", "lammps", target=1.0),
    *(Row(f"netpipe-{size_text(size)}", "netpipe", size) for size in (8, 4 * KIB, 64 * KIB, MIB)),
)
SCALE_ROWS = (
    Row("init", "scale"),
    Row("memory-after-init", "scale", unit="B"),
    Row("memory-per-untouched-peer", "scale", unit="B"),
    Row("memory-per-busy-peer", "scale", unit="B"),
    Row("idle-poll", "scale"),
)


def window_group(name: str, flavour: str, setting: Setting, targets: list[float | None]) -> Group:
    """Each stock one-sided component that can serve the window is a contender of its own."""
    operations = (
        ("put", 8),
        ("fetch-and-op", 8),
        ("accumulate", 8),
        ("accumulate", 64 * KIB),
        ("strided-accumulate", 64 * KIB),
    )
    rows = tuple(
        Row(f"{operation}-{size_text(size)}", f"{flavour}-{operation}", size, target=target)
        for (operation, size), target in zip(operations, targets, strict=True)
    )
    host_components = {
        Path.NODE: ["sm", "rdma"] if flavour == "allocated" else ["rdma", "pt2pt"],
        Path.TCP: ["pt2pt"],
        Path.NETWORK: ["rdma", "pt2pt"],
    }[setting.path]
    stock = (
        *(Contender(f"ob1+{osc}", "ob1", osc) for osc in host_components),
        replace(UCX, osc="ucx"),
    )
    # Debian turns osc/pt2pt off, and on one node osc/rdma outranks it anyway.
    aside = "ob1+pt2pt" if setting.path is Path.NODE and flavour == "created" else None
    return Group(
        name,
        f"{flavour} window, {setting.path.value}: an operation with its flush",
        setting,
        (replace(FERRY, osc="ferry"), *stock),
        tuple(contender.name for contender in stock if contender.name != aside),
        rows,
        aside=aside,
    )


def sweep_group(name: str, setting: Setting, sizes: list[int]) -> Group:
    rows = [row(kernel, size) for kernel in ("latency", "stream", "both-ways") for size in sizes]
    return Group(
        name,
        f"every size, {setting.path.value}: the target is 1 plus the noise",
        setting,
        (*ALL, replace(OB1, name="ob1-again")),
        STOCK,
        with_limits(rows) if setting.path is Path.NODE else tuple(rows),
        twins=("ob1", "ob1-again"),
        most_rounds=3,
        stretch=0.6,
    )


def scale_group(ranks: int) -> Group:
    return Group(
        f"scale-{ranks}",
        f"{ranks} ranks on two cores: the mean per rank",
        Setting(ranks=ranks, yields=False),  # a yield would hide the cost of the poll
        (FERRY, UCX),
        ("ucx",),
        tuple(one for one in SCALE_ROWS if ranks > 2 or "untouched" not in one.name),
        Method.SCALE,
        most_rounds=2,
    )


def main_groups() -> list[Group]:
    return [
        Group("node", "one node", NODE, ALL, STOCK, NODE_ROWS),
        Group("written", "one node, buffers just written", NODE, ALL, STOCK, WRITTEN_ROWS),
        Group("match", "queues of 10,000", NODE, ALL, STOCK, MATCH_ROWS),
        Group("threads", "MPI_THREAD_MULTIPLE", Setting(threads=True), ALL, STOCK, THREAD_ROWS),
        Group("tcp", "TCP on loopback", TCP, ALL, STOCK, TCP_ROWS),
        window_group("allocated", "allocated", NODE, [0.7, 0.8, 0.8, 1.0, 0.25]),
        window_group("created", "created", NODE, [1.0, 0.6, 0.6, 1.0, 0.01]),
    ]


def further_groups(sizes: list[int] | None) -> list[Group]:
    plain = replace(FERRY, mca=(("pml_ferry_ring", "0"), ("pml_ferry_shared_copy", "0")))
    joined = Contender("coalesced", "ferry", mca=(("pml_ferry_coalesce", "1"),))
    apart = Contender("uncoalesced", "ferry", mca=(("pml_ferry_coalesce", "0"),))
    return [
        window_group("window-tcp", "created", TCP, [None] * 5),
        Group("ring-off", "ferry over plain UCP", NODE, (plain, UCX), ("ucx",), PLAIN_UCP_ROWS),
        Group(
            "coalesce",
            "TCP: post messages each way, compute for 100 us, wait",
            TCP,
            (joined, apart, OB1, UCX),
            (apart.name,),
            COALESCE_ROWS,
        ),
        Group(
            "coalesce-ucp",
            "ring off: post messages each way, compute for 100 us, wait",
            NODE,
            (*(replace(one, mca=(*one.mca, *plain.mca)) for one in (joined, apart)), UCX),
            (apart.name,),
            tuple(Row(f"{depth}x8", "post-compute-wait", 8, depth, 1.0) for depth in (26, 64)),
        ),
        Group(
            "oversubscribed",
            "8 ranks on two cores",
            Setting(ranks=8),
            ALL,
            STOCK,
            OVERSUBSCRIBED_ROWS,
            stretch=3,
        ),
        sweep_group("sweep", NODE, sizes or SWEEP_SIZES),
        sweep_group("sweep-tcp", TCP, sizes or COARSE_SIZES),
        Group(
            "apps",
            "programs that others wrote",
            NODE,
            ALL,
            STOCK,
            APPLICATION_ROWS,
            Method.APPLICATIONS,
        ),
        *(scale_group(ranks) for ranks in (2, 16, 64)),
    ]


def network_groups(sizes: list[int] | None) -> list[Group]:
    return [
        Group("network", "two hosts", NETWORK, ALL, STOCK, untargeted(NODE_ROWS)),
        window_group("network-allocated", "allocated", NETWORK, [None] * 5),
        window_group("network-created", "created", NETWORK, [None] * 5),
        sweep_group("network-sweep", NETWORK, sizes or SWEEP_SIZES),
    ]


def without_pt2pt(group: Group) -> Group:
    """For Open MPI 5.0, where osc/rdma has taken over from osc/pt2pt, on TCP too."""
    gone, heir = "ob1+pt2pt", Contender("ob1+rdma", "ob1", "rdma")
    contenders = (heir if one.name == gone else one for one in group.contenders)
    references = (heir.name if name == gone else name for name in group.references)
    return replace(
        group,
        contenders=tuple(dict.fromkeys(contenders)),
        references=tuple(dict.fromkeys(references)),
        aside=None if group.aside == gone else group.aside,
    )
