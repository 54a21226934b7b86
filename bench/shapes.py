"""Untrained models in shapes that nothing was tuned on, written as a folder of models."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from PIL import Image


class Network:
    """A chain of layers with random weights, on a grey or a colour image."""

    def __init__(self, height: int, width: int, colours: int = 1) -> None:
        self.size, self.colours, self.channels = (height, width), colours, colours
        self.random = np.random.default_rng(1)
        self.nodes: list[onnx.NodeProto] = []
        self.weights: list[TensorProto] = []

    def add(self, operator: str, *shape: int, **attributes: Any) -> "Network":
        inputs = [f"t{len(self.nodes)}"]
        if shape:
            values = self.random.normal(0, np.sqrt(2 / np.prod(shape[1:])), shape).astype(np.float32)
            self.weights.append(numpy_helper.from_array(values, f"w{len(self.nodes)}"))
            inputs.append(self.weights[-1].name)
            self.channels = shape[0]
        self.nodes.append(helper.make_node(operator, inputs, [f"t{len(self.nodes) + 1}"], **attributes))
        return self

    def conv(
        self, channels: int, size: int = 3, stride: int = 1, group: int = 1, activation: str = "Relu"
    ) -> "Network":
        shape = (channels, self.channels // group, size, size)
        return self.add("Conv", *shape, pads=[size // 2] * 4, strides=[stride] * 2, group=group).add(activation)

    def dense(self, outputs: int, inputs: int | None = None) -> "Network":
        return self.add("Gemm", outputs, inputs or self.channels, transB=1)

    def head(self) -> "Network":
        return self.add("GlobalAveragePool").add("Flatten").dense(10)

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True)
        image = helper.make_tensor_value_info("t0", TensorProto.FLOAT, [1, self.colours, *self.size])
        logits = helper.make_tensor_value_info(f"t{len(self.nodes)}", TensorProto.FLOAT, [1, self.channels])
        graph = helper.make_graph(self.nodes, folder.name, [image], [logits], self.weights)
        onnx.save(
            helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)], ir_version=9), folder / "model.onnx"
        )
        for split, count in (("calibration", 32), ("test", 50)):
            np.savez(folder / f"{split}.npz", images=[self._blotches() for _ in range(count)])
        colour = "gray" if self.colours == 1 else "rgb"
        steps = {"color": colour, "interpolation": "bilinear", "center_crop": None, "mean": [0.5], "std": [0.25]}
        (folder / "about.json").write_text(json.dumps({"preprocessing": steps, "data": folder.name}))

    def _blotches(self) -> Any:
        coarse = Image.fromarray(self.random.integers(0, 256, (4, 4, self.colours), dtype=np.uint8).squeeze())
        return np.asarray(coarse.resize(self.size[::-1], Image.Resampling.BICUBIC))


def vgg_16() -> Network:
    """As zkCNN proves it on CIFAR-10, with 15 million weights."""
    network = Network(32, 32, colours=3)
    for channels, layers in ((64, 2), (128, 2), (256, 3), (512, 3), (512, 3)):
        for _ in range(layers):
            network.conv(channels)
        network.add("MaxPool", kernel_shape=[2, 2], strides=[2, 2])
    return network.add("Flatten").dense(512).add("Relu").dense(512).add("Relu").dense(10)


def write(folder: Path) -> None:
    networks = {
        "wide-dense": Network(32, 32).add("Flatten").dense(2048, 1024).add("Relu").dense(2048).add("Relu").dense(10),
        "depthwise": Network(64, 64)
        .conv(32, stride=2)
        .conv(32, group=32)
        .conv(64, 1)
        .conv(64, stride=2, group=64)
        .head(),
        "smooth": Network(32, 32).conv(16, activation="Gelu").conv(32, stride=2, activation="Tanh").head(),
        "input-512": Network(512, 512).conv(8, 5, 2).conv(16, stride=2).conv(32, stride=2).head(),
        "classes-30k": Network(16, 16).add("Flatten").dense(64, 256).add("Relu").dense(30_000),
        # The second has ten times the activations of the first.
        "scale-1": Network(40, 40).conv(16).conv(16).head(),
        "scale-10": Network(128, 125).conv(16).conv(16).head(),
    }
    for name, network in networks.items():
        network.save(folder / name)
