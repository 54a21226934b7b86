"""Zero-knowledge proofs of a model's answers or its accuracy."""

import json
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Unpack

from . import _answers, _native, errors
from ._answers import Answers
from ._model import Model, loaded
from ._progress import Progress, Shown
from ._samples import PathName, ReadingOptions, gather, reading
from ._truth import truth_of


class Proof:
    """What `prove` gives. `bytes(proof)` is its file."""

    def __init__(self, native: _native.Proof) -> None:
        self._native = native

    @property
    def fingerprint(self) -> str:
        """That of the model which it is about."""
        return self._native.fingerprint

    def save(self, path: PathName) -> None:
        """Writes its file. It replaces an earlier proof, and no other file."""
        self._native.save(path)

    def __bytes__(self) -> bytes:
        return self._native.to_bytes()

    def __repr__(self) -> str:
        return f"Proof(of {'accuracy' if self._native.is_of_accuracy else 'answers'}, by the model {self.fingerprint})"


@dataclass(frozen=True)
class Tally:
    """How many samples of one true class are answered rightly. A finding has one where `present`, and one where not."""

    class_: int
    label: str
    present: bool
    samples: int
    right: int


@dataclass(frozen=True)
class Accuracy:
    """What a proof of accuracy shows. It means something only on samples that came after the fingerprint."""

    fingerprint: str
    tallies: list[Tally]

    @property
    def accuracy(self) -> float:
        """The share of right answers, from 0 to 1. For findings it is the share of right decisions."""
        return sum(tally.right for tally in self.tallies) / sum(tally.samples for tally in self.tallies)


def prove(
    model: Model | PathName,
    samples: object,
    *,
    reveal: str | None = None,
    accuracy: bool = False,
    truth: object = None,
    target: str | Sequence[str] = (),
    progress: Progress = None,
    **options: Unpack[ReadingOptions],
) -> Proof:
    """Proves the model's answers in the form `reveal`, which is "label" by default; or only its `accuracy`."""
    if accuracy and reveal:
        raise errors.InputError("a proof of accuracy reveals no answer, so it takes no `reveal`")
    native = loaded(model, progress)._native
    layout = native.layout()
    given = gather(samples, layout)
    right = truth_of(truth, target, given, layout["labels"])
    form = None if accuracy else reveal or "label"
    with Shown(progress) as show:
        return Proof(_native.Proof.make(native, given.sources, reading(options), right, form, show))


def verify(
    proof: Proof | PathName | bytes,
    samples: object,
    *,
    expect: str | None = None,
    truth: object = None,
    target: str | Sequence[str] = (),
    noise: float | None = None,
    progress: Progress = None,
    **options: Unpack[ReadingOptions],
) -> Answers | Any:
    """The `Answers` or the `Accuracy` that a proof shows for its prover's samples, or else `InvalidProof`.

    `expect` is the fingerprint that the model's owner has published. Anyone can prove things of some model.
    """
    with Shown(progress) as show:
        if isinstance(proof, Proof):
            native = proof._native
        else:
            native = _native.Proof.from_bytes(proof) if isinstance(proof, bytes) else _native.Proof.load(proof, show)
        layout = native.layout()
        given = gather(samples, layout)
        right = truth_of(truth, target, given, layout["labels"])
        lines, caveats = native.verify(given.sources, reading(options), right, expect, noise, show)
    for caveat in caveats:
        warnings.warn(errors._with_keywords(caveat), stacklevel=2)
    if native.is_of_accuracy:
        return Accuracy(native.fingerprint, [_tally(json.loads(line)) for line in lines])
    return _answers.parse(f"[{','.join(lines)}]", layout["labels"], given)


def _tally(line: dict[str, Any]) -> Tally:
    return Tally(line["class"], line["label"], line["present"], line["samples"], line["right"])
