"""Builds tiny graphs, and packs them into one file with what onnxruntime makes of them.

The file is a row of fields, each with its length in four bytes before it. The first holds the
pixels. Then each case has four: its name, what is expected, the model, and onnxruntime's results.
"""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

PIXELS = np.random.default_rng(0).integers(256, size=4096, dtype=np.uint8)
ML = {"ArrayFeatureExtractor", "LinearClassifier", "Normalizer", "Scaler", "ZipMap"}
# Images for a case that compares scores, and for one that compares answers.
FEW, MANY = 3, 40


class Graph:
    """Its input is `x`, which holds pixels from -2.5 to 2.5."""

    def __init__(self, opset: int, dims: tuple[int, ...]) -> None:
        self.opset, self.dims = opset, dims
        self.nodes: list[onnx.NodeProto] = []
        self.stored: list[onnx.TensorProto] = []
        self.rng = np.random.default_rng(0)

    def __call__(self, operator: str, *inputs: object, **attributes: Any) -> str:
        return self.several(1, operator, *inputs, **attributes)[0]

    def several(
        self, count: int, operator: str, *inputs: object, **attributes: Any
    ) -> list[str]:
        names = [one if isinstance(one, str) else self.store(one) for one in inputs]
        outputs = [f"t{len(self.nodes)}" + "'" * index for index in range(count)]
        attributes.setdefault("domain", "ai.onnx.ml" if operator in ML else None)
        self.nodes.append(helper.make_node(operator, names, outputs, **attributes))
        return outputs

    def store(self, values: object) -> str:
        array = np.asarray(values)
        if array.dtype == np.float64:
            array = array.astype(np.float32)
        self.stored.append(numpy_helper.from_array(array, f"c{len(self.stored)}"))
        return self.stored[-1].name

    def cast(self, source: object, to: int = TensorProto.FLOAT) -> str:
        return self("Cast", source, to=to)

    def weights(self, *dims: int) -> str:
        """Stored as bytes, which keeps the file small."""
        return self.cast(self.rng.integers(-9, 10, size=dims, dtype=np.int8))

    def logits(self, count: int = 3) -> str:
        size = int(np.prod(self.dims))
        product = self("MatMul", self("Flatten", "x"), self.weights(size, count))
        return self("Div", product, 50.0)

    def model(self, output: str) -> bytes:
        image = helper.make_tensor_value_info("x", TensorProto.FLOAT, self.dims)
        outputs = [onnx.ValueInfoProto(name=output)]
        domains = {node.domain for node in self.nodes} - {""}
        opsets = [("", self.opset), *((domain, 1) for domain in sorted(domains))]
        model = helper.make_model(
            helper.make_graph(self.nodes, "g", [image], outputs, self.stored),
            opset_imports=[helper.make_opsetid(*opset) for opset in opsets],
            ir_version=10,
        )
        return bytes(model.SerializeToString())

    def run(self, output: str, images: int) -> list[Any]:
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 4
        options.graph_optimization_level = (
            onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        )
        session = onnxruntime.InferenceSession(self.model(output), options)
        size = int(np.prod(self.dims))
        pixels = PIXELS[: images * size].reshape(images, *self.dims)
        inputs = ((pixels / 255 - 0.5) / 0.2).astype(np.float32)
        return [session.run(None, {"x": image})[0] for image in inputs]


Build = Callable[[Graph], str]


@dataclass
class Case:
    expected: str
    graph: Graph
    output: str
    results: NDArray[np.float32]


CASES: list[Case] = []
IMAGE = (1, 3, 5, 6)


def scores(build: Build, opset: int = 21, dims: tuple[int, ...] = IMAGE) -> None:
    """The result and its shape are compared, by way of two random sums of them all."""
    graph = Graph(opset, dims)
    result = build(graph)
    example = graph.run(result, 1)[0]
    values = graph("Reshape", graph.cast(result), [1, -1])
    shape = graph("Reshape", graph.cast(graph("Shape", result)), [1, example.ndim])
    joined = graph("Concat", values, shape, axis=1)
    output = graph("MatMul", joined, graph.weights(example.size + example.ndim, 2))
    CASES.append(Case("scores", graph, output, np.stack(graph.run(output, FEW))))


def compiled_scores(
    build: Build, opset: int = 21, dims: tuple[int, ...] = IMAGE
) -> None:
    """The same, and the integer model must give them too."""
    scores(build, opset, dims)
    CASES[-1].expected = "compiled scores"


def constant(build: Build, opset: int = 21) -> None:
    """The same for a result that does not depend on the input."""

    def beside_a_pixel(graph: Graph) -> str:
        values = graph("Reshape", graph.cast(build(graph)), [-1])
        pixel = graph("Gather", graph("Reshape", "x", [-1]), [0])
        return graph("Concat", pixel, values, axis=0)

    scores(beside_a_pixel, opset)


def answers(build: Build, opset: int = 21) -> None:
    """The result is a class, a probability or a score for each class, and the winner is compared."""
    graph = Graph(opset, IMAGE)
    output = build(graph)
    winners = []
    for result in graph.run(output, MANY):
        row = np.ravel(list(result[0].values()) if isinstance(result, list) else result)
        if len(row) > 1:
            winners.append(int(row.argmax()))
        else:
            winners.append(int(row[0] > 0.5 if row.dtype.kind == "f" else row[0]))
    assert len(set(winners)) > 1
    CASES.append(Case("answers", graph, output, np.array(winners, np.float32)))


def refused(
    cause: str, build: Build, opset: int = 21, dims: tuple[int, ...] = IMAGE
) -> None:
    """The message must hold `cause`."""
    graph = Graph(opset, dims)
    CASES.append(Case(cause, graph, build(graph), np.zeros(0, np.float32)))


def untried_attributes() -> set[tuple[str, str]]:
    """Those that some opset gives to an operator of the cases, and that no case has."""
    nodes = [node for case in CASES for node in case.graph.nodes]
    tried = {(node.op_type, one.name) for node in nodes for one in node.attribute}
    return {
        (operator, name)
        for operator, domain in {(node.op_type, node.domain) for node in nodes}
        for opset in range(7, onnx.defs.onnx_opset_version() + 1)
        if onnx.defs.has(operator, opset, domain)
        for name in onnx.defs.get_schema(operator, opset, domain).attributes
    } - tried


def write(path: Path) -> None:
    fields = [PIXELS.tobytes()]
    for case in CASES:
        operators = dict.fromkeys(node.op_type for node in case.graph.nodes)
        fields += [
            f"opset {case.graph.opset}: {' '.join(list(operators)[:3])}".encode(),
            case.expected.encode(),
            case.graph.model(case.output),
            case.results.astype("<f4").tobytes(),
        ]
    path.write_bytes(b"".join(len(one).to_bytes(4, "little") + one for one in fields))
