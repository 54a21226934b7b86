"""Trains small networks that multiply one tensor by another, and exports them from PyTorch.

Needs torch, torchvision, timm, transformers, onnx, onnxscript, onnxruntime and pillow.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import onnx
import torch
from drawings import CLASSES, EXPORTS, SIDE
from from_torch import DYNAMO, SCRIPT, Apply, conv, export, pooled_head, trained
from timm.layers.mlp import SwiGLU
from timm.models.convnext import ConvNeXt
from timm.models.swin_transformer import SwinTransformer
from timm.models.vision_transformer import VisionTransformer
from torch import Tensor, nn
from torchvision.models.efficientnet import MBConv, MBConvConfig
from transformers import ViTConfig, ViTForImageClassification
from transformers.models.llama.modeling_llama import LlamaRMSNorm

WIDTH, HEADS, PATCH = 16, 2, 4


def efficientnet() -> nn.Module:
    def block(expansion: int, stride: int, inputs: int, outputs: int) -> nn.Module:
        config = MBConvConfig(expansion, 3, stride, inputs, outputs, num_layers=1)
        module: nn.Module = MBConv(config, 0.0, nn.BatchNorm2d)
        return module

    return nn.Sequential(
        *(conv(3, 8, stride=2), nn.SiLU(), block(1, 1, 8, 8), block(3, 2, 8, 16)),
        *(block(2, 1, 16, 16), conv(16, 24, 1), nn.SiLU(), pooled_head(24)),
    )


def convnext(**version: Any) -> nn.Module:
    """Its first two stages, since the drawings are too small to be halved twice more."""
    model = ConvNeXt(
        num_classes=len(CLASSES),
        depths=(1, 1, 1, 1),
        dims=(8, 16, 16, 16),
        kernel_sizes=5,
        patch_size=2,
        **version,
    )
    model.stages = model.stages[:2]
    return model


def timm_vit() -> nn.Module:
    return VisionTransformer(
        img_size=SIDE,
        patch_size=PATCH,
        num_classes=len(CLASSES),
        embed_dim=WIDTH,
        depth=2,
        num_heads=HEADS,
        mlp_ratio=2,
    )


def transformers_vit() -> nn.Module:
    sizes: dict[str, Any] = {
        "image_size": SIDE,
        "patch_size": PATCH,
        "num_labels": len(CLASSES),
        "hidden_size": WIDTH,
        "num_hidden_layers": 2,
        "num_attention_heads": HEADS,
        "intermediate_size": 2 * WIDTH,
    }
    model = ViTForImageClassification(ViTConfig(**sizes))
    return Apply(lambda x, vit: vit(x).logits, model)


def swin() -> nn.Module:
    """The second block shifts its windows, and patches merge before the third."""
    return SwinTransformer(
        img_size=SIDE,
        patch_size=PATCH,
        num_classes=len(CLASSES),
        embed_dim=8,
        depths=(2, 1),
        num_heads=(HEADS, HEADS),
        window_size=2,
        mlp_ratio=2,
        drop_path_rate=0,
    )


def gated(norm: Callable[[int], nn.Module]) -> nn.Module:
    def network(x: Tensor, stem: nn.Module, *parts: nn.Module) -> Tensor:
        *branches, head = parts
        tokens = stem(x).flatten(2).transpose(1, 2)
        for branch in branches:
            tokens = tokens + branch(tokens)
        logits: Tensor = head(tokens.mean(1))
        return logits

    glu = nn.Linear(WIDTH, 2 * WIDTH), nn.GLU()
    return Apply(
        network,
        conv(3, WIDTH, 5, stride=2),
        nn.Sequential(norm(WIDTH), SwiGLU(WIDTH, 24)),
        nn.Sequential(norm(WIDTH), *glu),
        nn.Sequential(norm(WIDTH), nn.Linear(WIDTH, len(CLASSES))),
    )


def norms() -> nn.Module:
    return nn.Sequential(
        *(nn.Conv2d(3, 8, 3, 2, 1), nn.InstanceNorm2d(8, affine=True), nn.ReLU()),
        *(nn.Conv2d(8, 12, 3, 1, 1), nn.GroupNorm(3, 12), nn.ReLU()),
        *(nn.Conv2d(12, 12, 3, 2, 1), nn.GroupNorm(1, 12), nn.ReLU()),
        pooled_head(12),
    )


def resizing() -> nn.Module:
    return nn.Sequential(
        *(conv(3, 6, stride=2, padding_mode="reflect"), nn.ReLU()),
        nn.Upsample((6, 5), mode="bilinear"),
        *(conv(6, 8, stride=2, padding_mode="replicate"), nn.ReLU()),
        nn.Upsample(scale_factor=2, mode="nearest"),
        *(nn.ReflectionPad2d((2, 0, 1, 1)), conv(8, 8, padding=0), nn.ReLU()),
        nn.Upsample(scale_factor=1.5, mode="bilinear", align_corners=True),
        *(conv(8, 12, stride=2), nn.ReLU(), pooled_head(12)),
    )


def mean_of_softmaxes() -> nn.Module:
    def member(size: int) -> nn.Module:
        return nn.Sequential(
            *(conv(3, 6, size, stride=2), nn.ReLU(), conv(6, 8, stride=2), nn.ReLU()),
            pooled_head(8),
        )

    def mean(x: Tensor, *members: nn.Module) -> Tensor:
        return torch.stack([one(x).softmax(1) for one in members]).mean(0)

    return Apply(mean, *(trained(partial(member, size)) for size in (3, 5))).eval()


def export_both(name: str, model: nn.Module, opset: int, **more: Any) -> None:
    """By the older exporter at that `opset`, and by the newer at its own."""
    export(f"{name}-script", model, opset_version=opset, **SCRIPT, **more)
    export(f"{name}-dynamo", model, **DYNAMO, **more)


def shorten_names(path: Path) -> None:
    """For a graph with so much arithmetic on shapes that its names outweigh all else."""
    model = onnx.load(path)
    kept = {output.name for output in model.graph.output}
    short: dict[str, str] = {}
    for index, node in enumerate(model.graph.node):
        node.name = f"n{index}"
        short |= {name: f"t{index}" for name in node.output[:1] if name not in kept}
        for names in node.input, node.output:
            names[:] = [short.get(name, name) for name in names]
    onnx.save(model, path)


def main() -> None:
    torch.set_num_threads(1)
    train = partial(trained, rate=0.004, steps=600)
    # LayerNormalization came with opset 17, and Gelu with 20.
    families: list[tuple[str, Callable[[], nn.Module], int]] = [
        ("efficientnet", efficientnet, 13),
        ("convnext", partial(convnext, ls_init_value=0.5), 13),
        ("convnext-v2", partial(convnext, ls_init_value=None, use_grn=True), 17),
        ("timm-vit", timm_vit, 14),
        ("transformers-vit", transformers_vit, 17),
        ("swin", swin, 20),
        ("gated", partial(gated, LlamaRMSNorm), 17),
        ("norms", norms, 13),
        ("resizing", resizing, 13),
    ]
    for name, make, opset in families:
        export_both(name, train(make), opset)
    shorten_names(EXPORTS / "swin-script.onnx")
    export_both("mean-of-softmaxes", mean_of_softmaxes(), 13, scores="probabilities")
    # Attention and RMSNormalization came with opset 23, which only the newer exporter writes.
    export("timm-vit-opset-23", train(timm_vit), opset_version=23, **DYNAMO)
    model = train(partial(gated, nn.RMSNorm))
    export("gated-opset-23", model, opset_version=23, **DYNAMO)


if __name__ == "__main__":
    main()
