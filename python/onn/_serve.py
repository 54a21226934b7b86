"""`onn-server`, for as long as a `with` block lasts."""

import contextlib
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from . import errors
from ._model import Model
from ._samples import PathName
from ._words import words

_READY = "listening on "
# A server finishes the queries that it has charged for, and is killed if that takes longer.
_DRAIN_SECONDS = 60


@dataclass(frozen=True)
class Server:
    """A running server."""

    address: str
    banner: str = field(repr=False)
    """What it serves, and to whom."""
    _log: Path = field(repr=False)

    @property
    def log(self) -> str:
        """What it has written to its standard error."""
        return self._log.read_text(errors="replace")


@contextlib.contextmanager
def serve(*models: Model | PathName, listen: str | None = None, **options: object) -> Iterator[Server]:
    """Runs `onn-server` in a process of its own, on these models or else the embedded ones, with any of its options.

    Without `listen` it is a trial: on a free port of this machine, for your own programs alone, and apart from your
    key and your clients' budgets.
    """
    with tempfile.TemporaryDirectory(prefix="onn-") as temporary:
        folder = Path(temporary)
        trial = {"listen": "127.0.0.1:0", "state_dir": folder / "state"}
        files = [f"--model={_file(model, folder / str(index))}" for index, model in enumerate(models)]
        arguments = files + words({**({"listen": listen} if listen else trial), **options})
        with _process(arguments, folder / "log") as process:
            yield _once_ready(process, folder / "log")


def _file(model: Model | PathName, folder: Path) -> str:
    if not isinstance(model, Model):
        return os.fspath(model)
    folder.mkdir()
    model.save(folder / "model.onn")
    return f"{model.name}={folder / 'model.onn'}"


@contextlib.contextmanager
def _process(arguments: list[str], log: Path) -> Iterator["subprocess.Popen[str]"]:
    # With -P, no folder named onn in the current one is taken for this package.
    command = [sys.executable, "-P", "-m", "onn._programs", *arguments]
    path = os.pathsep.join(filter(None, [str(Path(__file__).parents[1]), os.environ.get("PYTHONPATH")]))
    with log.open("wb") as stderr:
        # In a session of its own, it outlives a Ctrl-C that is meant for one query.
        process = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=stderr,
            env={**os.environ, "PYTHONPATH": path},
            encoding="utf-8",
            start_new_session=True,
        )
    with process:
        try:
            yield process
        finally:
            process.terminate()
            try:
                process.wait(_DRAIN_SECONDS)
            finally:
                process.kill()


def _once_ready(process: "subprocess.Popen[str]", log: Path) -> Server:
    banner = ""
    for line in process.stdout or ():
        banner += line
        if line.startswith(_READY):
            return Server(line.removeprefix(_READY).strip(), banner.strip(), log)
    status, said = process.wait(), log.read_text(errors="replace")
    cause = re.search(r"^error: (.*?)(\n\n|\Z)", said, re.MULTILINE | re.DOTALL)
    message = cause[1].strip() if cause else f"it ended with status {status}: {said}"
    raise errors._make("ServerError", f"the server did not start: {message}")
