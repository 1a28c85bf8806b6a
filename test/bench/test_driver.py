"""The driver's arithmetic, and what it does with jobs that misbehave, on a stand-in for mpirun."""

import json
import pathlib
import subprocess
import sys
import tempfile
import unittest
from dataclasses import replace
from typing import Any

from driver import digest, headline, instructions
from driver.compare import compare, derive_untouched_peer_memory, noise
from driver.model import GroupResult, Headline, Result, Row, Sample
from driver.page import BLOCK

# Takes 1, 4 and 2 us on ferry, ob1 and ucx, and 0.5 us on the build of ferry in the folder "old".
# FAULTS says what each does instead.
MPIRUN = """
import json, sys, time
pml = sys.argv[sys.argv.index("pml") + 1]
components = {"pml": pml}
if pml == "ferry":
    folder = sys.argv[sys.argv.index("opal_mca_base_component_path") + 1].rpartition(":")[0]
    pml = "old" if folder.endswith("/old/lib/openmpi") else pml
    plugin = "/elsewhere" if FAULTS.get(pml) == "other plugin" else folder
    library = "/elsewhere" if FAULTS.get("ferry") == "one library" else folder
    components.update(plugin=f"{plugin}/mca_pml_ferry.so", library=library, ucx="1.2.3")
fault = FAULTS.get(pml)
if fault == "impostor":
    components["pml"] = "cm"
if fault == "no start":
    sys.exit(3)
print(json.dumps({"components": components}), flush=True)
for command in sys.stdin:
    if command.startswith("latency 8 "):
        if fault == "crash":
            sys.exit("it crashed")
        if fault == "hang":
            time.sleep(60)
    seconds = {"old": 5e-7, "ferry": 1e-6, "ob1": 4e-6, "ucx": 2e-6}[pml]
    sample = {"seconds": seconds, "line_before": 5e-8, "line_after": 5e-8}
    print(json.dumps({"samples": [sample]}), flush=True)
"""


def result(target: float | None = None, /, **values: dict[str, list[float]]) -> Result:
    samples = {
        name: [Sample(value, place, 1) for place, theirs in places.items() for value in theirs]
        for name, places in values.items()
    }
    return Result(Row("row", "latency", target=target), samples)


def group(*results: Result, twins: tuple[str, ...] = ()) -> GroupResult:
    stock = ["ob1", "ucx"]
    return GroupResult("g", "", "ferry", ["ferry", *stock], stock, list(twins), None, list(results))


def verdicts(outcome: GroupResult) -> list[tuple[str, str | None, float | None, bool | None]]:
    return [
        (one.placement, one.against, one.ratio, one.met)
        for _, comparisons in compare(outcome)
        for one in comparisons
    ]


class Comparing(unittest.TestCase):
    def test_each_placement_has_its_own_median_and_rival(self) -> None:
        row = result(
            0.7,
            ferry={"near": [1, 1, 50], "far": [6], "moved": [99, 99, 99]},
            ob1={"near": [4], "far": [8]},
            ucx={"near": [2], "far": [12]},
        )
        expected = [("near", "ucx", 0.5, True), ("far", "ob1", 0.75, False)]
        self.assertEqual(verdicts(group(row)), expected)

    def test_unlike_samples_get_no_verdict(self) -> None:
        row = result(0.7, ferry={"near": [1]}, ob1={"near": [4]}, ucx={"far": [2]})
        self.assertEqual(verdicts(group(row)), [("mixed", "ucx", 0.5, None)])

    def test_siblings_count_only_where_there_is_no_other_placement(self) -> None:
        both = result(ferry={"near": [1], "siblings": [9]}, ucx={"near": [2], "siblings": [3]})
        only = result(ferry={"near": [1], "siblings": [9]}, ucx={"siblings": [3]})
        expected = [("near", "ucx", 0.5, None), ("siblings", "ucx", 3, None)]
        self.assertEqual(verdicts(group(both, only)), expected)

    def test_a_target_may_be_a_time_or_only_to_finish(self) -> None:
        rows = [result(ferry={"any": [value]}, ucx={"any": [1]}) for value in (4, 6, 99, 1)]
        for row in rows[:2]:
            row.row = replace(row.row, most_seconds=5)
        for row in rows[2:]:
            row.row = replace(row.row, finishes=True)
        rows[3].problems["ferry"] = "timed out: in its second round"
        self.assertEqual([met for *_, met in verdicts(group(*rows))], [True, False, True, False])

    def test_a_bare_kernel_is_set_against_the_same_rival_and_is_no_rival(self) -> None:
        row = result(0.7, ferry={"near": [3]}, ucx={"near": [4]}, bare={"near": [1], "far": [9]})
        [(_, [one])] = compare(group(row))
        self.assertEqual((one.against, one.ratio, one.bare_ratio), ("ucx", 0.75, 0.25))

    def test_a_sweep_allows_the_noise_and_no_more(self) -> None:
        stock: dict[str, Any] = {"ob1": {"near": [4]}, "again": {"near": [5]}}
        rows = [result(ferry={"near": [value]}, **stock) for value in (5, 6)]
        sweep = group(*rows, twins=("ob1", "again"))
        self.assertEqual(noise(sweep), 0.25)
        self.assertEqual([met for *_, met in verdicts(sweep)], [True, False])

    def test_memory_per_untouched_peer_is_the_slope_between_job_sizes(self) -> None:
        jobs = []
        for ranks, memory in ((2, 1000), (16, 2400), (64, 2880)):
            rows = [
                Result(Row(f"memory-{name}", "scale"))
                for name in ("after-init", "per-untouched-peer")
            ]
            rows[0].add("ferry", [Sample(memory, "any", 0)])
            jobs.append(replace(group(*rows), name=f"scale-{ranks}"))
        derive_untouched_peer_memory(jobs)
        self.assertEqual([job.results[1].samples["ferry"][0].value for job in jobs[1:]], [100, 10])


def path(**rows: dict[str, Any]) -> list[GroupResult]:
    """One headline's rows, where the faster stock component takes 100 and its twin 110."""
    results = []
    for name, times in rows.items():
        times = {"ob1": 100, "again": 110, "ucx": 300} | times
        row = result(**{who: {"near": [time] * 3} for who, time in times.items() if time})
        row.row = replace(row.row, name=name)
        row.problems = {who: "timed out: no answer" for who, time in times.items() if not time}
        results.append(row)
    return [replace(group(*results, twins=("ob1", "again")), headline=Headline.TCP)]


class Summing(unittest.TestCase):
    def test_mean_worst_row_and_noise(self) -> None:
        [tcp] = headline.summaries(path(a={"ferry": 25}, b={"ferry": 108}, c={"ferry": 800}))
        self.assertAlmostEqual(tcp.geometric_mean or 0, (0.25 * 1.08 * 8) ** (1 / 3))
        self.assertAlmostEqual(tcp.noise or 0, 0.1)
        self.assertEqual((tcp.name, tcp.worst_row, tcp.worst_ratio), ("TCP", "g/c", 8))
        self.assertEqual((tcp.faster, tcp.level, tcp.slower), (["g/a"], ["g/b"], ["g/c"]))

    def test_a_noisy_row_excuses_only_itself(self) -> None:
        quiet = {f"quiet{i}": {"ferry": 100} for i in range(10)}
        rows = path(noisy={"ferry": 150, "again": 200}, slow={"ferry": 150}, **quiet)
        self.assertEqual(headline.summaries(rows)[0].slower, ["g/slow"])

    def test_a_hang_is_the_worst_row_and_one_of_every_rival_gives_no_ratio(self) -> None:
        alone = {"ferry": 1, "ob1": None, "again": None, "ucx": None}
        [tcp] = headline.summaries(path(a={"ferry": 900}, hangs={"ferry": None}, alone=alone))
        self.assertEqual((tcp.worst_row, tcp.worst_ratio), ("g/hangs", None))
        self.assertEqual((tcp.failed, tcp.unrivalled), (["g/hangs"], ["g/alone"]))
        self.assertAlmostEqual(tcp.geometric_mean or 0, 9)

    def test_a_row_counts_once_and_a_rare_placement_not_at_all(self) -> None:
        rows = path(both={"ferry": 50}, rare={"ferry": 100})
        for row, count in zip(rows[0].results, (3, 1), strict=True):
            for name, time in (("ferry", 200), ("ob1", 100), ("ucx", 300)):
                row.add(name, [Sample(time, "far", 1)] * count)
        [tcp] = headline.summaries(rows)
        self.assertAlmostEqual(tcp.geometric_mean or 0, 1)
        self.assertEqual((tcp.slower, tcp.level), (["g/both"], ["g/rare"]))

    def test_losses_to_the_baseline(self) -> None:
        rows = path(
            kept={"ferry": 54, "baseline": 50},
            lost={"ferry": 56, "baseline": 50},
            broken={"ferry": None, "baseline": 50},
            mended={"ferry": 50, "baseline": None},
        )
        self.assertEqual([row.name for row in headline.losses(rows)], ["g/broken", "g/lost"])

    def test_the_digest_says_what_is_faster_level_slower_and_failed(self) -> None:
        times = {"latency-8": 50, "stream-8": 105, "exchange-8": 400, "bcast-8": None}
        [tcp] = path(**{name: {"ferry": time} for name, time in times.items()})
        text = "\n".join(digest.lines([replace(tcp, name="tcp")], 200))
        for expected in (
            "ferry is **slower** for messages over TCP (28% more time).",
            "1 faster, 1 level and 1 slower",
            "failed or timed out in tcp/bcast-8",
            "The worst is [tcp/exchange-8](#rows): 400 s against 100 s.",
            "| ferry's time over stock's | TCP |",
            "| Ping-pong, under 16 KiB | faster, 0.50 |",
            "| Message rate, under 16 KiB | level, 1.05 |",
            "| Both ranks send at once | **slower, 4.00** |",
            "| Collectives | **failed** |",
        ):
            self.assertIn(expected, text)


class Counting(unittest.TestCase):
    def test_idle_turns_the_program_and_callees_are_left_out(self) -> None:
        def dump(label: str, *lines: str) -> list[str]:
            return [f"desc: Trigger: Client Request: {label}", "ob=/lib/a.so", "fn=f", *lines]

        call = ("calls=1 0x9", "0x4 5000", "ob=/bin/mpi-instructions", "0x5 7000 1")
        profile = dump("idle", "0x1 10 1", "0x2 10")
        for work in (100, 900, 300):
            profile += dump("start", "0x1 1", *call)
            profile += dump("turn", "0x1 10 1") + dump("turn", "0x1 10", f"0x3 {work} 2")
            profile += dump("MPI_Recv 8", "0x2 20")
        [(label, cost)] = instructions.median_costs(instructions.dumps(profile)).items()
        self.assertEqual((label, cost.instructions, cost.system_calls), ("MPI_Recv 8", 331, 2))


class Running(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = pathlib.Path(self.enterContext(tempfile.TemporaryDirectory()))
        (self.folder / "mca_pml_ferry.so").touch()

    def drive(self, *options: str, **faults: str) -> subprocess.CompletedProcess[str]:
        mpirun = self.folder / "mpirun"
        script = f"import sys\nif '--version' in sys.argv: sys.exit()\nFAULTS = {faults}\n{MPIRUN}"
        mpirun.write_text(f"#!{sys.executable}\n{script}")
        mpirun.chmod(0o755)
        command = [sys.executable, "-B", "-m", "driver", "--rounds=1", "--timeout=1"]
        command += [f"--mpirun={mpirun}", f"--program={mpirun}", f"--component-dir={self.folder}"]
        command += [f"--output={self.folder}", "--rows=^node/latency-(8|256)$", *options]
        here = pathlib.Path(__file__).parent
        return subprocess.run(
            command, cwd=here, capture_output=True, text=True, timeout=50, check=False
        )

    def rows(self) -> Any:
        return json.loads((self.folder / "bench.json").read_text())["groups"][0]["results"]

    def test_stock_failures_cost_only_their_row(self) -> None:
        run = self.drive(ob1="crash", ucx="hang")
        self.assertEqual(run.returncode, 0, run.stderr)
        self.assertRegex(run.stdout, r"latency-8 +near +1.00 us +failed +timed out")
        self.assertRegex(run.stdout, r"latency-256 +near .* 0.50 +0.70 +met")
        self.assertIn("it crashed", run.stderr)

    def test_a_job_on_another_pml_is_not_counted(self) -> None:
        run = self.drive(ferry="impostor", ob1="no start")
        self.assertEqual(run.returncode, 1, run.stderr)
        self.assertIn("its pml is 'cm', not ferry", run.stdout)
        self.assertEqual([list(row["samples"]) for row in self.rows()], [["ucx"], ["ucx"]])

    def test_a_component_that_is_not_installed_is_absent(self) -> None:
        run = self.drive("--rows=^created/put", "--components=ferry")
        self.assertEqual(run.returncode, 0, run.stderr)
        self.assertRegex(run.stdout, r"ferry absent: .*mca_osc_ferry.so")

    def test_saved_runs_are_printed_again_and_pooled(self) -> None:
        first = self.drive("--format=markdown")
        saved = str(self.folder / "bench.json")
        self.assertEqual(self.drive("--format=markdown", "--report", saved).stdout, first.stdout)
        self.assertRegex(self.drive("--report", saved, saved).stdout, r"latency-8 .* line +2\n")

    def baseline(self) -> str:
        components = self.folder / "old" / "lib" / "openmpi"
        components.mkdir(parents=True, exist_ok=True)
        (components / "mca_pml_ferry.so").touch()
        return f"--baseline={self.folder / 'old'}"

    def test_a_hang_of_ferry_heads_the_headline_and_the_run_goes_on(self) -> None:
        run = self.drive("--format=headline", ferry="hang")
        self.assertEqual(run.returncode, 1, run.stderr)
        self.assertIn("| One node | 0.50 | node/latency-8 | timed out |", run.stdout)
        self.assertIn((self.folder / "headline.md").read_text(), run.stdout)

    def test_a_baseline_is_a_column_and_no_rival_and_may_fail(self) -> None:
        run = self.drive(self.baseline(), "--format=headline", old="crash")
        self.assertEqual(run.returncode, 0, run.stderr)
        self.assertIn("| One node | 0.50 |", run.stdout)
        self.assertIn("| node/latency-256 | 1.00 us | 500 ns | 2.00 | 0.25 |", run.stdout)
        saved = json.loads((self.folder / "bench.json").read_text())
        self.assertEqual(saved["lost_to_baseline"], ["node/latency-256"])

    def test_a_job_on_another_build_is_not_counted(self) -> None:
        run = self.drive(self.baseline(), old="other plugin")
        self.assertIn("baseline failed: it loaded /elsewhere/mca_pml_ferry.so", run.stdout)
        run = self.drive(self.baseline(), ferry="one library")
        self.assertIn("ferry and the baseline both loaded /elsewhere", run.stdout)

    def test_the_page_takes_a_run_and_keeps_its_prose(self) -> None:
        original = (pathlib.Path(__file__).parents[2] / "docs" / "performance.md").read_text()
        page = self.folder / "performance.md"
        page.write_text(original)
        run = self.drive("--rows=^node/latency", f"--page={page}", self.baseline())
        self.assertEqual(run.returncode, 0, run.stderr)
        written = page.read_text()
        self.assertEqual(BLOCK.sub("", written), BLOCK.sub("", original))
        for text in ("UCX 1.2.3", "One node: all of `node`.", "| node/latency | 0.50 | 0.50 |"):
            self.assertIn(text, written)
        figure = (self.folder / "figures" / "sweep-latency.svg").read_text()
        self.assertEqual(figure.count("<polyline"), 3)
        self.drive("--rows=.", f"--page={page}", "--report", str(self.folder / "bench.json"))
        self.assertEqual(page.read_text(), written)

    def test_bad_options_are_named(self) -> None:
        for option, message in (
            ("--groups=nod", "no group 'nod'"),
            ("--components=ob2", "no component 'ob2'"),
            ("--rows=nothing", "select no row"),
            ("--sizes=4X", "'4X' is not a size"),
            (f"--mpirun={self.folder}/none", "cannot run"),
            ("--hosts=one", "two different hosts"),
            (f"--baseline={self.folder}/none", "no mca_pml_ferry.so"),
            (f"--page={self.folder}/mca_pml_ferry.so", "needs exactly these marks"),
        ):
            run = self.drive(option)
            self.assertEqual(run.returncode, 2)
            self.assertIn(message, run.stderr)


if __name__ == "__main__":
    unittest.main()
