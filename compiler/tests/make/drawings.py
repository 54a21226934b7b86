"""Drawn shapes to train and test on, and the recording of onnxruntime's answers for them."""

from pathlib import Path
from typing import Literal

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from PIL import Image, ImageDraw

EXPORTS = Path(__file__).parent.parent / "exports"
CLASSES = ["disc", "frame", "cross", "wedge"]
SIDE, CALIBRATION, TEST, TRAINING = 16, 100, 200, 3000

Floats = NDArray[np.float32]
Scores = Literal["logits", "probabilities", "label", "values"]


def draw(count: int, seed: int) -> tuple[list[Image.Image], NDArray[np.int64]]:
    rng = np.random.default_rng(seed)
    labels = rng.integers(len(CLASSES), size=count)
    images = []
    for label in labels:
        ground, ink, streak = (
            tuple(rng.integers(least, most, size=3).tolist())
            for least, most in [(0, 128), (96, 256), (0, 256)]
        )
        image = Image.new("RGB", (SIDE, SIDE), ground)
        pen = ImageDraw.Draw(image)
        left, top = rng.integers(0, 6, size=2).tolist()
        right, bottom = rng.integers(10, SIDE, size=2).tolist()
        match CLASSES[label]:
            case "disc":
                pen.ellipse((left, top, right, bottom), ink)
            case "frame":
                pen.rectangle((left, top, right, bottom), outline=ink)
            case "cross":
                pen.line((left, top, right, bottom), ink)
                pen.line((left, bottom, right, top), ink)
            case _:
                pen.polygon([(left, top), (right, top), (left, bottom)], ink)
        pen.line(rng.integers(SIDE, size=4).tolist(), streak)
        images.append(image)
    return images, labels


def pixels(images: list[Image.Image], mode: str = "RGB") -> Floats:
    """The images on a scale from 0 to 1, with their channels last."""
    arrays = [np.atleast_3d(np.asarray(image.convert(mode))) for image in images]
    return np.asarray(np.stack(arrays) / 255, np.float32)


SHEET, _ = draw(CALIBRATION + TEST, seed=1)
TRAINING_IMAGES, TRAINING_LABELS = draw(TRAINING, seed=2)


def record(name: str, inputs: NDArray[np.generic], scores: Scores = "logits") -> None:
    """Writes the probabilities that the model's last output gives for each test image.

    With "label", the class that its first output names gets a probability of 1. With "values", the
    output is written as it is.
    """
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    # The fused 8-bit kernels overflow on processors without VNNI.
    options.graph_optimization_level = (
        onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    )
    session = onnxruntime.InferenceSession(EXPORTS / f"{name}.onnx", options)
    rows = []
    for image in inputs[CALIBRATION:]:
        outputs = session.run(None, {session.get_inputs()[0].name: image[None]})
        output = outputs[-1][0]
        if scores == "label":
            output = [name == outputs[0][0] for name in output]
        row = np.ravel(list(output.values()) if isinstance(output, dict) else output)
        row = row.astype(np.float64)
        if scores == "logits":
            row = np.exp(row - np.logaddexp.reduce(row))
        is_yes_or_no = len(row) == 1 and scores != "values"
        rows.append([1 - row[0], row[0]] if is_yes_or_no else row)
    np.array(rows, "<f4").tofile(EXPORTS / f"{name}.f32")


if __name__ == "__main__":
    sheet = np.concatenate([np.asarray(image) for image in SHEET])
    Image.fromarray(sheet).save(EXPORTS / "drawings.png", optimize=True)
