"""The command line, and the groups and rows that it selects."""

import argparse
import pathlib
import re
import shlex
from dataclasses import replace

from . import catalog
from .launch import is_series_5
from .model import BASELINE, KIB, MIB, Contender, Group, Headline

HEADLINES = {
    "one-node": Headline.NODE,
    "rings-off": Headline.RINGS_OFF,
    "on-tcp": Headline.TCP,
    "nonblocking-collectives": Headline.NONBLOCKING,
    "one-sided": Headline.ONE_SIDED,
}

DESCRIPTION = """\
Measures ferry beside pml/ob1 and pml/ucx, and their one-sided components.

Each round starts one job per component, two ranks bound to cores. The jobs
take turns on each row and sleep meanwhile. Keep the machine otherwise idle."""

EPILOG = """\
columns:
  cores    near or far, by the bare cache-line latency before and after each
           sample. Only like samples are compared. "mixed" pools them all, when
           no placement has samples of every component, and is not judged.
           "siblings", two threads of one core, shows only if there is no other
  ratio    the first column's median over that of the fastest stock component
  X-again  a second job of a stock component, which shows the noise
  over X   the ratio to a stock component that the host does not choose by
           default there
  bare     the ratio of the same traffic with no PML: by UCP's active messages,
           or on one node by both ranks' cross-memory attach
  limit    ferry's time over the cache-line latency, or over one core's memcpy
  samples  the fewest behind either side of the ratio

rows:
  latency, strided (every second double; the size is as packed): half a round
  trip. stream, both-ways: per message, with 64 or 16 MiB in flight. Times in
  the group "written" include filling the buffer. Memory per untouched peer is
  the slope from the next smaller job, with the host's share; per busy peer, the
  growth after 32 messages to each. --list names all the rows, and
  docs/performance.md describes the others.

examples:
  make bench BENCH_ARGS='--groups headline --format headline'
  test/bench/run --report bench-results/bench.json --page docs/performance.md
  test/bench/run --groups nonblocking,created --baseline /opt/ferry
  test/bench/run --rows 'node/(latency|stream)-8$' --components ferry,ob1
  test/bench/run --rows sweep/latency --sizes 8K,32K,128K \\
      --variant pml_ferry_ring_eager_limit=65536
  test/bench/run --report bench-results/bench.json --format markdown
  UCX_NET_DEVICES=mlx5_0:1 test/bench/run --hosts node1,node2

The exit status is 1 if a job on ferry failed. A missed target does not count."""


def _names(text: str) -> list[str]:
    names = text.replace(",", " ").split()
    if not names:
        raise argparse.ArgumentTypeError("the list is empty")
    return names


def _sizes(text: str) -> list[int]:
    sizes = set()
    for name in _names(text):
        found = re.fullmatch(r"(\d+)(?:([KM])I?)?B?", name.upper())
        size = int(found[1]) * {"K": KIB, "M": MIB, None: 1}[found[2]] if found else -1
        if not 0 <= size <= 1024 * MIB:
            raise argparse.ArgumentTypeError(f"'{name}' is not a size from 0 to 1024M, such as 4K")
        sizes.add(size)
    return sorted(sizes)


def _pattern(text: str) -> re.Pattern[str]:
    try:
        return re.compile(text)
    except re.error as error:
        raise argparse.ArgumentTypeError(f"'{text}' is no regular expression: {error}") from None


def _variant(text: str) -> Contender:
    pairs = [pair.partition("=") for pair in re.split(r"[,\s]+(?=\w+=)", text.strip())]
    if not all(name and value for name, _, value in pairs):
        raise argparse.ArgumentTypeError(f"'{text}' is not NAME=VALUE[,NAME=VALUE...]")
    mca = tuple((name, value) for name, _, value in pairs)
    return Contender(text.replace("pml_ferry_", ""), "ferry", mca=mca)


def _installation(text: str) -> pathlib.Path:
    top = pathlib.Path(text).resolve()
    for pattern in ("", "lib*/openmpi/", "lib/*/openmpi/"):
        for plugin in sorted(top.glob(f"{pattern}mca_pml_ferry.so")):
            return plugin.parent
    raise argparse.ArgumentTypeError(f"there is no mca_pml_ferry.so in {top} or its lib/openmpi")


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number of at least 1")
    return int(text)


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser(
        prog="test/bench/run",
        description=DESCRIPTION,
        epilog=EPILOG,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = top.add_argument_group("what to measure").add_argument
    add("--list", action="store_true", help="name the selected rows and their targets, and stop")
    add(
        "--instructions",
        action="store_true",
        help="time nothing, and count the instructions of each send and receive with callgrind. "
        "It takes --groups rings-off or on-tcp, --components, --sizes and --mca",
    )
    add(
        "--groups",
        type=_names,
        metavar="LIST",
        help="default: all. 'headline' is every group that counts in the headline, and 'one-node', "
        "'rings-off', 'on-tcp', 'nonblocking-collectives' and 'one-sided' are its parts. "
        "'main' is a shorter choice, and 'scale' all three job sizes",
    )
    add("--rows", type=_pattern, metavar="REGEX", help="only the rows whose GROUP/ROW matches")
    add("--components", type=_names, metavar="LIST", help="any of ferry, ob1 and ucx; default: all")
    add("--sizes", type=_sizes, metavar="LIST", help="the sweeps' sizes, such as 0,100,4K,1M")
    add(
        "--mca",
        nargs=2,
        action="append",
        default=[],
        metavar=("NAME", "VALUE"),
        help="an MCA parameter for ferry's jobs; repeatable",
    )
    add(
        "--variant",
        type=_variant,
        action="append",
        default=[],
        metavar="NAME=VALUE,...",
        help="one more column: ferry with these MCA parameters; repeatable",
    )
    add(
        "--baseline",
        type=_installation,
        metavar="DIR",
        help="one more column: the build of ferry with this prefix, or with its plugins in this "
        "folder. The rows that lost over 10%% to it are listed",
    )

    add = top.add_argument_group("how").add_argument
    for option, default, text in (
        ("--rounds", 4, "rounds of fresh jobs; the costliest rows stop at 1 to 3"),
        ("--samples", 3, "samples per row, component and round"),
        ("--sample-ms", 2, "length of a sample"),
        ("--timeout", 5, "seconds that a job may overrun a row before it is ended"),
        ("--near-ns", 38, "cache-line latency below which the CPUs count as siblings in one core"),
        ("--far-ns", 140, "cache-line latency from which the cores count as far"),
    ):
        add(option, type=_count, default=default, metavar="N", help=f"{text} (default: {default})")
    add(
        "--stock-memory",
        type=int,
        default=4096,
        metavar="MIB",
        help="address space of each stock rank; 0 for no cap (default: 4096)",
    )
    add("--unbound", action="store_true", help="share the cores and yield, as on a single core")
    add(
        "--hosts",
        type=_names,
        metavar="A,B",
        help="run the network groups, with one rank on each host (untested). Both need the "
        "checkout, the build and the installation at the same paths. UCX_* variables are passed on",
    )
    add(
        "--mpirun-options",
        type=shlex.split,
        default=[],
        metavar="OPTIONS",
        help="more options for every mpirun, as in --mpirun-options='-x NAME=VALUE'",
    )

    add = top.add_argument_group("output").add_argument
    add(
        "--format",
        choices=("text", "markdown", "headline", "brief"),
        default="text",
        help="default: text. 'headline' is Markdown without the groups' tables",
    )
    add("--every-row", action="store_true", help="also print the sweeps' rows that meet the target")
    add(
        "--output",
        type=pathlib.Path,
        default=pathlib.Path("bench-results"),
        metavar="DIR",
        help="for bench.json, headline.md and the SVG curves (default: bench-results)",
    )
    add(
        "--report",
        type=pathlib.Path,
        nargs="+",
        metavar="JSON",
        help="print and draw earlier runs, with their samples pooled",
    )
    add(
        "--page",
        type=pathlib.Path,
        metavar="FILE",
        help="write the results into docs/performance.md, and redraw the figures beside it",
    )
    add("--quiet", action="store_true", help="show no progress")

    add = top.add_argument_group("set by test/bench/run, from the build").add_argument
    add("--mpirun", default="mpirun", metavar="PATH")
    add("--program", type=pathlib.Path, required=True, metavar="PATH", help="mpi-bench")
    add("--component-dir", type=pathlib.Path, required=True, metavar="DIR", help="ferry's plugins")
    return top


def _named_groups(options: argparse.Namespace) -> list[Group]:
    if options.hosts:
        if len(set(options.hosts)) != 2 or len(options.hosts) != 2:
            raise ValueError("--hosts takes two different hosts, such as node1,node2")
        groups = catalog.network_groups(options.sizes)
        sets = {"main": groups[:3]}
    else:
        groups = catalog.headline_groups() + catalog.further_groups(options.sizes)
        scale = [group for group in groups if group.name.startswith("scale-")]
        sets = {"main": [group for group in groups if group.name in catalog.MAIN], "scale": scale}
        sets["headline"] = [group for group in groups if group.headline]
        for name, headline in HEADLINES.items():
            sets[name] = [group for group in groups if group.headline is headline]
    sets |= {"all": groups} | {group.name: [group] for group in groups}
    chosen: list[Group] = []
    for name in options.groups or ["all"]:
        if name not in sets:
            raise ValueError(f"there is no group '{name}'; choose from {', '.join(sets)}")
        chosen += sets[name]
    return [group for group in groups if group in chosen]


def _contenders(group: Group, options: argparse.Namespace) -> tuple[Contender, ...]:
    extra = tuple((name, value) for name, value in options.mca)
    subject, *others = (
        replace(one, mca=extra + one.mca) if one.pml == "ferry" else one for one in group.contenders
    )
    variants = [
        replace(subject, name=variant.name, mca=subject.mca + variant.mca)
        for variant in dict.fromkeys(options.variant)
    ]
    if options.baseline:
        variants.append(replace(group.contenders[0], name=BASELINE, components=options.baseline))
    if options.format == "brief" and group.headline and group.twins:
        others = [one for one in others if one.name != group.twins[1]]
    wanted = options.components or ("ferry", *catalog.STOCK)
    return tuple(one for one in (subject, *variants, *others) if one.pml in wanted)


def select(options: argparse.Namespace) -> list[Group]:
    """Raises ValueError, with a message for the user, if the options select nothing."""
    for name in options.components or ():
        if name not in ("ferry", *catalog.STOCK):
            raise ValueError(f"there is no component '{name}'; choose from ferry, ob1, ucx")
    if options.stock_memory < 0:
        raise ValueError("--stock-memory cannot be negative")
    groups = []
    named = _named_groups(options)
    if is_series_5(options.mpirun):
        named = [catalog.without_pt2pt(group) for group in named]
    for group in named:
        rows = tuple(
            row
            for row in group.rows
            if options.rows is None or options.rows.search(f"{group.name}/{row.name}")
        )
        contenders = _contenders(group, options)
        if rows and contenders:
            groups.append(replace(group, rows=rows, contenders=contenders))
    if not groups:
        raise ValueError("these options select no row; --list alone names them all")
    return groups
