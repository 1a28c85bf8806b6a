"""Runs the rounds and reports them."""

import argparse
import functools
import itertools
import shutil
import signal
import sys
import time

from . import instructions, page, plot, record, summary, table
from . import options as command_line
from .compare import derive_untouched_peer_memory
from .launch import Launcher, core_leaders
from .measure import Plan, Round
from .model import BASELINE, MIB, Group, GroupResult, Method, Result

INTERRUPTED = 130


class Progress:
    """One line that is rewritten on a terminal; elsewhere a line per group and round."""

    def __init__(self, quiet: bool) -> None:
        self._quiet = quiet
        self._start = time.monotonic()
        self._stage = ""

    def show(self, stage: str, detail: str) -> None:
        text = f"[{time.monotonic() - self._start:3.0f} s] {stage}"
        if self._quiet:
            return
        if sys.stderr.isatty():
            print(f"\r{text}: {detail}\033[K", end="", file=sys.stderr, flush=True)
        elif stage != self._stage:
            print(text, file=sys.stderr)
        self._stage = stage

    def clear(self) -> None:
        if sys.stderr.isatty() and not self._quiet:
            print("\r\033[K", end="", file=sys.stderr, flush=True)


def make_plan(options: argparse.Namespace) -> Plan:
    bound = not options.unbound and bool(options.hosts or len(core_leaders()) >= 2)
    if not bound:
        print("The ranks share cores, so these times are not ferry's best.", file=sys.stderr)
    launcher = Launcher(
        options.mpirun,
        options.component_dir.resolve(),
        ",".join(options.hosts) if options.hosts else None,
        bound,
        options.stock_memory * MIB,
        tuple(options.mpirun_options),
    )
    return Plan(
        launcher,
        options.program.resolve(),
        options.samples,
        options.sample_ms * 1e-3,
        options.timeout,
        options.near_ns * 1e-9,
        options.far_ns * 1e-9,
        options.format != "brief",
    )


def empty_outcome(group: Group) -> GroupResult:
    names = [contender.name for contender in group.contenders]
    return GroupResult(
        group.name,
        group.title,
        names[0] if group.contenders[0].pml == "ferry" else "ferry",
        names,
        [name for name in group.references if name in names],
        list(group.twins) if group.twins and group.twins[1] in names else [],
        group.aside,
        [Result(row) for row in group.rows],
        headline=group.headline,
    )


def jobs_of(part: tuple[Group, GroupResult]) -> object:
    """Starting jobs takes longer than most rows, so groups for which this is equal share them."""
    group = part[0]
    if group.method is not Method.KERNELS or not group.headline:
        return group.name
    return group.setting, group.contenders, group.most_rounds, group.stretch


def interrupt_once(number: int, _frame: object) -> None:
    """A repeat must not cut short the ending of the jobs, which has its own time limits."""
    signal.signal(number, lambda *_: None)
    raise KeyboardInterrupt


def measure(options: argparse.Namespace, groups: list[Group]) -> tuple[list[GroupResult], int]:
    """The results and the exit status. An interrupted run keeps what it has measured."""
    plan = make_plan(options)
    outcomes = [empty_outcome(group) for group in groups]
    progress = Progress(options.quiet)
    status = 0
    for ending in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, interrupt_once)
    try:
        for number in range(options.rounds):
            for _, sharing in itertools.groupby(zip(groups, outcomes, strict=True), jobs_of):
                parts = list(sharing)
                if number < (parts[0][0].most_rounds or options.rounds):
                    names = " ".join(group.name for group, _ in parts)
                    stage = f"round {number + 1} of {options.rounds}, {names}"
                    with Round(plan, parts, number) as turn:
                        turn.run(functools.partial(progress.show, stage))
    except KeyboardInterrupt:
        status = INTERRUPTED
    progress.clear()
    derive_untouched_peer_memory(outcomes)

    shown = set()
    for group, outcome in zip(groups, outcomes, strict=True):
        for contender in group.contenders:
            failed = any(result.failure(contender.name) for result in outcome.results)
            ours = contender.pml == "ferry" and contender.name != BASELINE
            output = outcome.output.get(contender.name)
            if output and (failed or ours) and output not in shown:
                shown.add(output)
                print(f"{group.name}, {contender.name} printed:\n{output}", file=sys.stderr)
            if failed and ours:
                status = status or 1
    return outcomes, status


def saved_outcomes(options: argparse.Namespace, groups: list[Group]) -> list[GroupResult]:
    saved = record.load(options.report)
    names = {group.name for group in groups}
    for outcome in saved:
        outcome.results = [
            result
            for result in outcome.results
            if (options.groups is None or outcome.name in names)
            and (options.rows is None or options.rows.search(f"{outcome.name}/{result.row.name}"))
        ]
    return [outcome for outcome in saved if outcome.results]


def report(options: argparse.Namespace, outcomes: list[GroupResult]) -> None:
    markdown = options.format != "text"
    if options.format == "brief":
        lines = list(table.brief(outcomes))
    else:
        tables = table.full(outcomes, markdown=markdown, every_row=options.every_row)
        lines = [] if options.format == "headline" else list(tables)
        lines += [*summary.whole(outcomes, markdown), *table.totals(outcomes)]
    (options.output / "headline.md").write_text("\n".join(summary.whole(outcomes, True)))
    # Not earlier: a job that dies closes its pipe too.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    print(*lines, sep="\n", flush=True)
    for outcome in outcomes:
        for path in plot.draw(outcome, options.output) if plot.has_curves(outcome) else ():
            if not options.quiet:
                print(f"Drew {path}", file=sys.stderr)


def main() -> int:
    parser = command_line.parser()
    options = parser.parse_args()
    try:
        groups = command_line.select(options)
    except ValueError as error:
        parser.error(str(error))
    except OSError as error:
        parser.error(f"cannot run {options.mpirun}: {error.strerror}")
    if options.list:
        for group in groups:
            for row in group.rows:
                print(f"{group.name}/{row.name}  {table.target_text(row, row.target)}".rstrip())
        return 0
    try:
        options.output.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        parser.error(f"cannot make --output {options.output}: {error.strerror}")
    try:
        if options.page:
            page.check(options.page)
    except (OSError, ValueError) as error:
        parser.error(f"cannot use --page {options.page}: {error}")

    if options.instructions:
        try:
            return instructions.run(options, make_plan(options).launcher)
        except ValueError as error:
            parser.error(str(error))
    if options.report:
        try:
            saved = saved_outcomes(options, groups)
        except (OSError, ValueError, KeyError, TypeError) as error:
            parser.error(f"--report takes bench.json files of this benchmark: {error}")
        if options.page:
            page.update(options.page, record.load_machine(options.report[0]), saved)
        report(options, saved)
        return 0

    for program in (options.mpirun, options.program.resolve()):
        if shutil.which(program) is None:
            parser.error(f"cannot run {program}; 'make bench-programs' builds the benchmark")
    machine = record.describe_machine(options.mpirun)
    outcomes, status = measure(options, groups)
    record.save(options.output / "bench.json", machine, outcomes)
    if options.page and status != INTERRUPTED:
        page.update(options.page, machine, outcomes)
    report(options, outcomes)
    if not options.quiet:
        print(f"Wrote {options.output / 'bench.json'}", file=sys.stderr)
    return status


if __name__ == "__main__":
    sys.exit(main())
