"""A folder of models, with their images and their answers in floating point."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from PIL import Image


@dataclass
class Model:
    """One folder with `model.onnx` and `about.json`."""

    name: str
    onnx: Path
    about: dict[str, Any]
    calibration: Path
    images: list[Path]

    def compile_options(self) -> list[str]:
        steps = self.about["preprocessing"]
        options = ["--head", "classes", "--calibration", str(self.calibration), "--filter", steps["interpolation"]]
        for name in ("mean", "std"):
            options += [f"--{name}", ",".join(map(str, steps[name]))]
        if steps["center_crop"]:
            options += ["--resize", str(steps["resize"]["short_side"]), "--crop", str(steps["center_crop"][0])]
        return options

    def float_classes(self) -> list[int]:
        """What onnxruntime answers for each test image, prepared by PIL."""
        session = onnxruntime.InferenceSession(str(self.onnx))
        name = session.get_inputs()[0].name
        return [int(session.run(None, {name: self._tensor(path)})[0].argmax()) for path in self.images]

    def _tensor(self, path: Path) -> Any:
        steps = self.about["preprocessing"]
        image = Image.open(path).convert("L" if steps["color"] == "gray" else "RGB")
        if steps["center_crop"]:
            short, side = steps["resize"]["short_side"], steps["center_crop"][0]
            width, height = (int(short * extent / min(image.size)) for extent in image.size)
            image = image.resize((width, height), Image.Resampling[steps["interpolation"].upper()])
            left, top = round((width - side) / 2), round((height - side) / 2)
            image = image.crop((left, top, left + side, top + side))
        elif "height" in steps.get("resize", {}):
            size = steps["resize"]["width"], steps["resize"]["height"]
            image = image.resize(size, Image.Resampling[steps["interpolation"].upper()])
        pixels = (np.atleast_3d(np.asarray(image)) / 255 - steps["mean"]) / steps["std"]
        return pixels.transpose(2, 0, 1)[None].astype(np.float32)


def find(folders: list[Path]) -> list[Path]:
    """The model folders among `folders`, and directly inside them."""
    return [
        about.parent
        for folder in folders
        for pattern in ("about.json", "*/about.json")
        for about in sorted(folder.glob(pattern))
    ]


def load(folder: Path, scratch: Path) -> Model:
    about = json.loads((folder / "about.json").read_text())
    data = folder.parent / about["data"]
    calibration, test = (_images(data, split, scratch / folder.name / split) for split in ("calibration", "test"))
    return Model(folder.name, folder / "model.onnx", about, calibration, sorted(test.iterdir()))


def _images(data: Path, split: str, unpacked: Path) -> Path:
    """The folder `SPLIT`, or one with the images of `SPLIT.npz`, or else `data` itself."""
    if (data / split).is_dir():
        return data / split
    archive = data / f"{split}.npz"
    if not archive.exists():
        return data
    unpacked.mkdir(parents=True)
    for index, pixels in enumerate(np.load(archive)["images"]):
        Image.fromarray(pixels).save(unpacked / f"{index:05}.png")
    return unpacked
