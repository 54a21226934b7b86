"""How many queries it takes to work out a linear model's weights from its scores, with and without noise."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import tables
from onnx import TensorProto, helper, numpy_helper
from programs import Words, listening, run

Record = dict[str, Any]

COLUMNS = 30
# The weights count as found once their error is below this share of their norm.
TOLERANCE = 0.01
DEVIATIONS = (0.0, 0.01, 0.1, 1.0)
# Each deviation gets so many queries, in so many runs, of which the median counts.
QUERIES, RUNS = {0.0: 100, 0.01: 200, 0.1: 1_000, 1.0: 50_000}, 5


def write_model(path: Path, weights: Any) -> None:
    nodes = [helper.make_node("MatMul", ["row", "weights"], ["logit"]), helper.make_node("Sigmoid", ["logit"], ["yes"])]
    graph = helper.make_graph(
        nodes,
        "linear",
        [helper.make_tensor_value_info("row", TensorProto.FLOAT, [1, COLUMNS])],
        [helper.make_tensor_value_info("yes", TensorProto.FLOAT, [1, 1])],
        [numpy_helper.from_array(weights[:, None].astype(np.float32), "weights")],
    )
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)], ir_version=9), path)


def write_rows(path: Path, rows: Any) -> Path:
    return tables.write(path, [{f"x{index}": str(cell) for index, cell in enumerate(row)} for row in rows])


def scores(command: Words) -> Any:
    return np.array([record["scores"][0] for record in run([*command, "--json"]).records()])


def fitted(rows: Any, values: Any) -> Any:
    """The weights by least squares, without the bias."""
    return np.linalg.lstsq(np.column_stack([rows, np.ones(len(rows))]), values)[0][:-1]


def queries_to_solve(rows: Any, values: Any, weights: Any) -> float:
    """The first count that is enough, trying counts that grow by a fiftieth. Infinite if none is."""
    count = COLUMNS + 1
    while count <= len(rows):
        if np.linalg.norm(fitted(rows[:count], values[:count]) - weights) < TOLERANCE * np.linalg.norm(weights):
            return count
        count += count // 50 + 1
    return float("inf")


def measure(programs: Path, scratch: Path) -> Record:
    """The client asks about random corners of the model's ranges, which tell the most."""
    os.environ.update(ONN_CACHE_DIR=str(scratch / "cache"), ONN_STATE_DIR=str(scratch / "state"))
    random, server, file = np.random.default_rng(0), programs / "onn-server", scratch / "linear.onn"
    weights = random.normal(size=COLUMNS)
    write_model(scratch / "linear.onnx", 3 * weights / np.linalg.norm(weights))
    calibration = write_rows(scratch / "calibration.csv", random.uniform(-1, 1, (500, COLUMNS)).round(3))
    ranges = [word for index in range(COLUMNS) for word in ("--range", f"x{index}=-1,1")]
    run([server, "compile", scratch / "linear.onnx", "--calibration", calibration, *ranges, "-o", file])

    results = {}
    for deviation in DEVIATIONS:
        rows = random.choice([-1, 1], (RUNS * QUERIES[deviation], COLUMNS))
        table = write_rows(scratch / "rows.csv", rows)
        compiled = fitted(rows, scores([server, "evaluate", file, "--input", table]))
        options = ["--protocol", "layered", "--reveal", "scores", *(["--noise", str(deviation)] if deviation else [])]
        with listening([server, "--model", file, "--listen", "127.0.0.1:0", "--tls", "optional", *options]) as listener:
            values = scores([programs / "onn-client", "--server", listener.address, "--input", table])
        runs = zip(np.split(rows, RUNS), np.split(values, RUNS), strict=True)
        results[str(deviation)] = float(np.median([queries_to_solve(*one, compiled) for one in runs]))
    return results
