from collections.abc import Callable, Sequence
from os import PathLike
from typing import TypeAlias, TypedDict, final, type_check_only

__all__ = ["VERSION", "Model", "Proof", "Session", "client_main", "evaluate", "server_main", "to_csv"]

_Path: TypeAlias = str | PathLike[str]
_Show: TypeAlias = Callable[[str, int, int], object]
_Source: TypeAlias = tuple[str, bytes, dict[str, bytes] | None] | tuple[int, str] | _Path
_Table: TypeAlias = tuple[str, bytes] | _Path
_Truth: TypeAlias = tuple[_Table | None, list[str]]

VERSION: str

@type_check_only
class Reading(TypedDict):
    depth: int | None
    id: str | None
    column: str | None
    sheet: str | None
    truncate: bool

@type_check_only
class Layout(TypedDict):
    image: tuple[int, int, int] | None
    columns: list[str] | None
    reads_text: bool
    labels: list[str]

@type_check_only
class Evaluated(TypedDict):
    answers: str
    summary: list[str]
    accuracy: float | None
    measures: list[list[tuple[str, float | None]]]
    disagreement: str | None

@final
class Session:
    def __new__(cls, words: list[str]) -> Session: ...
    @property
    def address(self) -> str: ...
    @property
    def is_open(self) -> bool: ...
    def models(self, show: _Show) -> str: ...
    def open(self, show: _Show) -> Layout: ...
    def ask(
        self, given: Sequence[_Source], reading: Reading, new_tokens: int, show: _Show
    ) -> tuple[str, BaseException | None]: ...
    def close(self) -> None: ...

@final
class Model:
    @staticmethod
    def compile(
        onnx: _Path, calibration: _Path, truth: _Table | None, labels: list[str] | None, words: list[str], show: _Show
    ) -> Model: ...
    @staticmethod
    def load(path: _Path, show: _Show) -> Model: ...
    @staticmethod
    def options() -> list[str]: ...
    def save(self, path: _Path, show: _Show) -> None: ...
    def layout(self) -> Layout: ...
    def report(self) -> tuple[str, str, list[list[str]], str]: ...
    def fingerprint(self, show: _Show) -> str: ...

@final
class Proof:
    @staticmethod
    def make(
        model: Model, given: Sequence[_Source], options: Reading, truth: _Truth, reveal: str | None, show: _Show
    ) -> Proof: ...
    @staticmethod
    def load(path: _Path, show: _Show) -> Proof: ...
    @staticmethod
    def from_bytes(bytes: bytes) -> Proof: ...
    def to_bytes(self) -> bytes: ...
    def save(self, path: _Path) -> None: ...
    def layout(self) -> Layout: ...
    @property
    def fingerprint(self) -> str: ...
    @property
    def is_of_accuracy(self) -> bool: ...
    def verify(
        self,
        given: Sequence[_Source],
        options: Reading,
        truth: _Truth,
        expect: str | None,
        noise: float | None,
        show: _Show,
    ) -> tuple[list[str], list[str]]: ...

def evaluate(
    named: tuple[Model, str],
    given: Sequence[_Source],
    reading: Reading,
    truth: _Truth,
    predictions: _Table | None,
    reveal: str | None,
    show: _Show,
) -> Evaluated: ...
def to_csv(header: list[str], rows: list[Sequence[object]], missing: str) -> bytes: ...
def server_main(words: list[str]) -> int: ...
def client_main(words: list[str]) -> int: ...
