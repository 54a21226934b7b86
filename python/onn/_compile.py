"""From an ONNX model to one that can be served."""

import os
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, TypedDict, Unpack

from . import _calibration, _native
from ._model import Model
from ._pictures import is_a
from ._progress import Progress, Shown
from ._samples import PathName
from ._truth import table_of
from ._words import words
from .errors import Error, InputError


class CompileOptions(TypedDict, total=False):
    """The options of `onn-server compile` with these names."""

    head: Literal["classes", "findings", "values", "next-token"]
    tokens: int
    first_position: int
    threshold: float | Sequence[float]
    unit: str | Sequence[str]
    target: str | Sequence[str]
    id: str
    ignore: str | Sequence[str]
    column: str
    sheet: str
    range: Mapping[str, tuple[float, float]]
    mean: float | Sequence[float]
    std: float | Sequence[float]
    window: tuple[float, float] | Sequence[tuple[float, float]]
    depth: int
    stretch: tuple[float, float]
    modality: str | Sequence[str]
    resize: int
    crop: int
    filter: Literal["bilinear", "bicubic"]
    size: int | tuple[int, int]
    channels: Literal["first", "last"]
    bgr: bool
    output_name: str
    agreement: float | str
    approximate: bool


def compile(
    model: object,
    calibration: object,
    *,
    truth: object = None,
    labels: PathName | Iterable[object] | None = None,
    tokenizer: object = None,
    name: str | None = None,
    progress: Progress = None,
    **options: Unpack[CompileOptions],
) -> Model:
    """Compiles an ONNX file, its bytes, an `onnx.ModelProto` or what `torch.onnx.export` returns.

    `calibration` is a few hundred typical samples, and `truth` their right answers, if the report is to measure them.
    `tokenizer` is a `tokenizer.json`, or a tokenizer of `tokenizers` or `transformers`.
    """
    for unknown in options.keys() - CompileOptions.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {unknown!r}")
    has_file_of_labels = isinstance(labels, str | os.PathLike)
    names = None if labels is None or isinstance(labels, str | os.PathLike) else [str(label) for label in labels]
    with tempfile.TemporaryDirectory(prefix="onn-") as temporary, Shown(progress) as show:
        folder = Path(temporary)
        onnx = _onnx_file(model, folder)
        files = {"labels": labels if has_file_of_labels else None, "tokenizer": _tokenizer_file(tokenizer, folder)}
        samples, given = _calibration.write(calibration, folder, has_texts=tokenizer is not None)
        table = table_of(truth, "truth", given, names or [])
        try:
            native = _native.Model.compile(onnx, samples, table, names, words({**options, **files}), show)
        except Error as error:
            raise type(error)(str(error).replace(temporary + os.sep, "")) from None
    return Model(native, name or onnx.stem)


def _onnx_file(model: Any, folder: Path) -> Path:
    if isinstance(model, str | os.PathLike):
        return Path(model)
    path = folder / "model.onnx"
    if isinstance(model, bytes):
        path.write_bytes(model)
    elif is_a(model, "onnx", "ModelProto"):
        path.write_bytes(model.SerializeToString())
    elif is_a(model, "torch.onnx", "ONNXProgram"):
        model.save(path)
    else:
        raise InputError(f"a {type(model).__name__} is no ONNX model; export it, as with torch.onnx or skl2onnx")
    return path


def _tokenizer_file(tokenizer: Any, folder: Path) -> PathName | None:
    if tokenizer is None or isinstance(tokenizer, str | os.PathLike):
        return tokenizer
    own = getattr(tokenizer, "backend_tokenizer", tokenizer)
    if not is_a(own, "tokenizers", "Tokenizer"):
        raise InputError(f"a {type(tokenizer).__name__} is not a tokenizer of `tokenizers`, nor one that wraps such")
    path = folder / "tokenizer.json"
    path.write_bytes(own.to_str().encode())
    return path
