"""The lab's side."""

import json
import math
import threading
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, Unpack, overload

from . import _answers, _native
from ._answers import Answer, Answers
from ._progress import Progress, Shown
from ._samples import Given, PathName, ReadingOptions, gather, reading
from ._words import words
from .errors import InputError

if TYPE_CHECKING:
    import pandas


@dataclass(frozen=True)
class ModelInfo:
    """One of a server's models, with the fields of `onn-client models --json`."""

    name: str
    notice: str
    input: str
    task: str
    classes: int
    protocol: str
    reveal: str
    noise: float | None
    bytes_per_query: int
    queries_left: int | None
    tokenizer_bytes: int | None
    table: dict[str, Any] | None


class Client:
    """Asks one model of a server, which sees neither the samples nor the answers.

    It connects when it is first used, and again if the connection is lost. Threads that share it take turns.
    """

    def __init__(
        self,
        address: str | None = None,
        *,
        credentials: PathName | None = None,
        model: str | None = None,
        expect: str | None = None,
        timeout: float | None = None,
        retries: int | None = None,
        cache_dir: PathName | None = None,
        cache_limit: int | None = None,
    ) -> None:
        """Each is the option of `onn-client` with that name, and `address` is its `--server`."""
        options = {"server": address, "credentials": credentials, "model": model, "expect": expect}
        limits = {"timeout": timeout and math.ceil(timeout), "retries": retries, "cache_dir": cache_dir, "cache_limit": cache_limit}
        self._session = _native.Session(words({**options, **limits}))
        self._address = self._session.address
        self._turn = threading.Lock()

    @overload
    def predict(  # type: ignore[overload-overlap]
        self,
        samples: PathName | bytes | Mapping[str, object] | Sequence[float],
        *,
        generate: int | None = None,
        progress: Progress = None,
        **options: Unpack[ReadingOptions],
    ) -> Answer | Any: ...
    @overload
    def predict(
        self,
        samples: "Sequence[object] | Iterator[object] | pandas.DataFrame",
        *,
        generate: int | None = None,
        progress: Progress = None,
        **options: Unpack[ReadingOptions],
    ) -> Answers: ...
    @overload
    def predict(
        self,
        samples: object,
        *,
        generate: int | None = None,
        progress: Progress = None,
        **options: Unpack[ReadingOptions],
    ) -> Answer | Any: ...
    def predict(
        self,
        samples: object,
        *,
        generate: int | None = None,
        progress: Progress = None,
        **options: Unpack[ReadingOptions],
    ) -> Answer | Answers:
        """The `Answer` for one picture, row or text, or the `Answers` for a list, a stack, a table or a folder.

        One sample that gets no answer raises. Among several it has an `error`, and the call warns. Any exception, and
        Ctrl-C too, has the `answers` that came before it.
        """
        if generate is not None and generate < 1:
            raise InputError("`generate` is a number of tokens, from 1")
        with self._turn, Shown(progress) as show:
            if not self._session.is_open:
                self._layout = self._session.open(show)
            given = gather(samples, self._layout)
            lines, error = self._session.ask(given.sources, reading(options), generate or 0, show)
            answers = _answers.parse(lines, self._layout["labels"], given)
        if error is not None:
            error.answers = answers  # type: ignore[attr-defined]
            raise error
        _answers.raise_if_unread(answers, given.is_one or given.rows is not None)
        if _is_one_sample(given, answers):
            if answers[0].error:
                raise answers[0].error
            return answers[0]
        _answers.warn_of_failures(answers)
        return answers

    def models(self) -> list[ModelInfo]:
        """The server's models, its default first."""
        with self._turn, Shown(None) as show:
            return [ModelInfo(**fields) for fields in json.loads(self._session.models(show))]

    def close(self) -> None:
        """Hangs up. A later call connects again."""
        with self._turn:
            self._session.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"Client({self._address!r})"


def _is_one_sample(given: Given, answers: Answers) -> bool:
    """A folder or a table's file is a collection, however little it holds."""
    if not given.is_one or len(answers) != 1:
        return False
    source = given.sources[0]
    return not isinstance(source, Path) or not (source.is_dir() or answers[0].row)
