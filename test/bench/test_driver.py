"""The driver's arithmetic, and what it does with jobs that misbehave, on a stand-in for mpirun."""

import json
import pathlib
import subprocess
import sys
import tempfile
import unittest
from dataclasses import replace

from driver.compare import compare, derive_untouched_peer_memory, noise
from driver.model import GroupResult, Result, Row, Sample

# Takes 1, 4 and 2 us on ferry, ob1 and ucx. FAULTS says what each does instead.
MPIRUN = """
import json, sys, time
pml = sys.argv[sys.argv.index("pml") + 1]
fault = FAULTS.get(pml)
if fault == "no start":
    sys.exit(3)
print(json.dumps({"components": {"pml": "cm" if fault == "impostor" else pml}}), flush=True)
for command in sys.stdin:
    if command.startswith("latency 8 "):
        if fault == "crash":
            sys.exit("it crashed")
        if fault == "hang":
            time.sleep(60)
    seconds = {"ferry": 1e-6, "ob1": 4e-6, "ucx": 2e-6}[pml]
    sample = {"seconds": seconds, "line_before": 5e-8, "line_after": 5e-8}
    print(json.dumps({"samples": [sample]}), flush=True)
"""


def result(target=None, **values):
    samples = {
        name: [Sample(value, place, 1) for place, theirs in places.items() for value in theirs]
        for name, places in values.items()
    }
    return Result(Row("row", "latency", target=target), samples)


def group(*results, twins=()):
    stock = ["ob1", "ucx"]
    return GroupResult("g", "", "ferry", ["ferry", *stock], stock, list(twins), None, list(results))


def verdicts(outcome):
    return [
        (one.placement, one.against, one.ratio, one.met)
        for _, comparisons in compare(outcome)
        for one in comparisons
    ]


class Comparing(unittest.TestCase):
    def test_each_placement_has_its_own_median_and_rival(self):
        row = result(
            0.7,
            ferry={"near": [1, 1, 50], "far": [6], "moved": [99, 99, 99]},
            ob1={"near": [4], "far": [8]},
            ucx={"near": [2], "far": [12]},
        )
        expected = [("near", "ucx", 0.5, True), ("far", "ob1", 0.75, False)]
        self.assertEqual(verdicts(group(row)), expected)

    def test_unlike_samples_get_no_verdict(self):
        row = result(0.7, ferry={"near": [1]}, ob1={"near": [4]}, ucx={"far": [2]})
        self.assertEqual(verdicts(group(row)), [("mixed", "ucx", 0.5, None)])

    def test_a_bare_kernel_is_set_against_the_same_rival_and_is_no_rival(self):
        row = result(0.7, ferry={"near": [3]}, ucx={"near": [4]}, bare={"near": [1], "far": [9]})
        [(_, [one])] = compare(group(row))
        self.assertEqual((one.against, one.ratio, one.bare_ratio), ("ucx", 0.75, 0.25))

    def test_a_sweep_allows_the_noise_and_no_more(self):
        stock = {"ob1": {"near": [4]}, "again": {"near": [5]}}
        rows = [result(ferry={"near": [value]}, **stock) for value in (5, 6)]
        sweep = group(*rows, twins=("ob1", "again"))
        self.assertEqual(noise(sweep), 0.25)
        self.assertEqual([met for *_, met in verdicts(sweep)], [True, False])

    def test_memory_per_untouched_peer_is_the_slope_between_job_sizes(self):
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


class Running(unittest.TestCase):
    def setUp(self):
        self.folder = pathlib.Path(self.enterContext(tempfile.TemporaryDirectory()))
        (self.folder / "mca_pml_ferry.so").touch()

    def drive(self, *options, **faults):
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

    def rows(self):
        return json.loads((self.folder / "bench.json").read_text())["groups"][0]["results"]

    def test_stock_failures_cost_only_their_row(self):
        run = self.drive(ob1="crash", ucx="hang")
        self.assertEqual(run.returncode, 0, run.stderr)
        self.assertRegex(run.stdout, r"latency-8 +near +1.00 us +failed +timed out")
        self.assertRegex(run.stdout, r"latency-256 +near .* 0.50 +0.70 +met")
        self.assertIn("it crashed", run.stderr)

    def test_a_job_on_another_pml_is_not_counted(self):
        run = self.drive(ferry="impostor", ob1="no start")
        self.assertEqual(run.returncode, 1, run.stderr)
        self.assertIn("its pml is 'cm', not ferry", run.stdout)
        self.assertEqual([list(row["samples"]) for row in self.rows()], [["ucx"], ["ucx"]])

    def test_a_component_that_is_not_installed_is_absent(self):
        run = self.drive("--rows=^created/put", "--components=ferry")
        self.assertEqual(run.returncode, 0, run.stderr)
        self.assertRegex(run.stdout, r"ferry absent: .*mca_osc_ferry.so")

    def test_saved_runs_are_printed_again_and_pooled(self):
        first = self.drive("--format=markdown")
        saved = str(self.folder / "bench.json")
        self.assertEqual(self.drive("--format=markdown", "--report", saved).stdout, first.stdout)
        self.assertRegex(self.drive("--report", saved, saved).stdout, r"latency-8 .* line +2\n")

    def test_bad_options_are_named(self):
        for option, message in (
            ("--groups=nod", "no group 'nod'"),
            ("--components=ob2", "no component 'ob2'"),
            ("--rows=nothing", "select no row"),
            ("--sizes=4X", "'4X' is not a size"),
            ("--hosts=one", "two different hosts"),
        ):
            run = self.drive(option)
            self.assertEqual(run.returncode, 2)
            self.assertIn(message, run.stderr)


if __name__ == "__main__":
    unittest.main()
