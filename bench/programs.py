"""The real programs, started and timed."""

import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.request import ProxyHandler, Request, build_opener

Words = Sequence[str | Path]

# The longest that a daemon takes to load a hint and prepare its queries.
PREPARING_SECONDS = 30


@dataclass
class Run:
    """A program that has ended."""

    output: str
    seconds: float
    megabytes: float

    def records(self) -> list[dict[str, Any]]:
        return [json.loads(line) for line in self.output.splitlines()]


def run(command: Words) -> Run:
    """Runs a program to its end, and takes its wall time and its peak memory."""
    with tempfile.NamedTemporaryFile("r") as memory:
        started = time.perf_counter()
        done = subprocess.run(
            ["/usr/bin/time", "-f", "%M", "-o", memory.name, *command], capture_output=True, text=True, check=False
        )
        seconds = time.perf_counter() - started
        if done.returncode:
            raise RuntimeError(f"{Path(command[0]).name}: {done.stderr.strip()}")
        return Run(done.stdout, seconds, int(memory.read()) * 1024 / 1e6)


def python(*arguments: str | Path) -> Run:
    """Runs `from_python.py`."""
    return run([sys.executable, "-B", Path(__file__).with_name("from_python.py"), *arguments])


def python_queries(address: str, form: str, files: Words) -> tuple[list[dict[str, Any]], dict[str, Any]]:
    """Each call's record; and for those after the first, the time of a sample and what the package adds to it."""
    done = python(address, form, *files)
    later = done.records()[1:]
    return done.records(), {
        "seconds": statistics.median(call["seconds"] / call["samples"] for call in later),
        "overhead": statistics.median(call["seconds"] / call["in_library"] - 1 for call in later),
        "memory": done.megabytes,
    }


def megabytes(record: dict[str, Any]) -> float:
    return float(record["bytes_sent"] + record["bytes_received"]) / 1e6


def summary(records: list[dict[str, Any]]) -> dict[str, Any]:
    """Time is a median. The rest are means, since silent OT sends its bytes in bursts."""
    return {
        "seconds": statistics.median(record["seconds"] for record in records),
        "megabytes": statistics.mean(map(megabytes, records)),
        "round_trips": statistics.mean(record["round_trips"] for record in records),
    }


@dataclass
class Listener:
    """A program that is running."""

    address: str
    process: int

    def megabytes(self) -> float:
        """Its peak memory so far."""
        status = Path(f"/proc/{self.process}/status").read_text()
        return int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) * 1024 / 1e6


@contextmanager
def listening(command: Words) -> Iterator[Listener]:
    """Starts a program, waits for it to name its address, and ends it afterwards."""
    with (
        tempfile.TemporaryFile("w+") as errors,
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=errors, text=True) as process,
    ):
        try:
            found = next(
                (found for line in process.stdout or [] if (found := re.match(r"listening on (\S+)", line))), None
            )
            if not found:
                errors.seek(0)
                raise RuntimeError(f"{Path(command[0]).name}: {errors.read().strip()}")
            yield Listener(found[1].rstrip(","), process.pid)
        finally:
            process.kill()


def ask_daemon(daemon: Listener, image: Path) -> dict[str, Any]:
    """One answer, timed from outside, once two queries are prepared, or the one that the server has room for."""
    web, deadline = build_opener(ProxyHandler({})), time.monotonic() + PREPARING_SECONDS
    while (status := json.load(web.open(f"{daemon.address}/status")))["circuits_ahead"] < 2:
        if time.monotonic() > deadline:
            if status["circuits_ahead"] == 1:
                break
            raise RuntimeError(f"the daemon is not ready: {status}")
        time.sleep(0.02)
    boundary = os.urandom(16).hex()
    head = f'--{boundary}\r\nContent-Disposition: form-data; name="image"; filename="{image.name}"\r\n\r\n'
    body = head.encode() + image.read_bytes() + f"\r\n--{boundary}--\r\n".encode()
    request = Request(f"{daemon.address}/classify", body, {"Content-Type": f"multipart/form-data; boundary={boundary}"})
    started = time.perf_counter()
    record = dict(json.load(web.open(request)))
    return record | {"seconds": time.perf_counter() - started}
