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
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC


def sgd(loss: str) -> SGDClassifier:
    return SGDClassifier(loss=loss, alpha=0.003, random_state=0)


def main() -> None:
    names, is_round = (
        np.array(CLASSES)[TRAINING_LABELS],
        (TRAINING_LABELS == 0).astype(int),
    )
    codes = np.array([17621005, 233604007])[is_round]
    findings = np.stack([TRAINING_LABELS < 2, TRAINING_LABELS % 2], axis=1)
    reduced = make_pipeline(
        StandardScaler(), PCA(8, random_state=0), LogisticRegression()
    )
    for name, model, mode, targets in [
        ("sklearn-mlp", MLPClassifier((12,), random_state=0), "L", names),
        ("sklearn-binary", MLPClassifier((8,), "tanh", random_state=0), "L", is_round),
        ("sklearn-pipeline", reduced, "L", names),
        ("sklearn-colour", LogisticRegression(), "RGB", is_round),
        ("sklearn-ovr", OneVsRestClassifier(LogisticRegression()), "L", names),
        ("sklearn-ovr-svm", OneVsRestClassifier(LinearSVC()), "L", names),
        ("sklearn-ovr-sgd", OneVsRestClassifier(sgd("log_loss")), "L", names),
        ("sklearn-ovr-binary", OneVsRestClassifier(LogisticRegression()), "L", codes),
        (
            "sklearn-ovr-findings",
            OneVsRestClassifier(LogisticRegression()),
            "L",
            findings,
        ),
        ("sklearn-sgd-hinge", sgd("hinge"), "L", names),
        ("sklearn-sgd-log", sgd("log_loss"), "L", names),
        ("sklearn-sgd-huber", sgd("modified_huber"), "L", names),
        ("sklearn-sgd-binary", sgd("log_loss"), "L", codes),
    ]:
        features = pixels(TRAINING_IMAGES, mode).reshape(len(targets), -1)
        exported = to_onnx(model.fit(features, targets), features[:1], name=name)
        (EXPORTS / f"{name}.onnx").write_bytes(exported.SerializeToString())
        inputs = pixels(SHEET, mode).reshape(len(SHEET), -1)
        # A hinge loss gives no probabilities.
        is_hinge = name.endswith(("svm", "hinge"))
        record(name, inputs, "label" if is_hinge else "probabilities")


if __name__ == "__main__":
    main()
