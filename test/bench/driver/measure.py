"""One round of a group: fresh jobs, which take turns on each row."""

import pathlib
import shlex
from collections.abc import Callable
from dataclasses import dataclass
from types import TracebackType
from typing import Any, Self

from . import applications
from .job import START_SECONDS, Job
from .launch import Launcher
from .model import BARE, Contender, Group, GroupResult, Method, Result, RunError, Sample

ENZO_SIZES = pathlib.Path(__file__).resolve().parents[2] / "data" / "enzo-message-sizes.tsv"
EXTRA_TURNS = 2
BUSY_PEER_MESSAGES = 32
# The bare kernels have a job of their own, since they start UCX a second time.
BARE_HOST = Contender(BARE, "ob1")


@dataclass(frozen=True)
class Plan:
    launcher: Launcher
    program: pathlib.Path
    samples: int
    sample_seconds: float
    timeout: float
    far_seconds: float
    with_bare: bool

    def sample(self, value: float, before: float, after: float) -> Sample:
        if before == 0:
            return Sample(value, "any", 0)
        places = {"far" if line >= self.far_seconds else "near" for line in (before, after)}
        return Sample(value, places.pop() if len(places) == 1 else "moved", (before + after) / 2)


class Round:
    """A job that fails on a row is replaced for the next; one that cannot start is given up."""

    def __init__(self, plan: Plan, group: Group, outcome: GroupResult, number: int) -> None:
        self._plan = plan
        self._group = group
        self._outcome = outcome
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
            if absence := self._plan.launcher.absent(contender):
                self._give_up(contender, absence)
        {
            Method.KERNELS: self._run_kernels,
            Method.SCALE: self._run_scale,
            Method.APPLICATIONS: self._run_applications,
        }[self._group.method](progress)

    def _give_up(self, contender: Contender, problem: str) -> None:
        for result in self._outcome.results:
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
        new = [contender for contender in contenders if contender.name not in self._jobs]
        for contender in new:
            command = self._plan.launcher.command(self._group.setting, contender, program)
            self._outcome.commands[contender.name] = shlex.join(command)
            self._jobs[contender.name] = Job(command, contender)
        for contender in new:
            try:
                self._outcome.components[contender.name] = self._jobs[contender.name].components()
            except RunError as error:
                self._give_up(contender, str(error))
                self._close(contender)

    def _close(self, contender: Contender, *, failed: bool = False) -> None:
        job = self._jobs.pop(contender.name)
        problem = job.close(self._plan.timeout * self._group.setting.ranks / 2)
        if problem and not failed:
            self._give_up(contender, problem)
        if output := job.output():
            known = self._outcome.output.get(contender.name, "")
            self._outcome.output[contender.name] = known if output in known else known + output

    def _ask(self, contender: Contender, results: list[Result], command: str, key: str) -> Any:
        """The reply, or None after noting the failure in the results."""
        self._start([contender])
        if contender.name not in self._jobs:
            return None
        patience = START_SECONDS if key == "figures" else self._plan.timeout
        seconds = self._plan.sample_seconds * self._group.stretch
        try:
            return self._jobs[contender.name].ask(
                f"{command} {self._plan.samples} {seconds}",
                key,
                patience + 4 * self._plan.samples * seconds,
            )
        except RunError as error:
            for result in results:
                result.problems.setdefault(contender.name, str(error))
            self._close(contender, failed=True)
            return None

    def _samples(self, contender: Contender, result: Result, kernel: str) -> list[Sample]:
        row = result.row
        command = f"{kernel} {row.size} {row.depth} {'written' if row.written else 'untouched'}"
        return [
            self._plan.sample(one["seconds"], one["line_before"], one["line_after"])
            for one in self._ask(contender, [result], command, "samples") or []
        ]

    def _lagging(self, result: Result) -> list[Contender]:
        """If no placement has samples of all, those who lack the commonest one."""
        seen = {
            contender: {one.placement for one in result.samples.get(contender.name, [])}
            for contender in self._able([result])
        }
        return min(
            ([one for one in seen if place not in seen[one]] for place in ("near", "far", "any")),
            key=len,
        )

    def _run_kernels(self, progress: Callable[[str], None]) -> None:
        self._start(self._able(self._outcome.results))
        for result in self._outcome.results:
            progress(result.row.name)
            waiting = self._able([result])
            for _ in range(1 + EXTRA_TURNS):
                for contender in waiting:
                    result.add(contender.name, self._samples(contender, result, result.row.kernel))
                waiting = self._lagging(result)
            if result.row.bare and self._plan.with_bare and BARE not in result.problems:
                result.add(BARE, self._samples(BARE_HOST, result, result.row.bare))
            if "memcpy" in result.row.limits and not result.memcpy:
                for contender in self._able([result])[:1]:
                    result.memcpy = [
                        one.value for one in self._samples(contender, result, "memcpy")
                    ]

    def _run_scale(self, progress: Callable[[str], None]) -> None:
        """One job at a time, because the start is among the figures."""
        results = self._outcome.results
        for contender in self._able(results):
            progress(contender.name)
            command = f"scale 8 {BUSY_PEER_MESSAGES} untouched"
            figures = self._ask(contender, results, command, "figures")
            if figures is None:
                continue
            self._close(contender)
            for result in results:
                if result.row.name in figures:
                    result.add(contender.name, [Sample(figures[result.row.name], "any", 0)])

    def _run_applications(self, progress: Callable[[str], None]) -> None:
        launcher, setting = self._plan.launcher, self._group.setting
        probe = self._plan.program.parent / ".libs" / "placement.so"
        for name in dict.fromkeys(result.row.kernel for result in self._outcome.results):
            results = [result for result in self._outcome.results if result.row.kernel == name]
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
                self._outcome.components[contender.name] = {"pml": contender.pml}
                self._outcome.commands[contender.name] = shlex.join(
                    launcher.command(setting, contender, applications.APPLICATIONS[name].command)
                )
                for result in results:
                    sample = self._plan.sample(figures[result.row.name], *lines)
                    result.add(contender.name, [sample])
