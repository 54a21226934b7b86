"""Trains classifiers, multi-label models and regressors, for the tests of heads.

Needs scikit-learn, skl2onnx, onnx, onnxruntime and pillow.
"""

from typing import Any

import numpy as np
import onnx
from drawings import EXPORTS, SHEET, TRAINING_IMAGES, TRAINING_LABELS, pixels, record
from from_nodes import OPSETS, Graph
from onnx import helper
from skl2onnx import to_onnx
from sklearn.linear_model import Ridge
from sklearn.neural_network import MLPClassifier, MLPRegressor

FEATURES = pixels(TRAINING_IMAGES, "L").reshape(len(TRAINING_IMAGES), -1)
INPUTS = pixels(SHEET, "L").reshape(len(SHEET), -1)
SETTINGS = {"hidden_layer_sizes": (8,), "learning_rate_init": 0.01, "random_state": 0}


def write_raw(name: str, model: Any) -> None:
    """Writes a fitted MLP without its last activation, and with nothing that says what it is."""
    graph = Graph()
    hidden = graph("Gemm", "image", model.coefs_[0], model.intercepts_[0])
    last = graph("Gemm", graph("Relu", hidden), model.coefs_[1], model.intercepts_[1])
    dims = [1, FEATURES.shape[1]]
    image = helper.make_tensor_value_info("image", onnx.TensorProto.FLOAT, dims)
    outputs = [onnx.ValueInfoProto(name=last)]
    written = helper.make_model(
        helper.make_graph(graph.nodes, name, [image], outputs, graph.stored),
        opset_imports=OPSETS,
        ir_version=10,
    )
    onnx.save(written, EXPORTS / f"{name}.onnx")


def main() -> None:
    labels, brightness = TRAINING_LABELS, FEATURES.mean(axis=1)
    is_bright = brightness > np.median(brightness)
    findings = np.stack(
        [labels < 2, is_bright, labels % 2, labels == 0, labels == 3], 1
    )
    months = 240 * brightness
    sizes = np.stack([months, FEATURES[:, :128].mean(axis=1) - brightness], 1)
    quarters = FEATURES.reshape(-1, 2, 8, 2, 8).mean(axis=(2, 4)).reshape(-1, 4)
    for name, kind, targets in [
        ("raw-yes-no", MLPClassifier, labels == 0),
        ("raw-two-findings", MLPClassifier, findings[:, :2]),
        ("raw-five-findings", MLPClassifier, findings),
        ("raw-value", MLPRegressor, months),
        ("raw-four-values", MLPRegressor, 100 * (quarters - quarters.mean(axis=0))),
    ]:
        write_raw(name, kind(**SETTINGS).fit(FEATURES, targets))
    for name, model, targets in [
        ("sklearn-ridge", Ridge(), sizes),
        ("sklearn-mlp-regressor", MLPRegressor(**SETTINGS), months),
    ]:
        exported = to_onnx(model.fit(FEATURES, targets), FEATURES[:1], name=name)
        (EXPORTS / f"{name}.onnx").write_bytes(exported.SerializeToString())
    for name in ["raw-value", "sklearn-ridge", "sklearn-mlp-regressor"]:
        record(name, INPUTS, "values")


if __name__ == "__main__":
    main()
