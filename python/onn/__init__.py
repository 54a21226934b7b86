"""Private inference between a model's owner and a lab.

An owner calls `compile`, `evaluate`, `serve` and `prove`. A lab asks through a `Client`, and anyone can `verify`.
"""

from ._answers import Answer, Answers, Finding
from ._client import Client, ModelInfo
from ._compile import CompileOptions, compile
from ._evaluate import Evaluation, evaluate
from ._model import Model, Report, load
from ._native import VERSION as __version__
from ._proofs import Accuracy, Proof, Tally, prove, verify
from ._serve import Server, serve
from .errors import (
    BudgetSpent,
    CompileError,
    CredentialsError,
    Disagreement,
    Error,
    InputError,
    InvalidProof,
    NoAnswer,
    ServerError,
    ServerUnavailable,
    WrongModel,
)

__all__ = [
    "Accuracy",
    "Answer",
    "Answers",
    "BudgetSpent",
    "Client",
    "CompileError",
    "CompileOptions",
    "CredentialsError",
    "Disagreement",
    "Error",
    "Evaluation",
    "Finding",
    "InputError",
    "InvalidProof",
    "Model",
    "ModelInfo",
    "NoAnswer",
    "Proof",
    "Report",
    "Server",
    "ServerError",
    "ServerUnavailable",
    "Tally",
    "WrongModel",
    "__version__",
    "compile",
    "evaluate",
    "load",
    "prove",
    "serve",
    "verify",
]
