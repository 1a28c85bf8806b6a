"""The JSON file: every sample, the comparisons made from them, and the machine."""

import datetime
import json
import os
import pathlib
import platform
import re
import shlex
import subprocess
import sys
from dataclasses import asdict
from typing import Any

from . import headline
from .compare import compare, noise
from .model import GroupResult, Result, Row, Sample


def describe_machine(mpirun: str) -> dict[str, Any]:
    cpu = re.search(
        r"^model name\s*: (.*)", pathlib.Path("/proc/cpuinfo").read_text(), re.MULTILINE
    )
    version = subprocess.run([mpirun, "--version"], capture_output=True, text=True, check=False)
    return {
        "date": datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds"),
        "arguments": shlex.join(sys.argv[1:]),
        "cpu": cpu[1] if cpu else platform.machine(),
        "cpus": len(os.sched_getaffinity(0)),
        "load": os.getloadavg()[0],
        "kernel": platform.release(),
        "mpirun": version.stdout.partition("\n")[0],
        "environment": {
            name: value
            for name, value in os.environ.items()
            if name.startswith(("UCX_", "OMPI_MCA_"))
        },
    }


def save(path: pathlib.Path, machine: dict[str, Any], groups: list[GroupResult]) -> None:
    saved = []
    for group in groups:
        results = [
            asdict(result) | {"comparisons": [asdict(one) for one in comparisons]}
            for result, comparisons in compare(group)
        ]
        saved.append(asdict(group) | {"noise": noise(group), "results": results})
    whole = {
        "machine": machine,
        "groups": saved,
        "headline": [asdict(summary) for summary in headline.summaries(groups)],
        "lost_to_baseline": [row.name for row in headline.losses(groups)],
    }
    path.write_text(json.dumps(whole, allow_nan=False) + "\n")


def load_machine(path: pathlib.Path) -> dict[str, Any]:
    return dict(json.loads(path.read_text())["machine"])


def _result(saved: dict[str, Any]) -> Result:
    samples = {name: [Sample(**one) for one in theirs] for name, theirs in saved["samples"].items()}
    row = Row(**saved["row"] | {"limits": tuple(saved["row"]["limits"])})
    return Result(row, samples, saved["problems"], saved["memcpy"])


def _load(path: pathlib.Path) -> list[GroupResult]:
    groups = []
    for saved in json.loads(path.read_text())["groups"]:
        del saved["noise"]
        groups.append(
            GroupResult(**saved | {"results": [_result(one) for one in saved["results"]]})
        )
    return groups


def load(paths: list[pathlib.Path]) -> list[GroupResult]:
    """Pools the samples of several runs: one run may never see the cores far apart."""
    groups: dict[str, GroupResult] = {}
    for group in (group for path in paths for group in _load(path)):
        pooled = groups.setdefault(group.name, group)
        if pooled is group:
            continue
        if pooled.contenders != group.contenders:
            raise ValueError(f"the runs measured different components in {group.name}")
        results = {result.row.name: result for result in pooled.results}
        for result in group.results:
            known = results.setdefault(result.row.name, Result(result.row))
            known.problems |= result.problems
            known.memcpy += result.memcpy
            for name, samples in result.samples.items():
                known.add(name, samples)
        pooled.results = list(results.values())
    return list(groups.values())
