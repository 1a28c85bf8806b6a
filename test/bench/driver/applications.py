"""Programs from Debian's packages. Each gives seconds, by row name."""

import os
import pathlib
import re
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import dataclass

from .job import stop
from .launch import Launcher
from .model import MIB, Contender, RunError, Setting, size_text

RUN_SECONDS = 60
MELT = pathlib.Path("/usr/share/lammps/examples/melt/in.melt")
COARRAYS = "*/open-coarrays/openmpi/bin/OpenCoarrays-*-tests/coarray_distributed_transpose"
TRANSPOSE = next(pathlib.Path("/usr/lib").glob(COARRAYS), "coarray_distributed_transpose")

# Benzene. Its ranks draw tasks from a counter, and add to each other's parts of a matrix.
NWCHEM_INPUT = """\
geometry noautosym
  C 0 1.396 0; C 1.209 0.698 0; C 1.209 -0.698 0
  C 0 -1.396 0; C -1.209 -0.698 0; C -1.209 0.698 0
  H 0 2.479 0; H 2.147 1.240 0; H 2.147 -1.240 0
  H 0 -2.479 0; H -2.147 -1.240 0; H -2.147 1.240 0
end
basis; * library 6-31g; end
scf; direct; end
task scf
"""

# One value a line: a matrix of order 1500 in blocks of 80, on a grid of 1 by 2 ranks.
HPCC_INPUT = "- - - 8 1 1500 1 80 0 1 1 2 16.0 1 2 1 4 1 2 1 1 1 1 1 1 2 64 0 0 1 8 - 0 0 0 0"


def _number(pattern: str, text: str) -> float:
    found = re.search(pattern, text, re.MULTILINE)
    if found is None or float(found[1]) <= 0:
        raise RunError(f"failed: its output has no positive figure for {pattern}")
    return float(found[1])


def _hpcc(folder: pathlib.Path, _output: str) -> dict[str, float]:
    text = (folder / "hpccoutf.txt").read_text()
    _number(r"^Success=(\d)", text)
    figures = {"hpcc-random-access": 1e-9 / _number(r"^MPIRandomAccess_GUPs=(\S+)", text)}
    for name, ring in (("natural", "NaturallyOrderedRing"), ("random", "RandomlyOrderedRing")):
        latency = _number(rf"^{ring}Latency_usec=(\S+)", text)
        bandwidth = _number(rf"^{ring}Bandwidth_GBytes=(\S+)", text)
        figures[f"hpcc-{name}-ring-latency"] = 1e-6 * latency
        figures[f"hpcc-{name}-ring-per-MB"] = 1e-3 / bandwidth
    return figures


def _lammps(_folder: pathlib.Path, output: str) -> dict[str, float]:
    return {"lammps-melt": _number(r"^Loop time of (\S+)", output)}


def _netpipe(folder: pathlib.Path, _output: str) -> dict[str, float]:
    # Its time column has too few digits, so this goes back from the rate, in 2^20 bits a second.
    lines = (line.split() for line in (folder / "np.out").read_text().splitlines())
    return {
        f"netpipe-{size_text(int(size))}": 8 * int(size) / (float(rate) * MIB)
        for size, rate, _ in lines
    }


def _nwchem(_folder: pathlib.Path, output: str) -> dict[str, float]:
    _number(r"Total SCF energy = +-(230\.6236)", output)
    return {"nwchem-scf": _number(r"^ Total times .* wall: +(\S+)s", output)}


def _coarrays(_folder: pathlib.Path, output: str) -> dict[str, float]:
    return {"coarray-transpose": _number(r"^test passed: +tran_time +(\S+)", output)}


@dataclass(frozen=True)
class Application:
    command: list[str]
    packages: str
    read: Callable[[pathlib.Path, str], dict[str, float]]
    needs: pathlib.Path | None = None


APPLICATIONS = {
    "hpcc": Application(["hpcc"], "hpcc", _hpcc),
    "lammps": Application(
        ["lmp", "-in", str(MELT), "-log", "none"], "lammps and lammps-examples", _lammps, MELT
    ),
    "netpipe": Application(
        ["NPopenmpi", "-l", "8", "-u", str(MIB), "-p", "0", "-n", "200", "-o", "np.out"],
        "netpipe-openmpi",
        _netpipe,
    ),
    "nwchem": Application(["nwchem.openmpi", "benzene.nw"], "nwchem-openmpi", _nwchem),
    "coarrays": Application([str(TRANSPOSE)], "libcoarrays-openmpi-dev", _coarrays),
}


def absent(name: str) -> str | None:
    application = APPLICATIONS[name]
    if shutil.which(application.command[0]) and (application.needs or pathlib.Path()).exists():
        return None
    return f"absent: install {application.packages}"


def run(
    name: str, launcher: Launcher, setting: Setting, contender: Contender, probe: pathlib.Path
) -> tuple[dict[str, float], tuple[float, float]]:
    """The figures, and what the probe (placement.c) read at the start and the end."""
    application = APPLICATIONS[name]
    # By a link, because LD_PRELOAD cannot hold a path with a space.
    preload = f"LD_PRELOAD={os.environ.get('LD_PRELOAD', '')} ./probe.so"
    command = launcher.command(setting, contender, ["env", preload, *application.command])
    command[1:1] = ["--mca", "pml_base_verbose", "10", "-x", "OMP_NUM_THREADS=1"]
    with tempfile.TemporaryDirectory(prefix="ferry-bench.") as temporary:
        folder = pathlib.Path(temporary)
        (folder / "probe.so").symlink_to(probe)
        (folder / "hpccinf.txt").write_text("\n".join(HPCC_INPUT.split()) + "\n")
        (folder / "benzene.nw").write_text(NWCHEM_INPUT)
        process = subprocess.Popen(
            command,
            cwd=folder,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            errors="replace",
            start_new_session=True,  # see stop()
        )
        try:
            output, errors = process.communicate(timeout=RUN_SECONDS)
        except subprocess.TimeoutExpired:
            raise RunError(f"timed out: {name} took over {RUN_SECONDS} s") from None
        finally:
            stop(process)
        if process.returncode != 0:
            raise RunError(f"failed: {name} exited with status {process.returncode}\n{errors}")
        selected = re.findall(r"select: component (\w+) selected", errors)
        if selected != [contender.pml] * setting.ranks:
            raise RunError(f"failed: its ranks selected the PMLs {selected}")
        lines = re.search(r"^mpi-bench: line (\S+) (\S+)$", output, re.MULTILINE)
        if lines is None:
            raise RunError(f"failed: {probe} did not report; 'make bench-programs' builds it")
        return application.read(folder, output), (float(lines[1]), float(lines[2]))
