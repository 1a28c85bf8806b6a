"""The groups: which rows run on which path and components, and which headline they count in."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from . import rows
from .model import KIB, Contender, Group, Headline, Method, Path, Row, Setting

FERRY = Contender("ferry", "ferry")
OB1 = Contender("ob1", "ob1")
UCX = Contender("ucx", "ucx")
ALL = (FERRY, OB1, UCX)
STOCK = ("ob1", "ucx")
PLAIN_UCP = (("pml_ferry_ring", "0"), ("pml_ferry_shared_copy", "0"))

NODE = Setting()
TCP = Setting(Path.TCP)
NETWORK = Setting(Path.NETWORK)


@dataclass(frozen=True)
class Transport:
    """One of the ways that ferry has to a peer, and the stock components that take the same."""

    suffix: str
    title: str
    setting: Setting
    contenders: tuple[Contender, ...]
    headline: Headline | None


ON_NODE = Transport("", "one node", NODE, ALL, Headline.NODE)
# It stands in for RDMA, where ob1's rings in shared memory would be no rival either.
RINGS_OFF = Transport(
    "-ring-off", "rings off", NODE, (replace(FERRY, mca=PLAIN_UCP), UCX), Headline.RINGS_OFF
)
ON_TCP = Transport("-tcp", "TCP on loopback", TCP, ALL, Headline.TCP)
ON_NETWORK = Transport("", "two hosts", NETWORK, ALL, None)


def twinned(group: Group) -> Group:
    """A second job of the first stock component shows the noise."""
    first = group.contenders[1]
    twin = replace(first, name=f"{first.name}-again")
    return replace(group, contenders=(*group.contenders, twin), twins=(first.name, twin.name))


def message_group(name: str, title: str, on: Transport, members: Iterable[Row]) -> Group:
    stock = tuple(one.name for one in on.contenders[1:])
    title = f"{on.title}: {title}" if title else on.title
    group = Group(name, title, on.setting, on.contenders, stock, tuple(members))
    return twinned(replace(group, headline=on.headline)) if on.headline else group


def window_group(name: str, flavour: str, on: Transport, members: Iterable[Row]) -> Group:
    """Each stock one-sided component that can serve the window is a contender of its own."""
    host_components = {
        Path.NODE: {"allocated": ["sm", "rdma"], "created": ["rdma", "pt2pt"], "shared": ["sm"]},
        Path.TCP: {flavour: ["pt2pt"]},
        Path.NETWORK: {flavour: ["rdma", "pt2pt"]},
    }[on.setting.path][flavour]
    ferry, *stock = on.contenders
    contenders = (
        replace(ferry, osc="ferry"),
        *(Contender(f"ob1+{osc}", "ob1", osc) for osc in host_components if OB1 in stock),
        Contender("ucx+sm", "ucx", "sm") if flavour == "shared" else replace(UCX, osc="ucx"),
    )
    headline = on.headline and Headline.ONE_SIDED
    on = replace(on, contenders=contenders, headline=headline)
    return message_group(name, f"{flavour} windows", on, members)


def among(ranks: int, rounds: int, group: Group) -> Group:
    return replace(
        group,
        title=f"{group.title}, {ranks} ranks on two cores",
        setting=replace(group.setting, ranks=ranks),
        most_rounds=rounds,
    )


def path_groups(on: Transport, own: list[Group], threads: Iterable[Row]) -> list[Group]:
    """Neighbours in this list with the same setting share their jobs."""
    nonblocking = rows.nonblocking(1.1 if on is ON_TCP else 1.0)
    apart = replace(on, headline=Headline.NONBLOCKING)
    multiple = replace(on, setting=replace(on.setting, threads=True))
    return [
        *own,
        message_group(f"nonblocking{on.suffix}", "nonblocking collectives", apart, nonblocking),
        message_group(f"computing{on.suffix}", "ranks that compute or idle", on, rows.COMPUTING),
        *([message_group("match", "queues of 10,000", on, rows.MATCH)] if on is ON_NODE else []),
        message_group(f"threads{on.suffix}", "MPI_THREAD_MULTIPLE", multiple, threads),
        among(6, 2, message_group(f"send-first{on.suffix}", "sends first", on, rows.SEND_FIRST)),
    ]


def headline_groups() -> list[Group]:
    node = [
        message_group("node", "", ON_NODE, rows.NODE),
        message_group("written", "buffers just written", ON_NODE, rows.WRITTEN),
    ]
    ring_off = [message_group("ring-off", "", RINGS_OFF, rows.RING_OFF)]
    tcp = [message_group("tcp", "", ON_TCP, rows.TCP)]
    created = window_group("created", "created", ON_NODE, rows.CREATED)
    contended = (*rows.locks("allocated"), rows.KEEP_IN_PAIRS)
    return [
        *path_groups(ON_NODE, node, rows.THREADS),
        *path_groups(RINGS_OFF, ring_off, [rows.BESIDE_RECEIVE]),
        *path_groups(ON_TCP, tcp, [rows.BESIDE_RECEIVE]),
        window_group("allocated", "allocated", ON_NODE, rows.ALLOCATED),
        replace(created, aside="ob1+pt2pt"),
        replace(window_group("shared", "shared", ON_NODE, rows.SHARED), most_rounds=2),
        window_group("window-ring-off", "created", RINGS_OFF, rows.CREATED_OVER_UCP),
        window_group("window-tcp", "created", ON_TCP, rows.CREATED_OVER_UCP),
        among(4, 2, window_group("locks-allocated", "allocated", ON_NODE, contended)),
        *(
            among(4, 2, window_group(f"locks{on.suffix}", "created", on, rows.locks("created")))
            for on in (ON_NODE, RINGS_OFF, ON_TCP)
        ),
    ]


MAIN = ("node", "written", "match", "threads", "tcp", "allocated", "created")


def sweep_group(name: str, setting: Setting, sizes: list[int]) -> Group:
    members = rows.grid(("latency", "stream", "both-ways"), sizes)
    group = Group(
        name,
        f"every size, {setting.path.value}: the target is 1 plus the noise",
        setting,
        ALL,
        STOCK,
        rows.with_limits(members) if setting.path is Path.NODE else tuple(members),
        most_rounds=3,
        stretch=2.5,
    )
    return twinned(group)


def scale_group(ranks: int) -> Group:
    return Group(
        f"scale-{ranks}",
        f"{ranks} ranks on two cores: the mean per rank",
        Setting(ranks=ranks, yields=False),  # a yield would hide the cost of the poll
        (FERRY, UCX),
        ("ucx",),
        tuple(one for one in rows.SCALE if ranks > 2 or "untouched" not in one.name),
        Method.SCALE,
        most_rounds=2,
        stretch=4,
    )


def mixed_groups() -> list[Group]:
    """Rings and UCP in one job."""
    no_shared_copy = replace(FERRY, mca=(("pml_ferry_shared_copy", "0"),))
    return [
        Group(
            "beside-rings",
            "UCX's shared memory, to a rank that has a ring from an idle neighbour",
            Setting(idle_neighbours=True),
            (no_shared_copy, UCX),
            ("ucx",),
            rows.BESIDE_RINGS,
        ),
        Group(
            "beside-rings-tcp",
            "TCP between two nodes, whose ranks have a ring from an idle neighbour",
            Setting(Path.TWO_NODES, idle_neighbours=True),
            ALL,
            STOCK,
            rows.BESIDE_RINGS,
        ),
        Group(
            "mixed",
            "two nodes of two ranks, with TCP between them, on two cores",
            Setting(Path.TWO_NODES, ranks=4),
            ALL,
            STOCK,
            rows.MIXED,
            stretch=12,
        ),
    ]


def overlap_group(on: Transport) -> Group:
    """With ferry a second time, without its helper thread."""
    title = f"{on.title}: ranks that compute between their calls"
    group = window_group(f"overlap{on.suffix}", "created", replace(on, headline=None), rows.OVERLAP)
    ferry, *stock = group.contenders
    off = replace(ferry, name="no-helper", mca=(*ferry.mca, ("pml_ferry_progress", "off")))
    return replace(group, title=title, contenders=(ferry, off, *stock))


def one_sided_applications() -> Group:
    return replace(
        overlap_group(ON_TCP),
        name="apps-one-sided",
        title="TCP on loopback: one-sided programs that others wrote",
        rows=rows.ONE_SIDED_APPLICATIONS,
        method=Method.APPLICATIONS,
        most_rounds=3,
    )


def further_groups(sizes: list[int] | None) -> list[Group]:
    joined = Contender("coalesced", "ferry", mca=(("pml_ferry_coalesce", "1"),))
    apart = Contender("uncoalesced", "ferry", mca=(("pml_ferry_coalesce", "0"),))
    return [
        Group(
            "coalesce",
            "TCP: post messages each way, compute for 100 us, wait",
            TCP,
            (replace(joined, mca=()), apart, OB1, UCX),
            (apart.name,),
            (*rows.post_compute_wait((6, 26), (8, KIB)), rows.TASK_FARM),
            stretch=4,
        ),
        Group(
            "coalesce-ucp",
            "ring off: post messages each way, compute for 100 us, wait",
            NODE,
            (*(replace(one, mca=(*one.mca, *PLAIN_UCP)) for one in (joined, apart)), UCX),
            (apart.name,),
            rows.post_compute_wait((26, 64), (8,)),
            stretch=4,
        ),
        Group(
            "oversubscribed",
            "8 ranks on two cores",
            Setting(ranks=8),
            ALL,
            STOCK,
            rows.OVERSUBSCRIBED,
            stretch=12,
        ),
        *(overlap_group(on) for on in (ON_NODE, RINGS_OFF, ON_TCP)),
        *mixed_groups(),
        sweep_group("sweep", NODE, sizes or rows.SWEEP_SIZES),
        sweep_group("sweep-tcp", TCP, sizes or rows.COARSE_SIZES),
        Group(
            "apps",
            "programs that others wrote",
            NODE,
            ALL,
            STOCK,
            rows.APPLICATIONS,
            Method.APPLICATIONS,
        ),
        one_sided_applications(),
        *(scale_group(ranks) for ranks in (2, 16, 64)),
    ]


def network_groups(sizes: list[int] | None) -> list[Group]:
    return [
        message_group("network", "", ON_NETWORK, rows.untargeted(rows.NODE)),
        *(
            window_group(f"network-{name}", name, ON_NETWORK, rows.untargeted(rows.windows(name)))
            for name in ("allocated", "created")
        ),
        sweep_group("network-sweep", NETWORK, sizes or rows.SWEEP_SIZES),
    ]


def without_pt2pt(group: Group) -> Group:
    """For Open MPI 5.0, where osc/rdma has taken over from osc/pt2pt, on TCP too."""

    def heir(name: str) -> str:
        return name.replace("pt2pt", "rdma")

    contenders = (
        replace(one, name=heir(one.name), osc=one.osc and heir(one.osc)) for one in group.contenders
    )
    return replace(
        group,
        contenders=tuple(dict.fromkeys(contenders)),
        references=tuple(dict.fromkeys(map(heir, group.references))),
        twins=group.twins and (heir(group.twins[0]), heir(group.twins[1])),
        aside=None if group.aside == "ob1+pt2pt" else group.aside,
    )
