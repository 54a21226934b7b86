"""The cases of `from_operators.py` that multiply two tensors, or rearrange one freely."""

from typing import Any

import numpy as np
from cases import Build, Graph, answers, constant, refused
from cases import compiled_scores as scores
from cases import scores as float_scores
from onnx import TensorProto as Type

TOKENS = (1, 5, 8)


def reals(*dims: int) -> Any:
    return np.random.default_rng(1).uniform(0.5, 1.5, dims)


def mixed(g: Graph, width: int = 8) -> str:
    """Tokens after a dense layer with a bias."""
    product = g("MatMul", "x", g.weights(TOKENS[2], width))
    return g("Add", g("Div", product, 20.0), reals(width))


def unary(operator: str, *inputs: object, **attributes: Any) -> Build:
    return lambda g: g(operator, g("Relu", "x"), *inputs, **attributes)


def regrouped(dims: list[int], operator: str, *inputs: object, **more: Any) -> Build:
    return lambda g: g(operator, g("Reshape", g("Relu", "x"), dims), *inputs, **more)


def of_mixed(operator: str, **attributes: Any) -> Build:
    return lambda g: g(operator, mixed(g), **attributes)


def gated(axes: list[int], operator: str = "Mul") -> Build:
    return lambda g: g(operator, "x", g("Sigmoid", g("ReduceMean", "x", axes)))


def factors(left: list[int], right: list[int]) -> Build:
    def build(g: Graph) -> str:
        one, other = g("Reshape", "x", left), g("Reshape", g("Relu", "x"), right)
        return g("MatMul", one, other)

    return build


def summed(equation: str) -> Build:
    return lambda g: g("Einsum", mixed(g), "x", equation=equation)


def convolved(source: Build) -> Build:
    return lambda g: g("Conv", source(g), g.weights(2, 3, 3, 3))


def products() -> None:
    for axes in [[1], [2], [2, 3], [1, 2, 3]]:
        scores(gated(axes))
    scores(gated([2, 3], "Div"))
    scores(lambda g: g("Mul", mixed(g), g("Tanh", mixed(g))), dims=TOKENS)
    scores(lambda g: g("Mul", g("ReduceMean", "x", [2]), g("ReduceMax", "x", [3])))
    scores(
        lambda g: g(
            "Mul", g("Clip", "x", 1.0, 2.0), g("Pad", "x", [0, 0, 1, 0, 0, 0, -1, 0])
        )
    )
    float_scores(lambda g: g("Div", reals(3, 1, 1), g("Add", "x", 3.0)))
    refused("two different", lambda g: g("Pow", "x", g("ReduceMean", "x", [1])))
    scores(factors([1, 3, 5, 6], [1, 3, 6, 5]))
    scores(factors([3, 1, 5, 6], [1, 5, 6, 3]))
    scores(factors([90], [90, 1]))
    scores(factors([1, 90], [90]))
    refused("do not match", factors([1, 3, 5, 6], [1, 3, 5, 6]))
    scores(
        lambda g: g(
            "Gemm", g("Flatten", "x", axis=3), g("Flatten", "x", axis=3), transA=1
        )
    )
    for equation in [
        "bqd,bkd->bqk",
        "...qd,...kd->...kq",
        "bqd, bqe -> ebd",
        "bqd,bqd->bq",
    ]:
        scores(summed(equation), dims=TOKENS)
    scores(
        lambda g: g("Einsum", "x", g.weights(8, 2, 3), equation="abc,cde->abde"),
        dims=TOKENS,
    )
    refused("two inputs", unary("Einsum", equation="abcd->abd"))


def written_norm(g: Graph) -> str:
    source = mixed(g)
    centred = g("Sub", source, g("ReduceMean", source, [-1]))
    variance = g("ReduceMean", g("Pow", centred, 2.0), [-1])
    return g("Div", centred, g("Sqrt", g("Add", variance, 1e-3)))


def normalize(g: Graph) -> str:
    length = g("Clip", g("ReduceL2", "x", [1]), 1e-12)
    return g("Div", "x", g("Expand", length, g("Shape", "x")))


def standardised(g: Graph) -> str:
    inputs = reals(1, 3, 4), reals(3), -reals(3), reals(3), reals(3)
    return g.several(3, "BatchNormalization", *inputs, training_mode=1)[0]


def running_sum(axis: int, **attributes: Any) -> Build:
    return lambda g: g("CumSum", reals(2, 3, 2), axis, **attributes)


def greatest_place(**attributes: Any) -> Build:
    ties = [[[1.0, 3.0, 3.0], [2.0, 2.0, 0.0]], [[0.0, 5.0, 1.0], [7.0, 5.0, 7.0]]]
    return lambda g: g.cast(g("ArgMax", ties, **attributes), Type.FLOAT)


def norms() -> None:
    constant(standardised)
    constant(lambda g: g("ScatterND", reals(3, 2, 2), [[2, 0], [-3, 1]], -reals(2, 2)))
    refused("replace", unary("ScatterND", [[0]], reals(1, 3, 5, 6), reduction="add"))
    constant(lambda g: g("Trilu", reals(2, 3, 4)))
    constant(lambda g: g("Trilu", reals(4, 3), -1, upper=0))
    constant(greatest_place(axis=1, keepdims=0))
    constant(greatest_place(axis=-1, select_last_index=1))
    constant(running_sum(1))
    constant(running_sum(-1, exclusive=1, reverse=1))
    scores(written_norm, dims=TOKENS)
    # Vectors of three values come too near zero for integers to keep their direction.
    float_scores(normalize)
    layer = "LayerNormalization"
    scores(lambda g: g(layer, mixed(g), reals(8), reals(8)), dims=TOKENS)
    scores(lambda g: g(layer, mixed(g, 7), reals(7), stash_type=1), dims=TOKENS)
    scores(unary(layer, np.ones((5, 6)), reals(5, 6), axis=2, epsilon=0.1))
    refused("output 1", lambda g: g.several(2, layer, "x", reals(6))[1])
    options = {"axis": -1, "epsilon": 0.1, "stash_type": 1}
    scores(lambda g: g("RMSNormalization", mixed(g), reals(8), **options), 23, TOKENS)
    scores(unary("InstanceNormalization", reals(3), reals(3), epsilon=0.1))
    options = {"num_groups": 2, "epsilon": 0.1, "stash_type": 1}
    scores(regrouped([1, 6, 5, 3], "GroupNormalization", reals(6), reals(6), **options))
    refused("groups", unary("GroupNormalization", reals(3), reals(3), num_groups=2))
    for p in [1, 2]:
        float_scores(unary("LpNormalization", axis=1, p=p))
        scores(of_mixed("LpNormalization", p=p), dims=TOKENS)
    for operator in ["ReduceL2", "ReduceSumSquare"]:
        scores(unary(operator, axes=[2, 3], keepdims=0), 13)
        float_scores(unary(operator, [1], noop_with_empty_axes=1))


def guarded(g: Graph) -> str:
    shares = g("Softmax", g("Add", "x", np.triu(np.full((5, 6), -np.inf), 1)))
    shares = g("Where", g("IsNaN", shares), 0.0, shares)
    return g("MatMul", shares, g("Transpose", g("Relu", "x"), perm=[0, 1, 3, 2]))


def attention(*inputs: object, shared: int = 2, **attributes: Any) -> Build:
    def build(g: Graph) -> str:
        sources = mixed(g), mixed(g, 4 * shared), mixed(g, 3 * shared)
        heads = {"q_num_heads": 2, "kv_num_heads": shared}
        return g("Attention", *sources, *inputs, **heads, **attributes)

    return build


def second_of_two(g: Graph) -> str:
    mean = g("Mean", g("Softmax", g.logits(2)), g("Softmax", g.logits(2)))
    return g("Gather", mean, [1], axis=1)


def softmaxes() -> None:
    for operator in ["Softmax", "LogSoftmax"]:
        for axis in [1, 2, -1]:
            scores(unary(operator, axis=axis), 13)
        scores(unary(operator, axis=2), 12)
    scores(guarded)
    scores(lambda g: g("Softmax", g("Where", reals(5, 6) > 0.7, "x", -1e9)))
    refused(
        "whole row", lambda g: g("Softmax", g("Add", "x", np.full((5, 1), -np.inf)))
    )
    scores(lambda g: g("Mul", g("Softmax", g.logits()), [1.0, 2.0, 3.0]))
    scores(
        lambda g: g(
            "Where", g("IsInf", "x", detect_negative=0, detect_positive=1), 0.0, "x"
        )
    )
    answers(lambda g: g("Mean", g("Softmax", g.logits()), g("Softmax", g.logits())))
    answers(second_of_two)
    for build in [
        attention(),
        attention(shared=1, scale=0.3, is_causal=1),
        attention(reals(5, 5), softmax_precision=1, qk_matmul_output_mode=0),
        attention(reals(5, 5) > 0.7),
        attention(softcap=2.0),
    ]:
        scores(build, 23, TOKENS)
    scores(lambda g: g("Attention", "x", g("Relu", "x"), "x"), 23)
    for window in ["left_window_size", "right_window_size"]:
        refused(window, attention(**dict[str, Any]({window: 2})), 25, TOKENS)
    refused("softcap", attention(softcap=2.0, is_causal=1), 23, TOKENS)
    refused("input 4", attention("", reals(1, 2, 1, 4), reals(1, 2, 1, 3)), 23, TOKENS)


def rotary(g: Graph) -> str:
    source = mixed(g)
    first, second = g.several(2, "Split", source, axis=2, num_outputs=2)
    turned = g("Concat", g("Neg", second), first, axis=2)
    return g("Add", g("Mul", source, reals(5, 8)), g("Mul", turned, 1 - reals(5, 8)))


def rearrangements() -> None:
    scores(rotary, dims=TOKENS)
    scores(convolved(unary("Mul", np.round(reals(5, 6) - 0.5))))
    for mode in ["reflect", "edge", "wrap"]:
        scores(convolved(unary("Pad", [0, 0, 2, 1, 0, 0, 1, 3], mode=mode)))
    refused("reflects more", unary("Pad", [5, 0], "", [2], mode="reflect"))
    scores(
        lambda g: g(
            "MaxPool", g("Transpose", "x", perm=[0, 1, 3, 2]), kernel_shape=[2, 2]
        )
    )
    scores(
        lambda g: g(
            "Conv", g("Transpose", "x", perm=[0, 2, 3, 1]), g.weights(2, 5, 2, 2)
        )
    )
    for mode in ["DCR", "CRD"]:
        scores(regrouped([1, 18, 5, 1], "DepthToSpace", blocksize=3, mode=mode))
    tiled: dict[str, Any] = {"strides": [3, 2], "dilations": [1, 1], "pads": [0] * 4}
    scores(regrouped([1, 6, 15], "Col2Im", [9, 10], [3, 2], **tiled))
    refused("overlap", regrouped([1, 6, 15], "Col2Im", [5, 6], [3, 2]))
    scores(unary("SpaceToDepth", blocksize=2), dims=(1, 3, 4, 6))
    refused("mode", unary("SpaceToDepth", blocksize=1, mode="CRD"), 28)
    for transform in [
        "half_pixel",
        "pytorch_half_pixel",
        "align_corners",
        "asymmetric",
    ]:
        options: dict[str, Any] = {"coordinate_transformation_mode": transform}
        scores(unary("Resize", "", [1.0, 1.0, 2.0, 1.5], mode="linear", **options))
        scores(unary("Resize", "", "", [1, 3, 3, 12], mode="linear", **options))
        scores(unary("Resize", "", "", [1, 3, 8, 4], **options))
    for rounding in ["floor", "ceil", "round_prefer_floor", "round_prefer_ceil"]:
        options = {
            "coordinate_transformation_mode": "asymmetric",
            "nearest_mode": rounding,
        }
        scores(unary("Resize", "", [2.0, 2.0], axes=[2, 3], **options))
    options = {"cubic_coeff_a": -0.5, "exclude_outside": 0, "extrapolation_value": 1.0}
    doubled = "", [1.0, 1.0, 2.0, 2.0]
    scores(unary("Resize", *doubled, keep_aspect_ratio_policy="stretch", **options))
    refused("antialiasing", unary("Resize", *doubled, mode="linear", antialias=1))
    refused("cubic", unary("Resize", *doubled, mode="cubic"))


def cases() -> None:
    for group in [products, norms, softmaxes, rearrangements]:
        group()
