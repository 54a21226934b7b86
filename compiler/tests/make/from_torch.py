"""Trains small networks of each family, and exports them from PyTorch in several forms.

Needs torch, torchvision, onnx, onnxscript, onnxruntime and pillow.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import onnx
import torch
from drawings import (
    CALIBRATION,
    EXPORTS,
    SHEET,
    TRAINING_IMAGES,
    TRAINING_LABELS,
    Floats,
    Scores,
    pixels,
    record,
)
from onnxruntime import quantization
from onnxruntime.transformers.float16 import convert_float_to_float16
from torch import Tensor, nn
from torch.nn import functional
from torchvision.models import densenet, mobilenetv2, resnet, squeezenet

INPUTS = pixels(SHEET).transpose(0, 3, 1, 2)
TRAINING = torch.from_numpy(pixels(TRAINING_IMAGES).transpose(0, 3, 1, 2).copy())
LABELS = torch.from_numpy(TRAINING_LABELS)
# The options of PyTorch's two exporters.
SCRIPT: dict[str, Any] = {"dynamo": False, "dynamic_axes": {"x": {0: "batch"}}}
DYNAMO: dict[str, Any] = {"dynamo": True, "verbose": False, "external_data": False}


class Apply(nn.Module):
    """A function of the input and of some modules."""

    def __init__(self, function: Callable[..., Tensor], *parts: nn.Module) -> None:
        super().__init__()
        self.function, self.parts = function, nn.ModuleList(parts)

    def forward(self, x: Tensor) -> Tensor:
        return self.function(x, *self.parts)


def conv(inputs: int, outputs: int, size: int = 3, **more: Any) -> nn.Module:
    more.setdefault("padding", size // 2)
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, size, **more), nn.BatchNorm2d(outputs)
    )


def pooled_head(channels: int, outputs: int = 4) -> nn.Module:
    return nn.Sequential(
        nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(channels, outputs)
    )


def small_resnet() -> nn.Module:
    def padded_skip(x: Tensor, branch: nn.Module) -> Tensor:
        return torch.relu(
            branch(x) + functional.pad(x[:, :, ::2, ::2], (0, 0, 0, 0, 2, 2))
        )

    return nn.Sequential(
        conv(3, 8, 5),
        nn.ReLU(),
        nn.MaxPool2d(3, 2, 1),
        resnet.BasicBlock(8, 8),
        Apply(padded_skip, conv(8, 12, stride=2)),
        resnet.Bottleneck(12, 4, 2, conv(12, 16, 1, stride=2)),
        pooled_head(16),
    )


def preactivation_resnet() -> nn.Module:
    def block() -> nn.Module:
        branch = nn.Sequential(
            nn.BatchNorm2d(6), nn.ReLU(), nn.Conv2d(6, 6, 3, padding=1)
        )
        return Apply(lambda x, branch: x + branch(x), branch)

    blocks = [block() for _ in range(5)]
    return nn.Sequential(
        nn.Conv2d(3, 6, 3, 2), *blocks, nn.BatchNorm2d(6), nn.ReLU(), pooled_head(6)
    )


def small_vgg() -> nn.Module:
    return nn.Sequential(
        *(conv(3, 6), nn.ReLU(), conv(6, 6), nn.ReLU(), nn.MaxPool2d(2)),
        *(conv(6, 8), nn.MaxPool2d(2), nn.ReLU(), nn.AdaptiveAvgPool2d(4)),
        Apply(lambda x: x.view(x.size(0), -1)),
        *(
            nn.Linear(128, 16),
            nn.ReLU(),
            nn.BatchNorm1d(16),
            nn.Dropout(0.1),
            nn.Linear(16, 4),
        ),
    )


def small_mobilenet() -> nn.Module:
    block = mobilenetv2.InvertedResidual
    return nn.Sequential(
        *(conv(3, 8, stride=2), nn.ReLU6()),
        *(block(8, 6, 1, 1), block(6, 6, 1, 4), block(6, 8, 2, 4), block(8, 8, 1, 4)),
        *(
            conv(8, 24, 1),
            nn.ReLU6(),
            Apply(lambda x: x.mean([2, 3])),
            nn.Linear(24, 4),
        ),
    )


def small_densenet() -> nn.Module:
    return densenet.DenseNet(4, (2, 5), 8, bn_size=2, num_classes=4)


def small_squeezenet() -> nn.Module:
    return nn.Sequential(
        *(conv(3, 8), nn.ReLU(), nn.MaxPool2d(3, 2, ceil_mode=True)),
        *(squeezenet.Fire(8, 6, 6, 6), nn.MaxPool2d(3, 2, ceil_mode=True)),
        *(squeezenet.Fire(12, 6, 8, 8), nn.Dropout(0.1), conv(16, 4, 1), nn.ReLU()),
        *(nn.AdaptiveAvgPool2d(1), nn.Flatten()),
    )


def straight_activations() -> nn.Module:
    return nn.Sequential(
        *(conv(3, 6), nn.LeakyReLU(0.1), nn.MaxPool2d(2), conv(6, 6), nn.PReLU(6)),
        *(conv(6, 12, stride=2), Apply(lambda x: x.view(-1, 6, 2, 4, 4).max(2).values)),
        *(conv(6, 6), nn.Hardtanh(), conv(6, 6, 1), nn.Hardsigmoid(), nn.Flatten()),
        *(nn.Linear(96, 24), Apply(lambda x: torch.maximum(x[:, :12], x[:, 12:]))),
        *(Apply(torch.abs), nn.Linear(12, 4), nn.LogSoftmax(1)),
    )


def smooth_activations() -> nn.Module:
    return nn.Sequential(
        *(conv(3, 6, stride=2), nn.SiLU(), conv(6, 6), nn.GELU(), nn.MaxPool2d(2)),
        *(
            conv(6, 8),
            nn.Hardswish(),
            conv(8, 8, 1),
            nn.Softplus(),
            conv(8, 8, 1),
            nn.Mish(),
        ),
        *(
            nn.Flatten(),
            nn.Linear(128, 12),
            nn.Tanh(),
            nn.Linear(12, 12),
            Apply(torch.square),
        ),
        *(nn.Linear(12, 12), nn.Sigmoid(), nn.Linear(12, 4)),
    )


def large_curves(gain: float) -> nn.Module:
    """Large enough for `layered`. The channels' scales run from 1 to `gain`."""

    def spread(channels: int) -> nn.Module:
        scales = gain ** torch.linspace(0, 1, channels)[:, None, None]
        return Apply(lambda x: x * scales)

    return nn.Sequential(
        *(conv(3, 128), spread(128), nn.SiLU()),
        *(conv(128, 128, groups=128), spread(128), nn.GELU()),
        *(conv(128, 8, 1), nn.ReLU(), conv(8, 16, stride=2), nn.ReLU()),
        pooled_head(16),
    )


def geometry() -> nn.Module:
    def shuffle(x: Tensor) -> Tensor:
        batch, channels, height, width = x.shape
        return (
            x.view(batch, 2, channels // 2, height, width)
            .transpose(1, 2)
            .reshape(x.shape)
        )

    def half(x: Tensor, branch: nn.Module) -> Tensor:
        left, right = x.chunk(2, 1)
        return torch.cat([left - right / 2, torch.relu(branch(right))], 1)

    return nn.Sequential(
        nn.ConstantPad2d((1, 2, 0, 1), 0.5),
        nn.Conv2d(3, 8, (3, 2), padding=(2, 0), dilation=(2, 1)),
        *(nn.AvgPool2d(2), nn.ReLU(), nn.BatchNorm2d(8), nn.MaxPool2d(2, 1)),
        *(
            Apply(half, conv(4, 4, groups=2)),
            Apply(shuffle),
            Apply(lambda x: x[:, :, :, 1:]),
        ),
        *(
            conv(8, 8, groups=4),
            nn.ReLU(),
            nn.AvgPool2d(3, 1, 1, count_include_pad=False),
        ),
        nn.AvgPool2d(2, ceil_mode=True),
        *(Apply(lambda x: x.permute(0, 2, 3, 1)), nn.Linear(8, 8), nn.ReLU()),
        *(
            Apply(lambda x: x.amax(2)),
            nn.Flatten(),
            nn.Linear(32, 16),
            nn.Linear(16, 4),
        ),
    )


def with_sigmoids(outputs: int) -> nn.Module:
    return nn.Sequential(
        *(conv(3, 6, stride=2), nn.ReLU(), conv(6, 12, stride=2), nn.ReLU()),
        *(pooled_head(12, outputs), nn.Sigmoid()),
    )


def squeezing() -> nn.Module:
    """With an open size, each squeeze becomes an `If`."""
    return nn.Sequential(
        *(conv(3, 8, stride=2), nn.ReLU(), conv(8, 4), nn.AvgPool2d(8)),
        Apply(lambda x: x.squeeze(3).squeeze(2)),
    )


def unsupported() -> nn.Module:
    return nn.Sequential(
        *(conv(3, 4), nn.ConvTranspose2d(4, 4, 2), nn.ReLU()),
        *(nn.ConvTranspose2d(4, 4, 2), nn.Upsample(scale_factor=2, mode="bicubic")),
        pooled_head(4),
    )


def trained(
    make: Callable[[], nn.Module],
    targets: Tensor = LABELS,
    rate: float = 0.01,
    steps: int = 250,
) -> nn.Module:
    torch.manual_seed(0)
    model = make()
    loss = nn.BCELoss() if targets.is_floating_point() else nn.CrossEntropyLoss()
    optimiser = torch.optim.Adam(model.parameters(), rate)
    for _ in range(steps):
        batch = torch.randint(len(TRAINING), (32,))
        optimiser.zero_grad()
        loss(model(TRAINING[batch]), targets[batch]).backward()
        optimiser.step()
    return model.eval()


def export(name: str, model: nn.Module, scores: Scores = "logits", **more: Any) -> None:
    path = EXPORTS / f"{name}.onnx"
    torch.onnx.export(model, (TRAINING[:1],), path, input_names=["x"], **more)
    # The newer exporter notes the source file of every node.
    proto = onnx.load(path, load_external_data=False)
    graph = proto.graph
    for part in [graph, *graph.node, *graph.input, *graph.output, *graph.value_info]:
        part.ClearField("metadata_props")
        part.ClearField("doc_string")
    path.write_bytes(proto.SerializeToString())
    record(name, INPUTS, scores)


class Batches(quantization.CalibrationDataReader):
    def __init__(self) -> None:
        self.images = iter(INPUTS[:CALIBRATION])

    def get_next(self) -> dict[str, Floats] | None:
        return next(({"x": image[None]} for image in self.images), None)


def main() -> None:
    torch.set_num_threads(1)
    for name, make, opset in [
        ("resnet", small_resnet, 11),
        ("preactivation", preactivation_resnet, 9),
        ("vgg", small_vgg, 7),
        ("mobilenet", small_mobilenet, 10),
        ("densenet", small_densenet, 13),
        ("squeezenet", small_squeezenet, 12),
        ("straight", straight_activations, 13),
        ("smooth", smooth_activations, 17),
        ("geometry", geometry, 20),
    ]:
        model = trained(make)
        export(f"{name}-script", model, opset_version=opset, **SCRIPT)
        export(f"{name}-dynamo", model, **DYNAMO)
        if name == "resnet":
            export("external", model, dynamo=True, verbose=False, external_data=True)

    export("curves-narrow", trained(lambda: large_curves(1)), **SCRIPT)
    export("curves-wide", trained(lambda: large_curves(20)), **SCRIPT)

    is_round = (LABELS == 0)[:, None].float()
    findings = torch.stack([LABELS == 0, LABELS % 2 == 1, LABELS > 1], 1).float()
    export(
        "yes-no", trained(lambda: with_sigmoids(1), is_round), "probabilities", **DYNAMO
    )
    export(
        "findings",
        trained(lambda: with_sigmoids(3), findings),
        "probabilities",
        **SCRIPT,
    )
    export("unsupported", unsupported().eval(), **DYNAMO)
    (EXPORTS / "unsupported.f32").unlink()

    open_size: dict[str, Any] = SCRIPT | {
        "dynamic_axes": {"x": {2: "height", 3: "width"}}
    }
    export("open", trained(squeezing), **open_size)

    halved = convert_float_to_float16(onnx.load(EXPORTS / "mobilenet-dynamo.onnx"))
    onnx.save(halved, EXPORTS / "float16.onnx")
    record("float16", INPUTS.astype(np.float16))
    for name, source, kind in [
        ("qdq-signed", "mobilenet-dynamo", quantization.QuantType.QInt8),
        ("qdq-unsigned", "resnet-dynamo", quantization.QuantType.QUInt8),
    ]:
        paths = EXPORTS / f"{source}.onnx", EXPORTS / f"{name}.onnx"
        quantization.quantize_static(
            *paths, Batches(), activation_type=kind, per_channel=True
        )
        record(name, INPUTS)


if __name__ == "__main__":
    main()
