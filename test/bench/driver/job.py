"""A running mpi-bench, which sleeps between commands (see bench.h)."""

import contextlib
import json
import pathlib
import queue
import subprocess
import threading
import time
from typing import Any

from .model import Contender, RunError

START_SECONDS = 60
REPLIES = ('{"components":', '{"samples":', '{"figures":', '{"line":')


def stop(process: subprocess.Popen[str]) -> None:
    """Gives mpirun the time to end its ranks and remove their files.

    A second signal makes it leave them behind, so it is kept out of reach of Ctrl-C.
    """
    process.terminate()
    try:
        process.wait(10)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()


class Job:
    def __init__(self, command: list[str], contender: Contender, folder: pathlib.Path) -> None:
        self.contender = contender
        self._folder = folder
        self._components: dict[str, str] | None = None
        self._replies: queue.Queue[str | None] = queue.Queue()
        self._output: list[str] = []
        self._process = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            errors="replace",
            start_new_session=True,  # see stop()
        )
        self._readers = [
            threading.Thread(target=reader, daemon=True)
            for reader in (self._read_replies, self._read_errors)
        ]
        for reader in self._readers:
            reader.start()

    def _read_replies(self) -> None:
        for line in self._process.stdout or ():
            if line.startswith(REPLIES):
                self._replies.put(line)
            else:
                self._output.append(line)
        self._replies.put(None)

    def _read_errors(self) -> None:
        for line in self._process.stderr or ():
            self._output.append(line)

    def reply(self, key: str, seconds: float) -> Any:
        try:
            line = self._replies.get(timeout=seconds)
        except queue.Empty:
            stop(self._process)
            raise RunError(f"timed out: no answer in {seconds:g} s") from None
        if line is None:
            raise RunError(f"failed: mpirun exited with status {self._process.wait()}")
        return json.loads(line)[key]

    def components(self) -> dict[str, str]:
        """Waits until the job has started, and checks what it runs on."""
        if self._components is None:
            loaded: dict[str, str] = self.reply("components", START_SECONDS)
            wanted = {"pml": self.contender.pml}
            if self.contender.osc:
                wanted["osc"] = self.contender.osc
            for framework, name in wanted.items():
                if loaded[framework] != name:
                    raise RunError(f"failed: its {framework} is '{loaded[framework]}', not {name}")
            self._components = {framework: loaded[framework] for framework in wanted}
            if self.contender.pml == "ferry" and (plugin := loaded.get("plugin")):
                self._components |= {
                    "plugin": plugin,
                    "library": loaded["library"],
                    "ucx": loaded["ucx"],
                }
                if "rings" in loaded:
                    self._components["rings"] = loaded["rings"]
                if pathlib.Path(plugin).parent != self._folder:
                    raise RunError(f"failed: it loaded {plugin}, not the one in {self._folder}")
        return self._components

    def send(self, command: str) -> None:
        self.components()
        assert self._process.stdin is not None
        # If the job is gone, the missing reply says how it ended.
        with contextlib.suppress(BrokenPipeError):
            print(command, file=self._process.stdin, flush=True)

    def dismiss(self) -> None:
        assert self._process.stdin is not None
        with contextlib.suppress(BrokenPipeError):
            self._process.stdin.close()

    def close(self, seconds: float) -> str | None:
        """Ends the job, and says what was wrong with its end."""
        self.dismiss()
        try:
            status = self._process.wait(seconds)
            problem = f"failed: mpirun exited with status {status}" if status else None
        except subprocess.TimeoutExpired:
            stop(self._process)
            problem = f"timed out: MPI_Finalize took over {seconds:g} s"
        deadline = time.monotonic() + 1
        for reader in self._readers:
            reader.join(max(0, deadline - time.monotonic()))
        return problem

    def output(self) -> str:
        return "".join(self._output)
