"""Fits models on made-up tables, and writes each with rows and onnxruntime's scores for them.

Trees also get pairs of rows that differ by one float in one column and reach different leaves.
Needs scikit-learn, skl2onnx, xgboost, lightgbm, onnxmltools, pandas and onnxruntime.
"""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
import pandas as pd
from drawings import SHEET, pixels
from lightgbm import LGBMClassifier, LGBMRegressor
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper
from onnxmltools import convert_lightgbm, convert_xgboost
from onnxmltools.convert.common.data_types import FloatTensorType
from skl2onnx import to_onnx
from sklearn import ensemble, preprocessing
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, PoissonRegressor, Ridge
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from xgboost import XGBClassifier, XGBRegressor

TABLES = Path(__file__).parents[1] / "tables"
TRAINING, WRITTEN, EDGES = 600, 100, 20
RANDOM = np.random.default_rng(0)
ML = "ai.onnx.ml"
Scores = Callable[[pd.DataFrame], NDArray[Any]]


def patients(count: int) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "age": RANDOM.integers(18, 90, count),
            "blood pressure": RANDOM.normal(125, 18, count).round(1).astype("f4"),
            "marker": RANDOM.lognormal(0, 1, count).round(2).astype("f4"),
            "change": RANDOM.normal(0, 2, count).round(2).astype("f4"),
            "ward": RANDOM.integers(0, 8, count),
            "smoker": RANDOM.choice(["never", "former", "daily", ""], count).astype(
                "O"
            ),
        }
    )


ALL = patients(TRAINING + WRITTEN)
RISK = (
    (ALL["age"] - 50) / 20
    + np.log(ALL["marker"])
    + (ALL["blood pressure"] - 125) / 25
    + ALL["change"].abs() / 2
    + 1.5 * ALL["ward"].isin([1, 4, 6])
    + (ALL["smoker"] == "daily")
    - 1.6
).to_numpy()
ILL, GRADE = (RISK > 0).astype(int), np.digitize(RISK, [-0.8, 0.8])
NUMBERS = ALL.drop(columns="smoker").astype("f4")
GAPS = NUMBERS.mask(RANDOM.random(NUMBERS.shape) < 0.08)
MIXED = ALL.assign(marker=GAPS["marker"])


def scorer(model: onnx.ModelProto) -> Scores:
    """The graph's last output: probabilities, or values."""
    session = onnxruntime.InferenceSession(model.SerializeToString())
    inputs = session.get_inputs()

    def scores(rows: pd.DataFrame) -> NDArray[Any]:
        if len(inputs) == 1:
            feed = {inputs[0].name: rows.to_numpy()}
        else:
            named = rows.rename(columns=lambda name: name.replace(" ", "_"))
            feed = {one.name: named[[one.name]].to_numpy() for one in inputs}
        result = session.run(None, feed)[-1]
        if isinstance(result, list):
            result = [list(row.values()) for row in result]
        return np.reshape(result, (len(rows), -1))

    return scores


def edges(rows: pd.DataFrame, scores: Scores) -> Iterator[pd.DataFrame]:
    """Bisects between two values of a column, for the neighbouring floats where a score changes."""
    columns = [name for name in rows.select_dtypes("floating") if name != "ward"]
    for _ in range(8 * EDGES if columns else 0):
        column = RANDOM.choice(columns)
        pair = rows.iloc[[RANDOM.integers(len(rows))] * 2].copy()
        ends = RANDOM.choice(rows[column].dropna(), 2)
        pair[column] = ends
        first, last = scores(pair)
        while (first != last).any() and np.nextafter(ends[0], ends[1]) != ends[1]:
            pair[column] = np.array([ends[0], ends.mean()], ends.dtype)
            middle = scores(pair)[1]
            ends[int((middle != first).any())] = ends.mean()
            pair[column] = ends
            last = scores(pair)[1]
        if (first != last).any():
            yield pair


def spelled(scores: NDArray[Any]) -> list[str]:
    return [" ".join(f"{score:.7g}" for score in row) for row in scores]


def write(name: str, model: onnx.ModelProto, table: pd.DataFrame) -> None:
    scores = scorer(model)
    rows = table[TRAINING:]
    if any(node.op_type.startswith("TreeEnsemble") for node in model.graph.node):
        pairs = [pair for pair, _ in zip(edges(rows, scores), range(EDGES))]
        rows = pd.concat([rows[: WRITTEN // 2], *pairs])
    rows.assign(scores=spelled(scores(rows))).to_csv(
        TABLES / f"{name}.csv", index=False
    )
    onnx.save(model, TABLES / f"{name}.onnx")


def fit(name: str, model: Any, table: pd.DataFrame, truth: Any, **how: Any) -> None:
    """A table of one type is one matrix, and any other has an input for each column."""
    rows = table.to_numpy() if table.dtypes.nunique() == 1 else table
    model.fit(rows[:TRAINING], truth[:TRAINING], **how)
    matrix = [("input", FloatTensorType([None, table.shape[1]]))]
    if name.startswith("xgboost"):
        exported = convert_xgboost(model, initial_types=matrix)
    elif name.startswith("lightgbm"):
        exported = convert_lightgbm(model, initial_types=matrix)
    else:
        exported = to_onnx(model, rows[:1], name=name)
    if name.endswith("doubles"):
        # skl2onnx declares a double, and the operator always gives a float.
        exported.graph.output[0].type.tensor_type.elem_type = TensorProto.FLOAT
    write(name, exported, table)


def by_column() -> Any:
    scaled = make_pipeline(SimpleImputer(), preprocessing.StandardScaler())
    filled = SimpleImputer(missing_values="", strategy="most_frequent")
    return make_column_transformer(
        (scaled, ["blood pressure", "marker"]),
        (preprocessing.MinMaxScaler(clip=True), ["change"]),
        (preprocessing.RobustScaler(), ["age"]),
        (preprocessing.OneHotEncoder(drop="first"), ["ward"]),
        (make_pipeline(filled, preprocessing.OneHotEncoder()), ["smoker"]),
        sparse_threshold=0,
    )


def every_mode() -> onnx.ModelProto:
    """A `TreeEnsemble` of stumps: each mode, with a missing value going each way."""
    count = 14
    node = helper.make_node(
        "TreeEnsemble",
        ["rows"],
        ["value"],
        domain=ML,
        n_targets=1,
        aggregate_function=0,
        tree_roots=range(count),
        nodes_modes=numpy_helper.from_array(np.arange(count, dtype="u1") // 2),
        nodes_featureids=[3] * 8 + [4] * 6,
        nodes_splits=numpy_helper.from_array(
            np.array([0, -1.5] * 4 + [2, 3] * 3, "f4")
        ),
        nodes_missing_value_tracks_true=[0, 1] * 7,
        membership_values=numpy_helper.from_array(
            np.array([1, 4, 6, np.nan, 0, 7, np.nan], "f4")
        ),
        nodes_trueleafs=[1] * count,
        nodes_falseleafs=[1] * count,
        nodes_truenodeids=range(1, count + 1),
        nodes_falsenodeids=[0] * count,
        leaf_targetids=[0] * (count + 1),
        leaf_weights=numpy_helper.from_array(np.arange(count + 1, dtype="f4") ** 1.5),
    )
    rows = helper.make_tensor_value_info("rows", TensorProto.FLOAT, [None, 5])
    value = helper.make_tensor_value_info("value", TensorProto.FLOAT, [None, 1])
    graph = helper.make_graph([node], "modes", [rows], [value])
    return helper.make_model(
        graph, opset_imports=[helper.make_opsetid(ML, 5)], ir_version=10
    )


def stump(threshold: float, feature: int = 0, **leaves: Any) -> onnx.NodeProto:
    """One split of `features` into the leaves 1 and 2. It classifies if they have classes."""
    classifies = "class_ids" in leaves
    return helper.make_node(
        "TreeEnsembleClassifier" if classifies else "TreeEnsembleRegressor",
        ["features"],
        ["label", "scores"] if classifies else ["scores"],
        domain=ML,
        nodes_treeids=[0] * 3,
        nodes_nodeids=range(3),
        nodes_modes=["BRANCH_LEQ", "LEAF", "LEAF"],
        nodes_featureids=[feature] * 3,
        nodes_values=[threshold, 0, 0],
        nodes_truenodeids=[1, 0, 0],
        nodes_falsenodeids=[2, 0, 0],
        **leaves,
    )


def by_hand(
    nodes: list[onnx.NodeProto], table: pd.DataFrame, scores: int
) -> onnx.ModelProto:
    """A graph with an input for each column, whose last node gives so many scores."""
    inputs = [
        helper.make_tensor_value_info(
            name, helper.np_dtype_to_tensor_dtype(kind), [None, 1]
        )
        for name, kind in table.dtypes.items()
    ]
    last = nodes[-1].output[-1]
    output = helper.make_tensor_value_info(last, TensorProto.FLOAT, [None, scores])
    graph = helper.make_graph(nodes, "stump", inputs, [output])
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid(ML, 3)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10)


def constant(name: str, value: Any) -> onnx.NodeProto:
    tensor = numpy_helper.from_array(np.array(value))
    return helper.make_node("Constant", [], [name], value=tensor)


def joined(parts: list[str], name: str = "features") -> onnx.NodeProto:
    return helper.make_node("Concat", parts, [name], axis=1)


def stumps() -> None:
    node, count = helper.make_node, np.arange(TRAINING + WRITTEN)
    # These logits happen to add up to 1, as votes do.
    classes: dict[str, Any] = {
        "classlabels_int64s": range(3),
        "class_treeids": [0] * 6,
        "class_nodeids": [1, 1, 1, 2, 2, 2],
        "class_ids": [0, 1, 2] * 2,
        "class_weights": [1.0, 0, 0, 0, 0.25, 0.75],
        "post_transform": "SOFTMAX",
    }

    # Single floats cannot tell these times apart, until the start is taken off.
    times = pd.DataFrame({"time": 1_700_000_000 + count % 25})
    since = [
        constant("start", 1_700_000_000),
        node("Sub", ["time", "start"], ["since"]),
    ]
    cast = node("Cast", ["since"], ["features"], to=TensorProto.FLOAT)
    nodes = [*since, cast, stump(10.5, **classes)]
    write("large-integers", by_hand(nodes, times, 3), times)

    # A tree rounds the integers that it reads, whatever is done to those beside them.
    times = times.assign(end=1_700_000_000 + count % 50 * 2)
    nodes = [*since, joined(["since", "end"]), stump(1.7e9, 1, **classes)]
    write("rounded-integers", by_hand(nodes, times, 3), times)

    # Its logits could be taken for probabilities.
    pair = pd.DataFrame({"a": count % 5, "b": count % 7}, dtype="f4")
    both = joined(["a", "b"])
    values: dict[str, Any] = {
        "target_treeids": [0] * 4,
        "target_nodeids": [1, 1, 2, 2],
        "target_ids": [0, 1] * 2,
        "target_weights": [0.25, 0.75, 1, 0],
    }
    sigmoid = [
        constant("one", np.float32(1)),
        node("Neg", ["scores"], ["negated"]),
        node("Exp", ["negated"], ["odds"]),
        node("Add", ["odds", "one"], ["total"]),
        node("Div", ["one", "total"], ["probability"]),
    ]
    nodes = [both, stump(2.5, n_targets=2, **values), *sigmoid]
    write("spelled-sigmoid", by_hand(nodes, pair, 2), pair)

    imputer = node("Imputer", ["b"], ["c"], domain=ML, imputed_value_floats=[3.0])
    nodes = [imputer, joined(["a", "c"]), stump(2.5, **classes)]
    write("unread-imputer", by_hand(nodes, pair, 3), pair)

    # These two are refused.
    binary: dict[str, Any] = {
        "classlabels_int64s": [0, 1],
        "class_treeids": [0, 0],
        "class_nodeids": [1, 2],
        "class_ids": [0, 0],
        "class_weights": [0.25, 0.75],
    }
    nodes = [both, stump(2.5, base_values=[0.1] * 2, **binary)]
    onnx.save(by_hand(nodes, pair, 2), TABLES / "two-bases.onnx")
    nodes = [
        joined(["a", "b"] * 128, "c"),
        joined(["c"] * 512, "d"),
        joined(["d"] * 512),
    ]
    model = by_hand([*nodes, stump(2.5, **classes)], pair, 3)
    onnx.save(model, TABLES / "many-operands.onnx")


def trees() -> None:
    few: dict[str, Any] = {"n_estimators": 5, "max_depth": 3, "random_state": 0}
    light = {**few, "verbose": -1, "min_data_per_group": 5}
    small: dict[str, Any] = {"max_depth": 5, "random_state": 0}
    names = np.array(["low", "medium", "high"])[GRADE]
    fit("xgboost-binary", XGBClassifier(**few), GAPS, ILL)
    fit("xgboost-classes", XGBClassifier(**few), GAPS, GRADE)
    fit("xgboost-value", XGBRegressor(**few), GAPS, RISK)
    fit("lightgbm-sets", LGBMClassifier(**light), GAPS, ILL, categorical_feature=[4])
    fit("lightgbm-classes", LGBMClassifier(**light), GAPS, GRADE)
    days = np.exp(RISK / 2)
    fit("xgboost-poisson", XGBRegressor(objective="count:poisson", **few), GAPS, days)
    fit("lightgbm-gamma", LGBMRegressor(objective="gamma", **light), GAPS, days)
    fit("lightgbm-value", LGBMRegressor(**light), GAPS, RISK)
    fit("forest-classes", ensemble.RandomForestClassifier(**few), NUMBERS, names)
    fit("boosting", ensemble.GradientBoostingClassifier(**few), NUMBERS, ILL)
    fit(
        "histogram",
        ensemble.HistGradientBoostingClassifier(max_iter=3, max_depth=3),
        GAPS,
        GRADE,
    )
    bagging = ensemble.BaggingClassifier(
        DecisionTreeClassifier(max_depth=3), 3, random_state=0
    )
    fit("bagging", bagging, NUMBERS, ILL)
    fit(
        "tree-values", DecisionTreeRegressor(**small), NUMBERS, np.c_[RISK, 100 * GRADE]
    )
    fit(
        "forest-pipeline",
        make_pipeline(by_column(), ensemble.RandomForestClassifier(**few)),
        MIXED,
        ILL,
    )
    scaler, doubles = preprocessing.StandardScaler(), GAPS.astype("f8").round(2)
    precise = make_pipeline(scaler, DecisionTreeRegressor(**small))
    fit("tree-doubles", precise, doubles, RISK)
    valued = make_pipeline(
        SimpleImputer(missing_values=0.0), scaler, DecisionTreeRegressor(**small)
    )
    fit("tree-zero-is-missing", valued, GAPS.fillna(0), RISK)
    encoded = make_column_transformer(
        (preprocessing.OneHotEncoder(), ["ward"]),
        (preprocessing.OrdinalEncoder(), ["smoker"]),
        sparse_threshold=0,
    )
    table = ALL[["ward", "smoker"]]
    fit(
        "tree-categories",
        make_pipeline(encoded, DecisionTreeClassifier(**small)),
        table,
        ILL,
    )
    write("every-mode", every_mode(), GAPS)


def networks() -> None:
    scaler = preprocessing.StandardScaler
    fit("logistic", make_pipeline(by_column(), LogisticRegression()), MIXED, GRADE)
    fit(
        "poisson",
        make_pipeline(scaler(), PoissonRegressor()),
        NUMBERS,
        np.exp(RISK / 2),
    )
    fit("ridge", make_pipeline(SimpleImputer(), Ridge()), GAPS, RISK)
    classifier = MLPClassifier((12, 6), max_iter=600, random_state=0)
    fit("mlp", make_pipeline(by_column(), classifier), MIXED, ILL)
    regressor = MLPRegressor(
        hidden_layer_sizes=(8,), activation="tanh", max_iter=600, random_state=0
    )
    fit("mlp-value", make_pipeline(scaler(), regressor), NUMBERS, RISK)


def corners() -> None:
    """Its rows have every column at one end of a range that is far wider than the data's."""
    regressor = MLPRegressor(hidden_layer_sizes=(12, 6), max_iter=600, random_state=0)
    model = make_pipeline(preprocessing.StandardScaler(), regressor)
    ends = [[0, 200], [0, 300], [0, 40], [-20, 20], [0, 20]]
    table = NUMBERS.copy()
    table.iloc[TRAINING:] = np.transpose(
        [RANDOM.choice(pair, WRITTEN) for pair in ends]
    )
    fit("mlp-corners", model, table, RISK)


def image_and_row() -> None:
    """A small untrained network that reads a drawing, an age and a change. Its rows name the drawings."""
    shapes = {"kernel": (3, 1, 4, 4), "hidden": (50, 8), "last": (8, 3)}
    weights = {name: RANDOM.normal(0, 0.4, shape) for name, shape in shapes.items()}
    weights |= {"mean": np.array([55, 0]), "gain": np.array([0.1, 1])}
    nodes = [
        helper.make_node("Conv", ["image", "kernel"], ["sums"], strides=[4, 4]),
        helper.make_node("Tanh", ["sums"], ["planes"]),
        helper.make_node("Flatten", ["planes"], ["flat"]),
        helper.make_node("Sub", ["row", "mean"], ["centred"]),
        helper.make_node("Mul", ["centred", "gain"], ["scaled"]),
        helper.make_node("Concat", ["flat", "scaled"], ["both"], axis=1),
        helper.make_node("MatMul", ["both", "hidden"], ["inner"]),
        helper.make_node("Relu", ["inner"], ["active"]),
        helper.make_node("MatMul", ["active", "last"], ["logits"]),
        helper.make_node("Softmax", ["logits"], ["probabilities"]),
    ]
    row, image, output = (
        helper.make_tensor_value_info(name, TensorProto.FLOAT, [None, *dims])
        for name, dims in [("row", [2]), ("image", [1, 16, 16]), ("probabilities", [3])]
    )
    stored = [
        numpy_helper.from_array(one.astype("f4"), name) for name, one in weights.items()
    ]
    graph = helper.make_graph(nodes, "both", [row, image], [output], stored)
    model = helper.make_model(
        graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=10
    )
    onnx.save(model, TABLES / "image-and-row.onnx")
    rows = NUMBERS[["age", "change"]][:WRITTEN]
    feed = {
        "row": rows.to_numpy(),
        "image": pixels(SHEET[:WRITTEN], "L").reshape(-1, 1, 16, 16),
    }
    scores = onnxruntime.InferenceSession(model.SerializeToString()).run(None, feed)[0]
    files = [f"{index:03}.png" for index in range(WRITTEN)]
    rows.assign(file=files, scores=spelled(scores)).to_csv(
        TABLES / "image-and-row.csv", index=False
    )


if __name__ == "__main__":
    TABLES.mkdir(exist_ok=True)
    trees()
    networks()
    corners()
    image_and_row()
    stumps()
