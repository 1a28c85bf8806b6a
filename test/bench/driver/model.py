"""What is measured, on what, and what came of it."""

import pathlib
from dataclasses import dataclass, field
from enum import Enum, StrEnum

KIB = 1024
MIB = 1024 * KIB
BARE = "bare"  # stands for a contender, among the samples of a row that has such a kernel
SIBLINGS = "siblings"  # the placement on two hardware threads of one core
BASELINE = "baseline"  # the contender that is another build of ferry


def size_text(size: int) -> str:
    for unit, suffix in ((MIB, "M"), (KIB, "K")):
        if size >= unit and size % unit == 0:
            return f"{size // unit}{suffix}"
    return str(size)


class RunError(Exception):
    """A job failed, hung, or ran on the wrong component."""


@dataclass(frozen=True)
class Contender:
    """One choice of components. With no osc, the job opens no window."""

    name: str
    pml: str
    osc: str | None = None
    mca: tuple[tuple[str, str], ...] = ()
    components: pathlib.Path | None = None  # of another build of ferry


class Path(Enum):
    NODE = "node"
    TCP = "tcp"
    NETWORK = "network"
    TWO_NODES = "two nodes"  # of this machine, with TCP between them


class Headline(StrEnum):
    NODE = "One node"
    RINGS_OFF = "Rings off"
    TCP = "TCP"
    NONBLOCKING = "Nonblocking collectives"
    ONE_SIDED = "One-sided"


@dataclass(frozen=True)
class Setting:
    """What all the contenders of a group have in common."""

    path: Path = Path.NODE
    ranks: int = 2
    threads: bool = False
    yields: bool = True  # when the ranks share cores
    idle_neighbours: bool = False  # each of the two ranks has one more on its node, which sleeps


@dataclass(frozen=True)
class Row:
    """Lower is better in every row. A target is the most that the ratio may be."""

    name: str
    kernel: str
    size: int = 0
    depth: int = 1
    target: float | None = None
    written: bool = False
    unit: str = "s"
    limits: tuple[str, ...] = ()  # "line", "memcpy": the larger is the limit
    bare: str | None = None  # a kernel that does the row's work with no PML
    most_seconds: float | None = None  # a target that is a time
    finishes: bool = False  # the target is only that it ends
    once: bool = False  # one iteration in a round, with no warm-up
    idles: bool = False  # it naps for most of its time, so all contenders run it at once
    most_rounds: int | None = None
    stretch: float = 1.0  # of a sample's time
    patience: float = 1.0  # of the time limit


class Method(Enum):
    KERNELS = "kernels"
    SCALE = "scale"
    APPLICATIONS = "applications"


@dataclass(frozen=True)
class Group:
    """The first contender is judged against the fastest of the references."""

    name: str
    title: str
    setting: Setting
    contenders: tuple[Contender, ...]
    references: tuple[str, ...]
    rows: tuple[Row, ...]
    method: Method = Method.KERNELS
    twins: tuple[str, str] | None = None  # a stock contender and its copy, for the noise
    aside: str | None = None  # a stock contender that gets a ratio of its own
    most_rounds: int | None = None
    stretch: float = 1.0  # of a sample's time
    headline: Headline | None = None


@dataclass(frozen=True)
class Sample:
    value: float
    placement: str  # siblings, near, far, moved (in mid-sample), or any (not measurable)
    line: float  # seconds for a cache line to cross


@dataclass
class Result:
    row: Row
    samples: dict[str, list[Sample]] = field(default_factory=dict)
    problems: dict[str, str] = field(default_factory=dict)
    memcpy: list[float] = field(default_factory=list)

    def add(self, contender: str, samples: list[Sample]) -> None:
        self.samples.setdefault(contender, []).extend(samples)

    def failure(self, contender: str) -> str | None:
        """'failed' or 'timed out'. A component that is not installed has not failed."""
        kind = self.problems.get(contender, "absent").partition(":")[0]
        return None if kind == "absent" else kind


@dataclass
class GroupResult:
    name: str
    title: str
    subject: str
    contenders: list[str]
    references: list[str]
    twins: list[str]
    aside: str | None
    results: list[Result]
    components: dict[str, dict[str, str]] = field(default_factory=dict)  # as the jobs reported
    commands: dict[str, str] = field(default_factory=dict)
    output: dict[str, str] = field(default_factory=dict)  # a healthy job has none
    headline: str | None = None

    @property
    def is_sweep(self) -> bool:
        return bool(self.twins) and self.headline is None
