"""Progress bars for calls that take a while."""

import sys
import time
import warnings
from collections.abc import Callable
from typing import Any, Self, TypeAlias

Progress: TypeAlias = bool | Callable[[str, int, int], object] | None
"""Whether to show a bar, or None for a terminal or a notebook alone. A function gets the step, how much of it is done,
and its size or 0."""

_QUIET_SECONDS = 0.5


class Shown:
    """Shows the progress of one call, as the Rust library reports it."""

    def __init__(self, progress: Progress) -> None:
        self._progress = progress
        self._started = time.monotonic()
        self._step = ""
        self._bar: Any = None

    def __call__(self, step: str, done: int, total: int) -> None:
        if not step:
            return
        if callable(self._progress):
            self._progress(step, done, total)
        elif self._wants_bar() and time.monotonic() - self._started > _QUIET_SECONDS:
            self._draw(step, done, total)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.close()

    def _wants_bar(self) -> bool:
        if self._progress is None:
            return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
        return bool(self._progress)

    def _draw(self, step: str, done: int, total: int) -> None:
        if self._bar is None:
            # A notebook without widgets gets a plain bar, and needs no warning of that.
            with warnings.catch_warnings(action="ignore"):
                from tqdm.auto import tqdm

            self._bar = tqdm(desc=step, total=total or None, initial=done, leave=False, miniters=0, unit="")
        elif step != self._step or done < self._bar.n:
            self._bar.set_description(step, refresh=False)
            self._bar.reset()
        self._step = step
        self._bar.total, self._bar.unit_scale = total or None, total > 100_000
        self._bar.update(done - self._bar.n)
