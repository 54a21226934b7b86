"""What can go wrong."""

import re
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ._answers import Answers


class Error(Exception):
    """The base of every exception of this package."""

    answers: "Answers | None" = None
    """Those that `predict` had been given before it failed."""


class InputError(Error, ValueError):
    """A sample, a file or an option cannot be used."""


class CompileError(Error):
    """The graph, its calibration samples or its options do not compile."""


class Disagreement(Error):
    """A compiled model does not give the answers of the owner's own program."""


class NoAnswer(Error):
    """The sample was sent and has no answer. A server that cheats learns about it if you react where it can see."""


class ServerUnavailable(Error, ConnectionError):
    """The server is absent, busy or silent. The same call may succeed later."""


class CredentialsError(Error):
    """The credentials are missing, damaged or revoked, or are another server's."""


class BudgetSpent(Error):
    """The budget does not cover the queries."""


class WrongModel(Error):
    """The server's model is not the expected one, or has been replaced since the last call."""


class ServerError(Error):
    """The server has refused the call, broken the protocol or failed to start."""


class InvalidProof(Error):
    """The proof does not hold, or is about another model, other samples or other noise."""


_CLASSES: dict[str, type[Error]] = {"Error": Error} | {one.__name__: one for one in Error.__subclasses__()}
_OPTION = re.compile(r"""(?<![\w"'/-])--([a-z][a-z-]*)""")
# What the libraries say of the files that stand for samples in memory.
_REWORDINGS = (
    (r"rows in memory\.csv, (row \d+) \(line \d+(?:\)|, (id (?s:.*?))\))", r"\1 \2"),
    (r"(row \d+) :", r"\1:"),
    (r"rows in memory\.csv: ", ""),
    (r'its header, on line 1, has "", ', "it has "),
    (r"--depth BITS", r"--depth, and pass pixels that are not normalised"),
)
_KEYWORDS = {"server": "address", "input": "samples"}


def _make(name: str, message: str) -> Error:
    """The exception of that class, for a message of the Rust libraries."""
    for theirs, ours in _REWORDINGS:
        message = re.sub(theirs, ours, message)
    return _CLASSES[name](_with_keywords(message))


def _with_keywords(message: str) -> str:
    """Names the programs' options as they are named here."""

    def keyword(option: re.Match[str]) -> str:
        return f"`{_KEYWORDS.get(option[1], option[1].replace('-', '_'))}`"

    return _OPTION.sub(keyword, re.sub(r"'(--[a-z-]+)[^']*'", r"\1", message))
