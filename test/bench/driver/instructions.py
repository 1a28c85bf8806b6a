"""Instructions and system calls for each send and receive, by callgrind (see instructions.c)."""

import argparse
import pathlib
import shlex
import shutil
import sys
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

from . import catalog, table
from .job import Job
from .launch import Launcher
from .model import KIB, Contender, RunError, size_text

PROGRAM = "mpi-instructions"
SIZES = [8, KIB, 64 * KIB]
CALLS = ("MPI_Send", "MPI_Recv", "MPI_Isend", "MPI_Irecv")
PATHS = {
    "rings-off": replace(
        catalog.RINGS_OFF, contenders=(*catalog.RINGS_OFF.contenders, catalog.OB1)
    ),
    "on-tcp": replace(catalog.ON_TCP, contenders=(catalog.FERRY, catalog.UCX, catalog.OB1)),
}
JOB_SECONDS = 600
CALLGRIND = (
    "valgrind --quiet --tool=callgrind --instr-atstart=no --collect-atstart=no "
    "--collect-systime=yes --combine-dumps=yes --dump-instr=yes --dump-line=no "
    "--compress-strings=no --compress-pos=no"
)
# callgrind counts each byte of a "rep movsb" as an instruction.
PLAIN_COPIES = (
    (
        "GLIBC_TUNABLES=glibc.cpu.x86_rep_movsb_threshold=0x40000000"
        ":glibc.cpu.x86_rep_stosb_threshold=0x40000000"
    ),
    "UCX_BUILTIN_MEMCPY_MIN=inf",
    "UCX_WARN_UNUSED_ENV_VARS=n",
)
TRIGGER = "desc: Trigger: "


@dataclass
class Cost:
    functions: Counter[str] = field(default_factory=Counter)  # their own instructions
    system_calls: int = 0

    @property
    def instructions(self) -> int:
        return self.functions.total()


@dataclass
class Dump:
    label: str
    cost: Cost = field(default_factory=Cost)
    code: set[tuple[str, str]] = field(default_factory=set)  # files and addresses that ran


def dumps(lines: Iterable[str]) -> list[Dump]:
    """Without the program's own code."""
    found: list[Dump] = []
    file = function = previous = ""
    for line in lines:
        if line.startswith(TRIGGER):
            found.append(Dump(line.removeprefix(TRIGGER).removeprefix("Client Request:").strip()))
        elif line.startswith("ob="):
            file = line.strip().rpartition("/")[2]
        elif line.startswith("fn="):
            function = line.removeprefix("fn=").strip()
        # The line after "calls=" has the callee's cost once more.
        elif line.startswith("0x") and not previous.startswith("calls=") and PROGRAM not in file:
            address, instructions, system_calls, *_ = (*line.split(), "0", "0")
            found[-1].code.add((file, address))
            found[-1].cost.functions[f"{function} ({file})"] += int(instructions)
            found[-1].cost.system_calls += int(system_calls)
        previous = line
    return found


def median_costs(parts: list[Dump]) -> dict[str, Cost]:
    """By operation. A turn between two polls is idle if it ran only code that idle turns run."""
    idle = {place for part in parts if part.label == "idle" for place in part.code}
    if not idle:
        raise RunError("failed: callgrind saw no poll")
    costs: dict[str, list[Cost]] = {}
    cost = Cost()
    for part in parts:
        if part.label == "idle" or (part.label == "turn" and part.code <= idle):
            continue
        cost.functions += part.cost.functions
        cost.system_calls += part.cost.system_calls
        if part.label.startswith("MPI_"):
            costs.setdefault(part.label, []).append(cost)
            cost = Cost()
    return {
        label: sorted(each, key=lambda one: one.instructions)[len(each) // 2]
        for label, each in costs.items()
    }


def _count(
    launcher: Launcher, on: catalog.Transport, contender: Contender, program: list[str]
) -> dict[str, Cost]:
    with tempfile.TemporaryDirectory() as folder:
        profile = pathlib.Path(folder) / "callgrind.out"
        counted = f"{CALLGRIND} --callgrind-out-file={shlex.quote(str(profile))}"
        script = f'[ "$OMPI_COMM_WORLD_RANK" = 0 ] && exec {counted} "$@"; exec "$@"'
        words = ["env", *PLAIN_COPIES, "sh", "-c", script, "sh", *program]
        job = Job(launcher.command(on.setting, contender, words), contender, launcher.components)
        try:
            job.components()
        except RunError as error:
            job.close(1)
            raise RunError(f"{error}\n{job.output()}") from None
        if problem := job.close(JOB_SECONDS):
            raise RunError(f"{problem}\n{job.output()}")
        with profile.open() as lines:
            return median_costs(dumps(lines))


def _table(title: str, costs: dict[str, dict[str, Cost]], sizes: list[int]) -> Iterator[str]:
    compared = {"ferry", "ucx"} <= costs.keys()
    lines = [[title, *costs, *(["ferry / ucx"] if compared else [])]]
    for size in sizes:
        for call in CALLS:
            row = {name: own[f"{call} {size}"] for name, own in costs.items()}
            cells = [
                f"{one.instructions:,}" + (f" ({one.system_calls})" if one.system_calls else "")
                for one in row.values()
            ]
            if compared:
                cells.append(f"{row['ferry'].instructions / row['ucx'].instructions:.2f}")
            lines.append([f"{call}, {size_text(size)}", *cells])
    yield from (*table.layout(lines, markdown=True), "")


def _functions(title: str, costs: dict[str, dict[str, Cost]]) -> Iterator[str]:
    for name, own in costs.items():
        for label, cost in own.items():
            yield f"{title}, {name}, {label}: {cost.instructions}"
            yield from (f"{count:8} {where}" for where, count in cost.functions.most_common())
            yield ""


def run(options: argparse.Namespace, launcher: Launcher) -> int:
    """Raises ValueError, with a message for the user, if it cannot start."""
    program = options.program.resolve().with_name(PROGRAM)
    if shutil.which("valgrind") is None or shutil.which(program) is None:
        raise ValueError(f"--instructions needs valgrind, and {program} from 'make bench-programs'")
    if not set(options.groups or ()) <= PATHS.keys() or options.hosts:
        raise ValueError(f"--instructions has only the groups {' and '.join(PATHS)}")
    sizes = options.sizes or SIZES
    launcher = replace(launcher, stock_memory=0)
    # The ranks sleep in turns, and what the helper thread did meanwhile would go uncounted.
    extra = (("pml_ferry_progress", "off"), *((name, value) for name, value in options.mca))
    details: list[str] = []
    for on in (PATHS[name] for name in options.groups or PATHS):
        title = on.title[0].upper() + on.title[1:]
        costs = {}
        for one in on.contenders:
            if one.pml in (options.components or [one.pml]):
                tuned = replace(one, mca=one.mca + extra) if one.pml == "ferry" else one
                try:
                    costs[one.name] = _count(launcher, on, tuned, [str(program), *map(str, sizes)])
                except RunError as error:
                    print(f"{title}, {one.name} {error}", file=sys.stderr)
                    return 1
        print(*_table(title, costs, sizes), sep="\n", flush=True)
        details += _functions(title, costs)
    (options.output / "instructions.txt").write_text("\n".join(details))
    return 0
