"""One round of groups that differ only in their rows: fresh jobs, which take turns on each row."""

import pathlib
import shlex
import time
from collections.abc import Callable
from dataclasses import dataclass
from types import TracebackType
from typing import Any, Self

from . import applications
from .compare import PLACEMENTS
from .job import START_SECONDS, Job
from .launch import Launcher
from .model import (
    BARE,
    BASELINE,
    SIBLINGS,
    Contender,
    Group,
    GroupResult,
    Method,
    Result,
    Row,
    RunError,
    Sample,
)

ENZO_SIZES = pathlib.Path(__file__).resolve().parents[2] / "data" / "enzo-message-sizes.tsv"
EXTRA_TURNS = 2
BUSY_PEER_MESSAGES = 32
BARE_ROUNDS = 2
# A rival that is this many times slower than ferry, in iterations this long, runs a row once.
FAR_BEHIND = 10
LONG_ITERATION_SECONDS = 0.02
# Between the jobs of a row that idles, so that each has the cores to itself when it wakes.
STAGGER_SECONDS = 0.05
IDLE_SECONDS = 4
# The bare kernels have a job of their own, since they start UCX a second time.
BARE_HOST = Contender(BARE, "ob1")


@dataclass(frozen=True)
class Plan:
    launcher: Launcher
    program: pathlib.Path
    samples: int
    sample_seconds: float
    timeout: float
    near_seconds: float
    far_seconds: float
    with_bare: bool

    def _placement(self, line: float) -> str:
        return (
            "far" if line >= self.far_seconds else "near" if line >= self.near_seconds else SIBLINGS
        )

    def sample(self, value: float, before: float, after: float) -> Sample:
        if before == 0:
            return Sample(value, "any", 0)
        places = {self._placement(line) for line in (before, after)}
        return Sample(value, places.pop() if len(places) == 1 else "moved", (before + after) / 2)


class Round:
    """A job that fails on a row is replaced for the next; one that cannot start is given up."""

    def __init__(self, plan: Plan, parts: list[tuple[Group, GroupResult]], number: int) -> None:
        self._plan = plan
        self._group = group = parts[0][0]
        self._outcomes = [outcome for _, outcome in parts]
        self._results = [
            result
            for outcome in self._outcomes
            for result in outcome.results
            if number < (result.row.most_rounds or number + 1)
        ]
        self._with_bare = plan.with_bare and number < BARE_ROUNDS
        self._jobs: dict[str, Job] = {}
        shift = number % len(group.contenders)
        self._contenders = group.contenders[shift:] + group.contenders[:shift]

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        trace: TracebackType | None,
    ) -> None:
        for job in self._jobs.values():
            job.dismiss()
        for job in list(self._jobs.values()):
            self._close(job.contender)

    def run(self, progress: Callable[[str], None]) -> None:
        for contender in self._contenders:
            if absence := self._plan.launcher.absent(self._group.setting, contender):
                self._give_up(contender, absence)
        {
            Method.KERNELS: self._run_kernels,
            Method.SCALE: self._run_scale,
            Method.APPLICATIONS: self._run_applications,
        }[self._group.method](progress)

    def _give_up(self, contender: Contender, problem: str) -> None:
        for result in self._results:
            result.problems.setdefault(contender.name, problem)

    def _able(self, results: list[Result]) -> list[Contender]:
        return [
            contender
            for contender in self._contenders
            if any(contender.name not in result.problems for result in results)
        ]

    def _start(self, contenders: list[Contender]) -> None:
        program = [str(self._plan.program), "--sizes", str(ENZO_SIZES)]
        if self._group.setting.threads:
            program.append("--thread-multiple")
        if self._group.setting.idle_neighbours:
            program.append("--idle-neighbours")
        launcher = self._plan.launcher
        new = [contender for contender in contenders if contender.name not in self._jobs]
        for contender in new:
            command = launcher.command(self._group.setting, contender, program)
            for outcome in self._outcomes:
                outcome.commands[contender.name] = shlex.join(command)
            self._jobs[contender.name] = Job(command, contender, launcher.folder(contender))
        for contender in new:
            try:
                self._note_components(contender, self._jobs[contender.name].components())
            except RunError as error:
                self._give_up(contender, str(error))
                self._close(contender)

    def _note_components(self, contender: Contender, loaded: dict[str, str]) -> None:
        for outcome in self._outcomes:
            outcome.components[contender.name] = loaded
        # LD_LIBRARY_PATH can give the plugins of two builds the same library.
        known = self._outcomes[0].components
        ours, theirs = (known.get(name, {}) for name in (self._outcomes[0].subject, BASELINE))
        library = ours.get("library")
        if library and library == theirs.get("library") and ours["plugin"] != theirs["plugin"]:
            raise RunError(f"failed: ferry and the baseline both loaded {library}")

    def _close(self, contender: Contender, *, failed: bool = False) -> None:
        job = self._jobs.pop(contender.name)
        problem = job.close(self._plan.timeout * self._group.setting.ranks / 2)
        if problem and not failed:
            self._give_up(contender, problem)
        if output := job.output():
            for outcome in self._outcomes:
                known = outcome.output.get(contender.name, "")
                outcome.output[contender.name] = known if output in known else known + output

    def _sample_seconds(self, row: Row) -> float:
        return 0 if row.once else self._plan.sample_seconds * self._group.stretch * row.stretch

    def _send(self, contender: Contender, row: Row, command: str) -> None:
        self._start([contender])
        if contender.name in self._jobs:
            samples = 1 if row.once else self._plan.samples
            self._jobs[contender.name].send(f"{command} {samples} {self._sample_seconds(row)}")

    def _receive(self, contender: Contender, results: list[Result], key: str) -> Any:
        """The reply, or None after noting the failure in the results."""
        if contender.name not in self._jobs:
            return None
        row = results[0].row
        patience = START_SECONDS if key == "figures" else self._plan.timeout * row.patience
        patience += (
            IDLE_SECONDS if row.idles else 4 * self._plan.samples * self._sample_seconds(row)
        )
        try:
            return self._jobs[contender.name].reply(key, patience)
        except RunError as error:
            for result in results:
                result.problems.setdefault(contender.name, str(error))
            self._close(contender, failed=True)
            return None

    def _send_row(self, contender: Contender, row: Row, kernel: str) -> None:
        buffers = "written" if row.written else "untouched"
        self._send(contender, row, f"{kernel} {row.size} {row.depth} {buffers}")

    def _receive_samples(self, contender: Contender, result: Result) -> list[Sample]:
        # Too few, or too long, to be sorted by placement.
        unplaced = result.row.once
        return [
            self._plan.sample(
                one["seconds"], 0 if unplaced else one["line_before"], one["line_after"]
            )
            for one in self._receive(contender, [result], "samples") or []
        ]

    def _samples(self, contender: Contender, result: Result, kernel: str) -> list[Sample]:
        self._send_row(contender, result.row, kernel)
        return self._receive_samples(contender, result)

    def _lagging(self, result: Result) -> list[Contender]:
        """If no placement has samples of all, those who lack the commonest one."""
        seen = {
            contender: {one.placement for one in result.samples.get(contender.name, [])}
            for contender in self._able([result])
        }
        return min(
            ([one for one in seen if place not in seen[one]] for place in (*PLACEMENTS, SIBLINGS)),
            key=len,
        )

    def _needs_turn(self, contender: Contender, result: Result) -> bool:
        first, twin = self._group.twins or ("", "")
        if contender.name == twin and first in result.problems:
            return False
        ours, theirs = (
            [one.value for one in result.samples.get(name, []) if one.placement in PLACEMENTS]
            for name in (self._outcomes[0].subject, contender.name)
        )
        if not ours or not theirs or min(theirs) < FAR_BEHIND * max(ours):
            return True
        return min(theirs) * result.row.depth < LONG_ITERATION_SECONDS

    def _take_turns(self, result: Result) -> None:
        waiting = self._able([result])
        for _ in range(1 + EXTRA_TURNS):
            for contender in waiting:
                if self._needs_turn(contender, result):
                    result.add(contender.name, self._samples(contender, result, result.row.kernel))
            waiting = self._lagging(result)

    def _idle_together(self, result: Result) -> None:
        self._start(self._able([result]))
        contenders = self._able([result])
        for contender in contenders:
            self._send_row(contender, result.row, result.row.kernel)
            time.sleep(STAGGER_SECONDS)
        for contender in contenders:
            result.add(contender.name, self._receive_samples(contender, result))

    def _run_kernels(self, progress: Callable[[str], None]) -> None:
        self._start(self._able(self._results))
        for result in self._results:
            progress(result.row.name)
            if result.row.idles:
                self._idle_together(result)
            else:
                self._take_turns(result)
            if result.row.bare and self._with_bare and BARE not in result.problems:
                result.add(BARE, self._samples(BARE_HOST, result, result.row.bare))
            if "memcpy" in result.row.limits and not result.memcpy:
                for contender in self._able([result])[:1]:
                    result.memcpy = [
                        one.value for one in self._samples(contender, result, "memcpy")
                    ]

    def _run_scale(self, progress: Callable[[str], None]) -> None:
        """One job at a time, because the start is among the figures."""
        results = self._results
        for contender in self._able(results):
            progress(contender.name)
            self._send(contender, results[0].row, f"scale 8 {BUSY_PEER_MESSAGES} untouched")
            figures = self._receive(contender, results, "figures")
            if figures is None:
                continue
            self._close(contender)
            for result in results:
                if result.row.name in figures:
                    result.add(contender.name, [Sample(figures[result.row.name], "any", 0)])

    def _run_applications(self, progress: Callable[[str], None]) -> None:
        launcher, setting = self._plan.launcher, self._group.setting
        probe = self._plan.program.parent / ".libs" / "placement.so"
        for name in dict.fromkeys(result.row.kernel for result in self._results):
            results = [result for result in self._results if result.row.kernel == name]
            for contender in self._able(results):
                progress(f"{name} on {contender.name}")
                try:
                    if absence := applications.absent(name):
                        raise RunError(absence)
                    figures, lines = applications.run(name, launcher, setting, contender, probe)
                except RunError as error:
                    for result in results:
                        result.problems[contender.name] = str(error)
                    continue
                self._note_components(contender, {"pml": contender.pml})
                self._outcomes[0].commands[contender.name] = shlex.join(
                    launcher.command(setting, contender, applications.APPLICATIONS[name].command)
                )
                for result in results:
                    sample = self._plan.sample(figures[result.row.name], *lines)
                    result.add(contender.name, [sample])
