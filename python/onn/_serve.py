"""`onn-server`, in a process of its own."""

import atexit
import contextlib
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Self

from . import errors
from ._model import Model
from ._samples import PathName
from ._words import words

_READY = "listening on "
# A server finishes the queries that it has charged for, and is killed if that takes longer.
_DRAIN_SECONDS = 60


class Server:
    """A server that runs until it is closed, its `with` block ends, or Python does."""

    def __init__(self, banner: str, log: Path, resources: contextlib.ExitStack) -> None:
        self.banner = banner
        """What it serves, and to whom."""
        self.address = banner.rpartition(_READY)[2]
        self._log, self._resources = log, resources
        atexit.register(resources.close)

    @property
    def log(self) -> str:
        """What it has written to its standard error."""
        return self._log.read_text(errors="replace")

    def close(self) -> None:
        """Stops it, once it has answered the queries that it has charged for."""
        atexit.unregister(self._resources.close)
        self._resources.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"Server({self.address!r})"


def serve(*models: Model | PathName, listen: str | None = None, **options: object) -> Server:
    """Runs `onn-server` in a process of its own, on these models or else the embedded ones, with any of its options.

    Without `listen` it is a trial: on a free port of this machine, for your own programs alone, and apart from your
    key and your clients' budgets.
    """
    with contextlib.ExitStack() as resources:
        folder = Path(resources.enter_context(tempfile.TemporaryDirectory(prefix="onn-")))
        trial = {"listen": "127.0.0.1:0", "state_dir": folder / "state"}
        files = [f"--model={_file(model, folder / str(index))}" for index, model in enumerate(models)]
        arguments = files + words({**({"listen": listen} if listen else trial), **options})
        log = folder / "log"
        banner = _banner(resources.enter_context(_process(arguments, log)), log)
        return Server(banner, log, resources.pop_all())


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


def _banner(process: "subprocess.Popen[str]", log: Path) -> str:
    """Waits until it listens."""
    banner = ""
    for line in process.stdout or ():
        banner += line
        if line.startswith(_READY):
            return banner.strip()
    status, said = process.wait(), log.read_text(errors="replace")
    cause = re.search(r"^error: (.*?)(\n\n|\Z)", said, re.MULTILINE | re.DOTALL)
    message = cause[1].strip() if cause else f"it ended with status {status}: {said}"
    raise errors._make("ServerError", f"the server did not start: {message}")
