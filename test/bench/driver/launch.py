"""The mpirun command line for a contender in a setting."""

import functools
import os
import pathlib
import subprocess
from dataclasses import dataclass

from .model import Contender, Path, Setting

HARNESS = pathlib.Path(__file__).resolve().parents[2] / "harness"


def core_leaders() -> list[int]:
    """One CPU of each core that this process may use."""
    leaders: dict[str, int] = {}
    for cpu in sorted(os.sched_getaffinity(0)):
        topology = pathlib.Path(f"/sys/devices/system/cpu/cpu{cpu}/topology")
        leaders.setdefault((topology / "thread_siblings_list").read_text(), cpu)
    return list(leaders.values())


@functools.cache
def is_series_5(mpirun: str) -> bool:
    version = subprocess.run([mpirun, "--version"], capture_output=True, text=True, check=False)
    return "(Open MPI) 5." in version.stdout


@dataclass(frozen=True)
class Launcher:
    mpirun: str
    components: pathlib.Path
    hosts: str | None
    bound: bool
    stock_memory: int  # bytes of address space per rank; 0 for no cap
    mpirun_options: tuple[str, ...]

    def folder(self, contender: Contender) -> pathlib.Path:
        return contender.components or self.components

    def absent(self, setting: Setting, contender: Contender) -> str | None:
        """Names what a job needs and this machine lacks."""
        if setting.path is Path.TWO_NODES and os.geteuid() != 0:
            return "absent: only root can make two nodes of one machine"
        for framework, name in (("pml", contender.pml), ("osc", contender.osc)):
            plugin = self.folder(contender) / f"mca_{framework}_ferry.so"
            if name == "ferry" and not plugin.exists():
                return f"absent: there is no {plugin}"
        return None

    def command(self, setting: Setting, contender: Contender, program: list[str]) -> list[str]:
        own_cores = self.bound and setting.ranks == 2
        ranks = setting.ranks * (2 if setting.idle_neighbours else 1)
        words = [self.mpirun, "-n", str(ranks)]
        if os.geteuid() == 0:
            words.append("--allow-run-as-root")
        if self.hosts:
            words += ["--host", self.hosts, "--map-by", "node"]
        elif is_series_5(self.mpirun):
            words += ["--pmixmca", "ptl_base_if_include", "lo"]
        if setting.path is Path.TWO_NODES:
            words += ["--host", f"a:{ranks // 2},b:{ranks // 2}"]
            words += ["--map-by", "node" if setting.idle_neighbours else "slot"]
        by_host = own_cores and not setting.idle_neighbours
        words += ["--bind-to", "core"] if by_host else ["--oversubscribe", "--bind-to", "none"]
        for name, value in self._parameters(setting, contender, own_cores).items():
            words += ["--mca", name, value]
        for name, value in _environment(setting).items():
            words += ["-x", f"{name}={value}"]
        words += self.mpirun_options
        if not own_cores and not self.hosts:
            words += ["taskset", "--cpu-list", ",".join(map(str, core_leaders()[:2]))]
        elif not by_host and not self.hosts:
            cpu = "$((OMPI_COMM_WORLD_RANK % 2 ? {1} : {0}))".format(*core_leaders())
            words += ["sh", "-c", f'exec taskset --cpu-list {cpu} "$@"', "sh"]
        if setting.idle_neighbours and setting.path is Path.NODE:
            # Rank 0 takes no ring, so UCX carries its messages as if they came from another node.
            words += [str(HARNESS / "from-rank"), "1", "OMPI_MCA_pml_ferry_ring=0", ""]
        if contender.pml != "ferry" and self.stock_memory:
            words += ["prlimit", f"--as={self.stock_memory}"]
        return words + program

    def _parameters(
        self, setting: Setting, contender: Contender, own_cores: bool
    ) -> dict[str, str]:
        mca = {"pml": contender.pml}
        if contender.osc:
            mca["osc"] = contender.osc
        if not own_cores:
            mca["mpi_yield_when_idle"] = str(int(setting.yields))
        elif setting.idle_neighbours:
            mca["mpi_yield_when_idle"] = "0"
        if setting.path is not Path.NETWORK:
            mca["btl_tcp_if_include"] = "lo"
            shared_memory = "sm"
            if not is_series_5(self.mpirun):
                mca["oob_tcp_if_include"] = "lo"
                shared_memory = "vader"
            mca["btl"] = "self,tcp" if setting.path is Path.TCP else f"self,{shared_memory}"
        if setting.path is Path.TWO_NODES:
            mca["btl"] += ",tcp"
            mca["plm_rsh_agent"] = str(HARNESS / "enter-node")
            mca["if_base_do_not_resolve"] = "1"
        if not is_series_5(self.mpirun):
            mca["odls_base_sigkill_timeout"] = "0"  # or each hang costs two seconds more
        if contender.pml == "ucx":
            mca["pml_ucx_tls"] = mca["pml_ucx_devices"] = "any"
        if contender.pml == "ferry":
            mca["opal_mca_base_component_path"] = f"{self.folder(contender)}:SYSTEM_DEFAULT"
        return mca | dict(contender.mca)


def _environment(setting: Setting) -> dict[str, str]:
    if setting.path is Path.NETWORK:
        return {name: value for name, value in os.environ.items() if name.startswith("UCX_")}
    if setting.path is Path.TCP:
        return {"UCX_NET_DEVICES": "lo", "UCX_TLS": "tcp,self"}
    return {"UCX_NET_DEVICES": "lo"}
