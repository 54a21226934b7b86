"""Writes a case for each operator, attribute and change between opsets.

Needs onnx, onnxruntime and pillow.
"""

from typing import Any

import numpy as np
import onnx
import product_cases
from cases import (
    Build,
    Graph,
    answers,
    constant,
    refused,
    scores,
    untried_attributes,
    write,
)
from drawings import EXPORTS
from onnx import TensorProto as Type
from onnx import helper, numpy_helper

CHANNELS = np.array([0.5, -1.5, 2.0]).reshape(3, 1, 1)
LARGEST = np.iinfo(np.int64).max


def node(operator: str, *inputs: object, **attributes: Any) -> Build:
    """One node that reads the image and `inputs`."""
    return lambda g: g(operator, "x", *inputs, **attributes)


def of_constants(operator: str, *inputs: object, **attributes: Any) -> Build:
    return lambda g: g(operator, *inputs, **attributes)


def of_positive(operator: str) -> Build:
    return lambda g: g(operator, g("Add", "x", 3.0))


def functions() -> None:
    for operator in [
        *["Relu", "LeakyRelu", "Neg", "Abs", "HardSigmoid", "HardSwish", "Sigmoid"],
        *["Tanh", "Softplus", "Softsign", "Mish", "Gelu", "Elu", "Selu", "Celu", "Erf"],
        *["ThresholdedRelu", "Exp", "Sin", "Cos", "Atan", "Floor", "Ceil", "Sign"],
        *["Round", "Identity", "Dropout", "Clip"],
    ]:
        scores(node(operator))
    for operator in ["Log", "Sqrt", "Reciprocal"]:
        scores(of_positive(operator))
    for operator in ["LeakyRelu", "Elu", "Celu", "ThresholdedRelu"]:
        scores(node(operator, alpha=0.7))
        scores(node(operator, alpha=-1.3))
    scores(node("Swish", alpha=0.7), 24)
    scores(node("Selu", alpha=0.7, gamma=2.0))
    scores(node("HardSigmoid", alpha=-0.7, beta=0.1))
    scores(node("Gelu", approximate="tanh"))
    scores(node("Gelu", domain="com.microsoft"))
    refused("approximate", node("Gelu", approximate="sigmoid"))
    scores(node("Clip", min=-1.0, max=0.5), 10)
    scores(node("Clip", -1.0, 0.5), 11)
    scores(node("Clip", "", 0.5))
    scores(lambda g: g("Add", "x", g("Clip", "x", 1.0, -1.0)))
    scores(node("PRelu", [0.3]))
    scores(node("PRelu", CHANNELS), 7)
    scores(node("Dropout", ratio=0.3), 10)
    scores(node("Dropout", 0.3, False, seed=1))
    refused("training mode", node("Dropout", 0.3, True))
    refused("output 1", lambda g: g.cast(g.several(2, "Dropout", "x")[1]))


def with_relu(operator: str) -> Build:
    return lambda g: g(operator, g("Relu", g("Mul", "x", CHANNELS)), "x")


def of_tests(operator: str) -> Build:
    return lambda g: g(operator, g("Less", "x", 1.0), g("Not", g("Less", "x", -1.0)))


def arithmetic() -> None:
    for operator in ["Add", "Sub", "Mul", "Div"]:
        scores(node(operator, CHANNELS), 7)
    for operator in ["Add", "Sub", "Max", "Min", "Sum", "Mean"]:
        scores(with_relu(operator))
    for operator in ["Less", "LessOrEqual", "Greater", "GreaterOrEqual", "Equal"]:
        scores(node(operator, 0.3))
        constant(of_constants(operator, [1, 2, 3], [2]))
    for operator in ["And", "Or"]:
        scores(of_tests(operator))
    scores(lambda g: g("Sub", CHANNELS, "x"))
    scores(node("Max", 0.3, CHANNELS))
    scores(node("Mean", 0.3, "x"))
    scores(node("Pow", 3))
    scores(lambda g: g("Pow", 2.0, "x"))
    scores(lambda g: g("Where", g("Less", "x", 0.3), g("Sin", "x"), 2.0))
    constant(of_constants("Where", [True, False], [[1], [2]], [7]))
    constant(of_constants("Div", [7, -7], [2]))
    constant(of_constants("Pow", [2, 3], [0.5]))
    constant(of_constants("Mod", [7, -7, 7, -6], [3, 3, -3, 3]))
    constant(of_constants("Mod", [7, -7], [3], fmod=1))
    constant(lambda g: g("Div", g("Mod", [7.5, -7.5], [2.0], fmod=1), [4.0]))
    refused("exact integers", of_constants("Mod", [2**24 + 1], [2]))
    refused("exact integers", of_constants("Sub", [2**24 + 1], [2**24]))
    refused("two inputs", node("Sub", 1.0, 2.0))

    statistics = [[1.0, 2.0, -0.5], [0.1, 0.2, 0.3], [0.5, 0.0, -1.0], [1.0, 2.0, 0.1]]
    norm = "BatchNormalization"
    scores(node(norm, *statistics, epsilon=0.1, momentum=0.5, spatial=1), 7)
    scores(node(norm, *statistics, training_mode=0))
    by_place = np.broadcast_to(np.reshape(statistics, (4, 3, 1, 1)), (4, 3, 2, 2))
    scores(node(norm, *(by_place + [0, 1]), spatial=0), 7, (1, 3, 2, 2))
    refused("training mode", node(norm, *statistics, training_mode=1))
    refused("training mode", lambda g: g.several(5, norm, "x", *statistics)[0], 13)


def whole(g: Graph, to: int) -> str:
    """Integers from 0 to 200."""
    return g.cast(g("Mul", g("Add", "x", 2.5001), 40.0), to)


def types() -> None:
    for to in [Type.INT8, Type.INT32, Type.INT64, Type.BOOL, Type.DOUBLE]:
        scores(node("Cast", to=to))
    scores(node("Cast", to=Type.INT32, saturate=1, round_mode="up"), 24)
    scores(node("CastLike", 1, saturate=1, round_mode="up"), 24)
    scores(lambda g: g("CastLike", "x", whole(g, Type.INT32)))
    scores(lambda g: g("Add", whole(g, Type.UINT8), np.uint8(50)))
    constant(of_constants("Cast", [1000.3, 2049.0], to=Type.FLOAT16))
    constant(of_constants("Cast", [1000.3, 2049.0], to=Type.BFLOAT16))
    constant(of_constants("ReduceMean", [1, 2, 5]))
    refused("integer type", lambda g: g("Add", whole(g, Type.UINT8), np.uint8(99)))
    refused("integer type", lambda g: g.cast(whole(g, Type.INT32), Type.INT8))
    refused("integer type", node("Cast", to=Type.UINT8))
    refused("integer type", of_constants("Cast", [300], to=Type.UINT8))
    refused("on integers", lambda g: g("Div", whole(g, Type.INT64), 3))
    refused("on integers", lambda g: g("ReduceMean", whole(g, Type.INT32), [2, 3]))
    for to in [Type.STRING, Type.FLOAT8E4M3FN, Type.INT4]:
        refused(f"element type {to}", node("Cast", to=to))
    answers(lambda g: g.cast(g("Add", g.logits(), 3000.0), Type.FLOAT16))
    answers(lambda g: g.cast(g.cast(g("Add", g.logits(), 300.0), Type.BFLOAT16)))


def requantised(g: Graph, source: object, *grid: object, **attributes: Any) -> str:
    levels = g("QuantizeLinear", source, *grid, **attributes)
    return g("DequantizeLinear", levels, *grid, **attributes)


def quantising() -> None:
    values, steps = [[-300.0, -0.75, 0.25], [0.75, 1.3, 300.0]], [0.5, 0.1, 2.0]
    for zero in [np.uint8(3), np.int8(-3), np.uint16(3), np.int16(3)]:
        constant(of_constants("QuantizeLinear", values, 0.5, zero, saturate=1))
    constant(lambda g: requantised(g, values, 0.5), 10)
    constant(lambda g: requantised(g, values, steps, np.array([1, 2, 3], np.int8)), 13)
    constant(lambda g: requantised(g, values, steps[:2], axis=-2))
    constant(lambda g: requantised(g, values, 0.5, np.int8(1), domain="com.microsoft"))
    constant(of_constants("QuantizeLinear", values, 0.5, output_dtype=Type.INT8))
    constant(of_constants("QuantizeLinear", values, 0.5, precision=Type.FLOAT), 23)
    levels = np.array([1, 70000], np.int32)
    constant(of_constants("DequantizeLinear", levels, 0.5, output_dtype=Type.FLOAT), 23)
    for operator in ["QuantizeLinear", "DequantizeLinear"]:
        refused("blocked", node(operator, np.ones((1, 1, 5, 6)), block_size=3))
    refused("8-bit", node("QuantizeLinear", 0.5, output_dtype=Type.FLOAT8E4M3FN))
    answers(lambda g: requantised(g, g.logits(), 2.0, np.int8(0)))
    answers(lambda g: requantised(g, g.logits(), 0.01, np.uint8(200)))
    answers(
        lambda g: requantised(
            g, g.logits(), [2.0, 1.0, 3.0], np.array([0, 0, 0], np.int8)
        )
    )
    answers(lambda g: requantised(g, g("Softmax", g.logits()), 1.0))
    answers(lambda g: requantised(g, g("Sigmoid", g.logits(1)), 0.45))


def convolution(*dims: int, **attributes: Any) -> Build:
    return lambda g: g("Conv", "x", g.weights(*dims), g.weights(dims[0]), **attributes)


def windows() -> None:
    placings: list[dict[str, Any]] = [
        {},
        {"strides": [2, 3], "pads": [1, 0, 2, 1]},
        {"dilations": [2, 3], "pads": [1, 1, 0, 1]},
        {"strides": [2, 2], "auto_pad": "VALID"},
        {"strides": [1, 2], "auto_pad": "SAME_UPPER"},
        {"strides": [2, 1], "auto_pad": "SAME_LOWER"},
    ]
    for placing in placings:
        scores(convolution(2, 3, 3, 2, kernel_shape=[3, 2], **placing))
        for pool in ["MaxPool", "AveragePool"]:
            scores(node(pool, kernel_shape=[3, 2], **placing))
    scores(convolution(6, 1, 2, 2, group=3), 7)
    scores(convolution(2, 3, 4, strides=[3], pads=[2, 0]), 11, (1, 3, 16))
    refused("kernel_shape", convolution(2, 3, 3, 2, kernel_shape=[2, 2]))
    refused('"ceil_mode"', convolution(2, 3, 2, 2, strides=[2, 2], ceil_mode=1))
    refused("both", convolution(2, 3, 2, 2, auto_pad="VALID", pads=[1, 1, 1, 1]))

    edges = {"kernel_shape": [2, 3], "strides": [2, 2], "pads": [1, 0, 1, 1]}
    scores(node("MaxPool", ceil_mode=1, kernel_shape=[2, 3], strides=[2, 2]), 10)
    scores(node("MaxPool", ceil_mode=1, storage_order=1, **edges), 22)
    for counts_padding in [0, 1]:
        for ceil_mode in [0, 1]:
            modes = {"ceil_mode": ceil_mode, "count_include_pad": counts_padding}
            scores(node("AveragePool", **modes, **edges), 22)
    for side, stride in [(7, 1), (9, 1), (9, 2), (13, 1)]:
        same = {"strides": [stride, 1], "auto_pad": "SAME_UPPER"}
        scores(node("AveragePool", kernel_shape=[side] * 2, **same), 11, (1, 1, 14, 11))
    valid = {"kernel_shape": [2, 2], "strides": [2, 2], "auto_pad": "VALID"}
    refused("read differently", node("MaxPool", ceil_mode=1, **valid))
    pointwise = {"kernel_shape": [1, 1], "auto_pad": "SAME_UPPER"}
    refused("read differently", node("AveragePool", strides=[1, 3], **pointwise))
    dilated = {"dilations": [2, 2], "auto_pad": "SAME_UPPER"}
    refused("read differently", node("MaxPool", kernel_shape=[2, 2], **dilated))
    refused("output 1", lambda g: g.cast(g.several(2, "MaxPool", "x", **valid)[1]))


def spread(operator: str, channels: int, axes: list[int]) -> Build:
    return lambda g: g(operator, g("Conv", "x", g.weights(channels, 3, 1, 1)), axes)


def reductions() -> None:
    for operator in ["GlobalAveragePool", "GlobalMaxPool"]:
        scores(node(operator))
    for operator, since in [("ReduceSum", 13), ("ReduceMean", 18), ("ReduceMax", 18)]:
        scores(node(operator, axes=[-1], keepdims=0), since - 1)
        scores(node(operator, noop_with_empty_axes=1), since)
        scores(node(operator), since)
        for axes in [[1], [2, 3], [1, 2], [3, 1]]:
            scores(node(operator, axes), since)
        refused('"axes"', node(operator, axes=[1]), since)
    scores(spread("ReduceMean", 40, [1, 2]))
    scores(spread("ReduceMean", 130, [1, 3]))
    scores(spread("ReduceMax", 40, [1, 3]))
    constant(of_constants("ReduceProd", [[2, 3], [4, 5]], axes=[0], keepdims=0), 13)
    constant(of_constants("ReduceProd", [2, 3], noop_with_empty_axes=1))
    refused("must be a constant", node("ReduceProd"))
    refused('"keepdims"', node("GlobalAveragePool", keepdims=0))


def matrix(left: tuple[int, ...], right: tuple[int, ...], image: int) -> Build:
    """A MatMul whose input number `image` is the image."""

    def build(g: Graph) -> str:
        factors = [
            g("Reshape", "x", dims) if index == image else g.weights(*dims)
            for index, dims in enumerate([left, right])
        ]
        return g("MatMul", *factors)

    return build


def products() -> None:
    for own, weights in [((90,), (90, 2)), ((1, 90), (90,)), ((1, 90), (1, 1, 90, 2))]:
        scores(matrix(own, weights, 0))
    for weights, own in [((2, 90), (90, 1)), ((2, 90), (90,)), ((90,), (90, 1))]:
        scores(matrix(weights, own, 1))
    scores(matrix((2, 3), (1, 3, 30), 1))
    scores(matrix((1, 2, 90), (90,), 1))
    scores(
        lambda g: g("MatMul", g("Transpose", "x", perm=[0, 2, 3, 1]), g.weights(3, 2))
    )
    scores(matrix((1, 3, 5, 6), (6, 2), 0))
    constant(matrix((2, 3), (3, 4), -1))
    scores(matrix((1, 3, 5, 6), (3, 6, 2), 0))
    scores(matrix((2, 3, 1, 5), (1, 3, 5, 6), 1))

    scaled = {"alpha": 0.5, "beta": -2.0, "transA": 1, "transB": 1}
    scores(lambda g: g("Gemm", g("Flatten", "x"), g.weights(90, 2)), 11)
    scores(lambda g: g("Gemm", g.weights(90, 2), g("Flatten", "x"), [3.0], **scaled), 7)
    scores(
        lambda g: g(
            "Gemm", g("Flatten", "x", axis=4), g.weights(2, 90), g.logits(2), **scaled
        )
    )


def second_part(*inputs: object, **attributes: Any) -> Build:
    return lambda g: g.several(2, "Split", "x", *inputs, **attributes)[1]


def movement() -> None:
    scores(node("Reshape", [0, -1, 6]), 7)
    scores(node("Reshape", [3, 30], allowzero=1))
    refused("two extents open", node("Reshape", [-1, -1]))
    for axis in [0, 2, -1]:
        scores(node("Flatten", axis=axis))
    scores(node("Squeeze"))
    scores(node("Squeeze", axes=[-4]), 11)
    scores(node("Squeeze", [0]), 13)
    refused("read differently", node("Squeeze", np.zeros(0, np.int64)))
    scores(node("Unsqueeze", axes=[-1, 1]), 11)
    scores(node("Unsqueeze", [5, 0]), 13)
    refused("axis twice", node("Unsqueeze", [1, 1]))
    scores(node("Transpose"))
    scores(node("Transpose", perm=[0, 2, 3, 1]))
    scores(node("Expand", [2, 1, 1, 1]), 8)
    scores(node("Tile", [1, 1, 2, 1]))
    refused("negative size", node("Expand", [-1, 3, 5, 6]))
    scores(node("Slice", starts=[1, -4], ends=[99, -1], axes=[1, 3]), 9)
    scores(node("Slice", [0, 1], [1, LARGEST]), 10)
    scores(node("Slice", [99, 1], [-LARGEST, 5], [-1, 2], [-2, 3]))
    refused("read differently", node("Slice", [3], [LARGEST], [3], [-1]))
    scores(second_part(axis=-1), 11)
    scores(second_part(axis=2, split=[1, 4]), 11)
    scores(second_part([1, 2], axis=1), 13)
    scores(second_part(axis=2, num_outputs=2), 18)
    refused("num_outputs", second_part(axis=3, num_outputs=3))
    refused("add up", second_part([1, 1], axis=1))
    scores(node("Gather", [[-1, 0], [2, 2]], axis=2))
    scores(node("Gather", 0))
    scores(node("GatherElements", [[[[0, -1], [2, 2]], [[4, 1], [0, 3]]]], axis=2))
    scores(node("GatherND", [[0, -1], [0, 1]], batch_dims=0))
    refused("batch axes", node("GatherND", [[1]], batch_dims=1))
    scores(node("Pad", pads=[0, 0, 1, 0, 0, 1, 0, -2], value=0.5), 10)
    scores(node("Pad", [0, 0, 1, 0, 0, 1, 0, -2], 0.5, mode="constant"), 11)
    scores(node("Pad", [1, 2], "", [-2]), 18)

    scores(node("Concat", "x", axis=-3))
    refused("`axis` is missing", node("Concat", "x"))


def branching(test: Build) -> Build:
    """One branch gives a tensor of the graph around it, and the other computes one."""

    def build(g: Graph) -> str:
        outer = g("Relu", "x")
        yes, no = (
            helper.make_graph([inner], "b", [], [onnx.ValueInfoProto(name="y")])
            for inner in [
                helper.make_node("Identity", [outer], ["y"]),
                helper.make_node("Sin", [outer], ["y"]),
            ]
        )
        return g("If", test(g), then_branch=yes, else_branch=no)

    return build


def shapes() -> None:
    tensor = numpy_helper.from_array(np.array([7], np.int32))
    values: dict[str, Any] = {
        "value": tensor,
        "value_float": 0.5,
        "value_floats": [0.5, 2.0],
        "value_int": 3,
        "value_ints": [3, 4],
    }
    for name, value in values.items():
        constant(of_constants("Constant", **{name: value}))
    sparse = helper.make_sparse_tensor(
        tensor, numpy_helper.from_array(np.array([0])), [2]
    )
    refused("sparse_value", of_constants("Constant", sparse_value=sparse))
    refused("value_string", of_constants("Constant", value_string="a"))
    refused(
        "not a tensor of numbers",
        lambda g: g("Size", g("Constant", value_strings=["a"])),
    )
    constant(of_constants("ConstantOfShape", [2, 1]))
    constant(lambda g: g("Div", g("ConstantOfShape", [2], value=tensor), np.int32(2)))
    constant(node("Shape", start=-3, end=99))
    constant(node("Size"))
    constant(of_constants("Range", 10, 3, -3))
    constant(of_constants("Range", 0.5, 2.0, 0.4))
    refused(
        "float32",
        of_constants("Range", *np.array([0, 3, 1], np.float16), stash_type=10),
        27,
    )
    scores(branching(lambda g: g("Equal", g("Size", "x"), 90)))
    scores(branching(lambda g: g("Equal", g("Size", "x"), 91)))
    brightest = node("ReduceMax", keepdims=0)
    refused("depends on the input", branching(lambda g: g("Less", brightest(g), 0.0)))


def classifier(rows: int, output: int, transform: str, **labels: Any) -> Build:
    def build(g: Graph) -> str:
        return g.several(
            2,
            "LinearClassifier",
            g.logits(4),
            coefficients=g.rng.normal(size=4 * rows).tolist(),
            intercepts=g.rng.normal(size=rows).tolist(),
            post_transform=transform,
            multi_class=rows % 2,
            **(labels or {"classlabels_ints": list(range(max(rows, 2)))}),
        )[output]

    return build


def after(first: str, operator: str, *inputs: object, **attributes: Any) -> Build:
    return lambda g: g(operator, g(first, g.logits()), *inputs, **attributes)


def endings() -> None:
    for operator in ["Softmax", "LogSoftmax"]:
        answers(after("Identity", operator, axis=0), 12)
        answers(after("Identity", operator, axis=1), 13)
        scores(after("Identity", operator, axis=0), 13)
    answers(after("Softmax", "ArgMax", axis=-1, keepdims=0, select_last_index=0))
    answers(after("Softmax", "Log"))
    answers(after("LogSoftmax", "Exp"))
    answers(after("Softmax", "Transpose"))
    answers(lambda g: g("Gather", g("Softmax", g.logits(2)), 1, axis=1))
    answers(lambda g: g("Sigmoid", g("Sub", g("Mul", g.logits(1), 50.0), 30.0)))
    answers(lambda g: g("Sigmoid", g("Div", g("Sub", g.logits(1), 0.5), 9000.0)))
    refused("select_last_index", after("Identity", "ArgMax", select_last_index=1))
    refused("all the classes", after("Softmax", "ArgMax"))

    refused("order of the scores", after("LogSoftmax", "Log"))
    refused("order of the scores", after("Softmax", "Div", -1.0))
    refused("reorders", after("Softmax", "ArrayFeatureExtractor", [2, 1, 0]))
    refused("reorders", after("Softmax", "Slice", [1], [3], [1]))
    refused("at the end", after("Softmax", "Cast", to=Type.INT64))

    refused(
        "classes apart", lambda g: g.cast(g("ArgMax", g.logits(), axis=1), Type.BOOL)
    )

    scores(
        lambda g: g("Scaler", g.logits(), offset=[1.0, 2.0, 3.0], scale=[2.0, 1.0, 4.0])
    )
    scores(node("ArrayFeatureExtractor", [3, 1]))
    scores(classifier(3, 1, "NONE", classlabels_strings=["a", "b", "c"]))
    scores(classifier(3, 1, "LOGISTIC"))
    scores(classifier(2, 1, "LOGISTIC"))
    answers(classifier(3, 1, "SOFTMAX"))
    answers(classifier(1, 0, "NONE"))
    for transform in ["PROBIT", "SOFTMAX_ZERO"]:
        answers(classifier(3, 0, transform))
        refused("output 1", classifier(3, 1, transform))
    for norm in ["MAX", "L1", "L2"]:
        answers(after("Sigmoid", "Normalizer", norm=norm))
    refused("cannot be negative", after("Identity", "Normalizer", norm="MAX"))
    refused("order of the scores", after("LogSoftmax", "Normalizer", norm="MAX"))
    answers(after("Softmax", "ZipMap", classlabels_int64s=[0, 1, 2]))
    refused("2 labels", after("Softmax", "ZipMap", classlabels_strings=["a", "b"]))


def cycle(g: Graph) -> str:
    return g("Relu", g("Add", "x", "t1"))


def strangers() -> None:
    refused('attribute "slope"', node("Relu", slope=0.1))
    refused('attribute "alpha"', node("LeakyRelu", alpha=1))
    refused('attribute "keepdims"', node("ReduceMean", keepdims=2))
    refused("input 1", node("Relu", 0.1))
    refused("output 1", lambda g: g.several(2, "Relu", "x")[1])
    refused("not supported", node("Relu", domain="ai.onnx.ml"))
    refused("not supported", node("Scaler", domain=""))
    refused("opset 6", node("Relu"), 6)
    refused("opset 30", node("Relu"), 30)
    refused("cycle", cycle)


def deep(layers: int, *dims: int) -> Build:
    def build(g: Graph) -> str:
        source, weights = "x", g("ConstantOfShape", dims)
        for _ in range(layers):
            source = g("Relu", g("Conv", source, weights, auto_pad="SAME_UPPER"))
        return source

    return build


def filled(g: Graph) -> str:
    return g("Sum", *(g("ConstantOfShape", [2**24]) for _ in range(6)))


def limits() -> None:
    """Each figure is that of the whole model, so it was found before any layer was built."""
    large = (1, 1, 4096, 4096)
    refused(
        f"{9 << 24} activations, and the limit is {2**27}",
        deep(9, 1, 1, 1, 1),
        dims=large,
    )
    products = f"{2 * 99 * 99 << 24} multiplications, and the limit is {2**36}"
    refused(products, deep(2, 1, 1, 99, 99), dims=large)
    refused(
        f"{2**25} values, and the limit is {2**24}", deep(1, 2, 1, 1, 1), dims=large
    )
    refused(f"values at one time, and the limit is {2**26}", filled)
    refused(
        f"{90 << 24} values, and the limit is {2**24}",
        node("Tile", [1, 1, 2**12, 2**12]),
    )
    refused(
        "5000 channels in one maximum, and the limit is 4096",
        spread("ReduceMax", 5000, [1]),
    )


if __name__ == "__main__":
    for group in [
        *[functions, arithmetic, types, quantising, windows, reductions],
        *[products, movement, shapes, endings, strangers, limits, product_cases.cases],
    ]:
        group()
    assert not untried_attributes(), untried_attributes()
    write(EXPORTS / "operators.cases")
