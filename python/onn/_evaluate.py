"""A compiled model's answers in the clear, and how good they are."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Unpack

from . import _answers, _native, errors
from ._answers import Answers
from ._model import Model, loaded
from ._progress import Progress, Shown
from ._samples import PathName, ReadingOptions, gather, reading
from ._truth import table_of, truth_of


@dataclass(frozen=True, repr=False)
class Evaluation:
    answers: Answers
    accuracy: float | None
    """From 0 to 1, if the truth is known and the model gives no values."""
    measures: dict[str, dict[str, float | None]]
    """By label, if the truth is known: `samples`, `sensitivity`, `specificity` and `auc`, or `mean_error` and `bias`."""
    summary: str
    """All that in words, with any comparison."""

    def __repr__(self) -> str:
        return self.summary or f"{len(self.answers)} answers, with no truth to measure them by"


def evaluate(
    model: Model | PathName,
    samples: object,
    *,
    truth: object = None,
    target: str | Sequence[str] = (),
    compare: object = None,
    reveal: str | None = None,
    progress: Progress = None,
    **options: Unpack[ReadingOptions],
) -> Evaluation:
    """Runs the model in the clear, with the same results as private queries unless it is approximate.

    `truth` has the right answer for each sample, or `target` names its column. `compare` has the answers of your own
    program, and `Disagreement` is raised if the model's differ by more than rounding explains.
    """
    model = loaded(model, progress)
    layout = model._native.layout()
    given, labels = gather(samples, layout), layout["labels"]
    right, theirs = truth_of(truth, target, given, labels), table_of(compare, "prediction", given, labels)
    with Shown(progress) as show:
        named = model._native, model.name
        result = _native.evaluate(named, given.sources, reading(options), right, theirs, reveal, show)
    answers, summary = _answers.parse(result["answers"], labels, given), "\n".join(result["summary"])
    _answers.raise_if_unread(answers, given.is_one or given.rows is not None)
    _answers.warn_of_failures(answers)
    if result["disagreement"]:
        error = errors._make("Disagreement", f"{result['disagreement']}\n{summary}")
        error.answers = answers
        raise error
    measures = {label: dict(own) for label, own in zip(labels, result["measures"], strict=False) if label}
    return Evaluation(answers, result["accuracy"], measures, summary)
