"""Writes graphs with random weights node by node, in forms that the other exports lack.

Needs onnx, onnxruntime and pillow.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import onnx
from drawings import EXPORTS, SHEET, SIDE, Scores, pixels, record
from onnx import helper, numpy_helper
from PIL import Image

OPSETS = [helper.make_opsetid("", 18), helper.make_opsetid("local", 1)]


class Graph:
    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.stored: list[onnx.TensorProto] = []
        self.functions: list[onnx.FunctionProto] = []
        self.earlier_outputs: list[str] = []
        self.rng = np.random.default_rng(0)

    def __call__(self, operator: str, *inputs: object, **attributes: Any) -> str:
        names = [one if isinstance(one, str) else self.store(one) for one in inputs]
        output = f"{operator}{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def store(self, values: object) -> str:
        array = np.asarray(values)
        array = array.astype(np.float32) if array.dtype.kind == "f" else array
        self.stored.append(numpy_helper.from_array(array, f"c{len(self.stored)}"))
        return self.stored[-1].name

    def weights(self, *dims: int) -> str:
        """Each row sums to zero, so that brightness alone does not decide."""
        rows = self.rng.normal(size=(dims[0], int(np.prod(dims[1:]))))
        centred = rows - rows.mean(axis=1, keepdims=True)
        return self.store(3 * centred.reshape(dims) / rows.shape[1] ** 0.5)

    def features(self) -> str:
        """4 × 4 × 4 values."""
        return self("Conv", "image", self.weights(4, 3, 4, 4), strides=[4, 4])

    def dense(self, source: str, inputs: int, outputs: int) -> str:
        flat, bias = self("Flatten", source), self.rng.normal(size=outputs) / 10
        return self("Gemm", flat, self.weights(outputs, inputs), bias, transB=1)

    def logits(self, count: int) -> str:
        return self.dense(self("Relu", self.features()), 64, count)

    def define(self, name: str, nodes: list[onnx.NodeProto], **more: Any) -> None:
        function = helper.make_function(
            "local", name, ["x"], ["y"], nodes, OPSETS, **more
        )
        self.functions.append(function)


def functions(graph: Graph) -> str:
    leaky = helper.make_node("LeakyRelu", ["x"], ["y"])
    leaky.attribute.add(
        name="alpha", ref_attr_name="slope", type=onnx.AttributeProto.FLOAT
    )
    default = helper.make_attribute("slope", 0.5)
    graph.define("Leaky", [leaky], attribute_protos=[default])
    inner = helper.make_node("Leaky", ["x"], ["t"], domain="local", slope=-0.25)
    graph.define("Twice", [inner, helper.make_node("Add", ["t", "t"], ["y"])])
    hidden = graph.dense(graph("Twice", graph.features(), domain="local"), 64, 8)
    hidden = graph.dense(graph("Leaky", hidden, domain="local"), 8, 8)
    return graph.dense(graph("Twice", hidden, domain="local"), 8, 4)


def endless(graph: Graph) -> str:
    graph.define("Again", [helper.make_node("Again", ["x"], ["y"], domain="local")])
    return graph("Again", graph.logits(4), domain="local")


def row_input(graph: Graph) -> str:
    row = graph("Conv", "image", graph.weights(2, 3, 6), strides=[10])
    return graph.dense(graph("Relu", row), 52, 4)


def columns(graph: Graph) -> str:
    """The image's rows are the steps, and its columns the channels."""
    steps = graph("Transpose", "image", perm=[0, 1, 3, 2])
    steps = graph("Reshape", steps, [1, 3 * SIDE, 1, SIDE])
    hidden = graph("Conv", steps, graph.weights(4, 3 * SIDE, 1, 3), pads=[0, 1, 0, 0])
    hidden = graph("Squeeze", hidden, [2])
    pooled = graph("MaxPool", graph("Relu", hidden), kernel_shape=[3], strides=[3])
    return graph.dense(pooled, 20, 4)


def two_outputs(graph: Graph) -> str:
    """A binary linear SVM, as skl2onnx writes it."""
    row = graph.rng.normal(size=3 * SIDE * SIDE)
    row -= row.mean()
    classifier = helper.make_node(
        "LinearClassifier",
        [graph("Flatten", "image")],
        ["label", "scores"],
        domain="ai.onnx.ml",
        coefficients=[*-row, *row],
        intercepts=[0.0, 0.0],
        classlabels_ints=[0, 1],
    )
    graph.nodes.append(classifier)
    graph.earlier_outputs.append("label")
    return graph("ArrayFeatureExtractor", "scores", [1], domain="ai.onnx.ml")


def joined_planes(graph: Graph) -> str:
    tall = graph("Relu", graph("Concat", graph.features(), graph.features(), axis=2))
    padded = graph("Pad", graph("Neg", tall), [0, 0, 1, 0, 0, 0, 0, 1], -np.inf)
    pooled = graph("MaxPool", padded, kernel_shape=[3, 2], strides=[2, 3])
    return graph.dense(pooled, 32, 4)


def gathered(graph: Graph) -> str:
    last = graph("Transpose", graph("Relu", graph.features()), perm=[2, 3, 0, 1])
    places = graph.rng.integers(-4, 4, size=(3, 2, 2))
    means = graph("ReduceMean", graph("GatherND", last, places), [1])
    return graph.dense(graph("Reshape", means, [1, -1]), 12, 4)


def wide_pool(graph: Graph) -> str:
    planes = graph("Relu", graph("Conv", "image", graph.weights(2, 3, 3, 3)))
    pooled = graph("AveragePool", planes, kernel_shape=[9, 9], auto_pad="SAME_UPPER")
    return graph.dense(graph("Slice", pooled, [0], [14], [2], [4]), 112, 4)


def mean_of_channels(graph: Graph) -> str:
    planes = graph("Relu", graph("Conv", "image", graph.weights(12, 3, 1, 1)))
    return graph.dense(graph("ReduceMean", planes, [1, 2]), SIDE, 4)


def coarse(graph: Graph) -> str:
    """Its activations have so few levels that their rounding decides many answers."""
    levels = graph("QuantizeLinear", graph("Relu", graph.features()), 1.0)
    return graph.dense(graph("DequantizeLinear", levels, 1.0), 64, 4)


def brightest_row(graph: Graph) -> str:
    """Each row of the image is a class, whose score passes through a clamp."""
    # The large weights cancel on grey. They keep the worst case from setting the ranges.
    grey = graph("Conv", "image", np.reshape([31.0, -30.0, 0.0], (1, 3, 1, 1)))
    rows = graph("MatMul", graph("ReduceMean", grey, [1, 3], keepdims=0), np.eye(SIDE))
    return graph("Relu", graph("Sub", graph("Mul", rows, 9.0), 0.1))


def tied(graph: Graph) -> str:
    return graph("Relu", graph.logits(3))


def ensemble(graph: Graph) -> str:
    return graph("Mean", *(graph("Sigmoid", graph.logits(1)) for _ in range(2)))


def hard_findings(graph: Graph) -> str:
    return graph("HardSigmoid", graph.logits(3))


def threshold(graph: Graph) -> str:
    above = graph("Greater", graph("Sigmoid", graph.logits(1)), 0.6)
    return graph("Cast", above, to=onnx.TensorProto.FLOAT)


def thresholds(graph: Graph) -> str:
    """The probabilities are an output too."""
    probabilities = graph("Sigmoid", graph.logits(3))
    graph.earlier_outputs.append(probabilities)
    return graph("Greater", probabilities, [0.3, 0.5, 0.6])


def logit_thresholds(graph: Graph) -> str:
    above = graph("Less", np.log([3 / 7, 1, 6 / 4]), graph.logits(3))
    return graph("Cast", above, to=onnx.TensorProto.INT64)


def fractions(graph: Graph) -> str:
    return graph("Sigmoid", graph.logits(2))


def scaled_sigmoid(graph: Graph) -> str:
    return graph("Mul", graph("Sigmoid", graph.logits(1)), 228.0)


def four_windows(graph: Graph) -> str:
    return graph.dense(graph("GlobalAveragePool", "image"), 4, 3)


def unsigned(graph: Graph) -> str:
    return graph("Softplus", graph.logits(1))


def write(build: Callable[[Graph], str], scores: Scores | None) -> None:
    graph, name = Graph(), "nodes-" + build.__name__.replace("_", "-")
    channels = 4 if build is four_windows else 3
    dims = [3, SIDE * SIDE] if build is row_input else [channels, SIDE, SIDE]
    image = helper.make_tensor_value_info("image", onnx.TensorProto.FLOAT, [1, *dims])
    last = build(graph)
    outputs = [onnx.ValueInfoProto(name=one) for one in [*graph.earlier_outputs, last]]
    model = helper.make_model(
        helper.make_graph(graph.nodes, name, [image], outputs, graph.stored),
        opset_imports=OPSETS,
        functions=graph.functions,
        ir_version=10,
    )
    onnx.save(model, EXPORTS / f"{name}.onnx")
    if scores:
        record(name, pixels(SHEET).transpose(0, 3, 1, 2).reshape(-1, *dims), scores)


def write_picked_by_tokens() -> None:
    graph = Graph()
    rows = graph("Reshape", graph("Gather", graph.weights(20, 4), "input_ids"), [24, 4])
    last = graph.dense(graph("Gather", rows, "input_ids"), 96, 3)
    ids = helper.make_tensor_value_info("input_ids", onnx.TensorProto.INT64, [1, 24])
    made = helper.make_graph(graph.nodes, "picked", [ids], [onnx.ValueInfoProto(name=last)], graph.stored)
    model = helper.make_model(made, opset_imports=OPSETS, ir_version=10)
    onnx.save(model, EXPORTS / "nodes-picked-by-tokens.onnx")


if __name__ == "__main__":
    write_picked_by_tokens()
    for build in [functions, row_input, columns, joined_planes, gathered, tied]:
        write(build, "logits")
    for build in [wide_pool, mean_of_channels, coarse]:
        write(build, "logits")
    for build in [ensemble, hard_findings, threshold]:
        write(build, "probabilities")
    for build in [thresholds, logit_thresholds, fractions, scaled_sigmoid]:
        write(build, "values")
    for build in [endless, unsigned, two_outputs, brightest_row, four_windows]:
        write(build, None)

    # These two are kept as they came, from reports of faults.
    enlarged = [
        image.convert("L").resize((28, 28), Image.Resampling.BILINEAR)
        for image in SHEET
    ]
    for name in ["weights-on-the-left", "unsorted-nodes"]:
        record(name, pixels(enlarged, "L").transpose(0, 3, 1, 2), "probabilities")
