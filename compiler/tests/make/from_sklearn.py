"""Fits scikit-learn classifiers, and exports them through skl2onnx.

Needs scikit-learn, skl2onnx, onnxruntime and pillow.
"""

import numpy as np
from drawings import (
    CLASSES,
    EXPORTS,
    SHEET,
    TRAINING_IMAGES,
    TRAINING_LABELS,
    pixels,
    record,
)
from skl2onnx import to_onnx
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler


def main() -> None:
    names, is_round = (
        np.array(CLASSES)[TRAINING_LABELS],
        (TRAINING_LABELS == 0).astype(int),
    )
    reduced = make_pipeline(
        StandardScaler(), PCA(8, random_state=0), LogisticRegression()
    )
    for name, model, mode, targets in [
        ("sklearn-mlp", MLPClassifier((12,), random_state=0), "L", names),
        ("sklearn-binary", MLPClassifier((8,), "tanh", random_state=0), "L", is_round),
        ("sklearn-pipeline", reduced, "L", names),
        ("sklearn-colour", LogisticRegression(), "RGB", is_round),
    ]:
        features = pixels(TRAINING_IMAGES, mode).reshape(len(targets), -1)
        exported = to_onnx(model.fit(features, targets), features[:1], name=name)
        (EXPORTS / f"{name}.onnx").write_bytes(exported.SerializeToString())
        record(name, pixels(SHEET, mode).reshape(len(SHEET), -1), "probabilities")


if __name__ == "__main__":
    main()
