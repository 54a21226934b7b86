"""Models on rows: their answers beside onnxruntime's, and the real programs' time and memory."""

import csv
import json
import os
import shutil
import statistics
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray
from onnx import TensorProto, helper
from programs import (
    Listener,
    Words,
    ask_daemon,
    listening,
    python_queries,
    run,
    summary,
)

Record = dict[str, Any]
Rows = list[dict[str, str]]

TARGET = "label"
# A batch takes as many rows as fit in about so many seconds.
SECONDS = 3
# About so many of the rows at thresholds are also asked privately.
PRIVATE_EDGES = 20
# The run that shows whether memory grows with the rows, and the model that it takes.
LONG_RUN, LONG_MODEL = 100_000, "cancer-xgboost"
# Untrained forests, by their trees. Each tree is full, and eight splits deep.
FORESTS = {"forest-1": 100, "forest-10": 1000}
DEPTH, COLUMNS = 8, 20


def is_table_model(folder: Path) -> bool:
    return "preprocessing" not in json.loads((folder / "about.json").read_text())


def read(path: Path) -> Rows:
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def write(path: Path, rows: Rows) -> Path:
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return path


def write_forests(folder: Path) -> None:
    random = np.random.default_rng(0)
    (folder / "rows").mkdir(parents=True, exist_ok=True)
    names = [f"x{index}" for index in range(COLUMNS)] + [TARGET]
    for split in ("calibration", "test"):
        cells = random.normal(size=(200, len(names))).round(3).astype(str)
        write(folder / "rows" / f"{split}.csv", [dict(zip(names, row, strict=True)) for row in cells])
    splits, size = 2**DEPTH - 1, 2 ** (DEPTH + 1) - 1
    for name, trees in FORESTS.items():
        tree, node = np.divmod(np.arange(trees * size), size)
        is_leaf = node >= splits
        ensemble = helper.make_node(
            "TreeEnsembleRegressor",
            ["rows"],
            ["value"],
            domain="ai.onnx.ml",
            n_targets=1,
            nodes_treeids=tree.tolist(),
            nodes_nodeids=node.tolist(),
            nodes_modes=np.where(is_leaf, "LEAF", "BRANCH_LEQ").tolist(),
            nodes_featureids=random.integers(COLUMNS, size=len(node)).tolist(),
            nodes_values=random.normal(size=len(node)).round(1).tolist(),
            nodes_truenodeids=np.where(is_leaf, 0, 2 * node + 1).tolist(),
            nodes_falsenodeids=np.where(is_leaf, 0, 2 * node + 2).tolist(),
            target_treeids=tree[is_leaf].tolist(),
            target_nodeids=node[is_leaf].tolist(),
            target_ids=[0] * int(is_leaf.sum()),
            target_weights=(random.normal(size=is_leaf.sum()) / trees).tolist(),
        )
        rows = helper.make_tensor_value_info("rows", TensorProto.FLOAT, [None, COLUMNS])
        value = helper.make_tensor_value_info("value", TensorProto.FLOAT, [None, 1])
        graph = helper.make_graph([ensemble], name, [rows], [value])
        (folder / name).mkdir()
        opsets = [helper.make_opsetid("ai.onnx.ml", 3)]
        onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=10), folder / name / "model.onnx")
        (folder / name / "about.json").write_text(json.dumps({"data": "rows"}))


class Graph:
    """A model as onnxruntime runs it."""

    def __init__(self, path: Path) -> None:
        self.model = onnx.load(path)
        self.trees = next((node for node in self.model.graph.node if node.op_type.startswith("TreeEnsemble")), None)

    def run(self, rows: Rows, extra_output: str | None = None) -> NDArray[Any]:
        """The graph's last output, or another tensor, with a row of numbers for each of `rows`."""
        model = onnx.ModelProto()
        model.CopyFrom(self.model)
        if extra_output:
            model.graph.output.append(helper.make_empty_tensor_value_info(extra_output))
        session = onnxruntime.InferenceSession(model.SerializeToString())
        feed = {}
        for one in session.get_inputs():
            columns = [one.name] if one.name in rows[0] else [name for name in rows[0] if name != TARGET]
            is_text = one.type == "tensor(string)"
            cells = [[row[name] if is_text else float(row[name] or "nan") for name in columns] for row in rows]
            feed[one.name] = np.array(cells, object if is_text else np.float32)
        result = session.run(None, feed)[-1]
        return np.array([list(row.values()) for row in result] if isinstance(result, list) else result)

    def at_thresholds(self, rows: Rows) -> Rows:
        """For each threshold on a column as it is: a row at it, and one float to either side.

        That is one of `rows` that reaches a split with that threshold, where there is one.
        """
        if self.trees is None:
            return []
        features = self.run(rows, self.trees.input[0])
        columns = {}
        for name in rows[0].keys() - {TARGET}:
            try:
                cells = np.array([float(row[name] or "nan") for row in rows], np.float32)
            except ValueError:
                continue
            same = [index for index, feature in enumerate(features.T) if np.array_equal(feature, cells, equal_nan=True)]
            columns.update(dict.fromkeys(same, name))
        nodes = {one.name: helper.get_attribute_value(one) for one in self.trees.attribute}
        reaching = rows_reaching(nodes, features)
        splits = zip(nodes["nodes_modes"], nodes["nodes_featureids"], nodes["nodes_values"], strict=True)
        thresholds: dict[tuple[str, float], int] = {}
        for place, (mode, index, value) in enumerate(splits):
            if mode != b"LEAF" and index in columns:
                key = (columns[index], value)
                thresholds[key] = reaching.get(place, thresholds.get(key, place % len(rows)))
        return [
            rows[row] | {name: repr(float(np.nextafter(np.float32(value), np.float32(towards))))}
            for (name, value), row in sorted(thresholds.items())
            for towards in (-np.inf, value, np.inf)
        ]

    def randomise_leaves(self) -> None:
        """After this, a row that reaches another leaf all but surely gets another score."""
        assert self.trees is not None
        attributes = {one.name: one for one in self.trees.attribute}
        weights = (attributes.get("class_weights") or attributes["target_weights"]).floats
        trees = len(set(attributes["nodes_treeids"].ints))
        low, high = (0, 1 / trees) if min(weights) >= 0 else (-(trees**-0.5), trees**-0.5)
        weights[:] = np.random.default_rng(0).uniform(low, high, len(weights)).tolist()


def rows_reaching(nodes: Record, features: NDArray[Any]) -> dict[int, int]:
    """For each split by its place, a row that reaches it, if one does. Splits are `<` or `≤`."""
    trees = nodes["nodes_treeids"]
    places = {name: place for place, name in enumerate(zip(trees, nodes["nodes_nodeids"], strict=True))}
    takes_missing = nodes.get("nodes_missing_value_tracks_true", [0] * len(trees))
    pending = [(places[tree, 0], np.arange(len(features))) for tree in set(trees)]
    found = {}
    while pending:
        place, rows = pending.pop()
        if len(rows) and (mode := nodes["nodes_modes"][place]) != b"LEAF":
            found[place] = int(rows[0])
            cells = features[rows, nodes["nodes_featureids"][place]]
            passes = (np.less if mode == b"BRANCH_LT" else np.less_equal)(cells, nodes["nodes_values"][place])
            passes |= np.isnan(cells) & bool(takes_missing[place])
            pending.append((places[trees[place], nodes["nodes_truenodeids"][place]], rows[passes]))
            pending.append((places[trees[place], nodes["nodes_falsenodeids"][place]], rows[~passes]))
    return found


def scores(record: Record) -> list[float]:
    return list(record.get("probabilities") or record["values"])


class Bench:
    """One compiled model under `layered`. Every private answer is checked against the reference."""

    def __init__(self, programs: Path, folder: Path, scratch: Path, has_random_leaves: bool = False) -> None:
        self.programs, self.name, self.scratch = programs, folder.name, scratch
        data = folder.parent / json.loads((folder / "about.json").read_text())["data"]
        self.graph, self.rows, self.file = Graph(folder / "model.onnx"), read(data / "test.csv"), scratch / "model.onn"
        os.environ.update(ONN_CACHE_DIR=str(scratch / "cache"), ONN_STATE_DIR=str(scratch / "state"))
        if has_random_leaves:
            self.graph.randomise_leaves()
        onnx.save(self.graph.model, scratch / "model.onnx")
        options: Words = ["--calibration", data / "calibration.csv", "--target", TARGET, "-o", self.file]
        self.compiled = run([programs / "onn-server", "compile", scratch / "model.onnx", *options])
        self.reference = self.evaluate(self.rows)

    def evaluate(self, rows: Rows) -> list[list[float]]:
        table = write(self.scratch / "evaluated.csv", rows)
        done = run([self.programs / "onn-server", "evaluate", self.file, "--json", "--input", table])
        return [scores(record) for record in done.records()]

    def agreement(self) -> Record:
        edges = self.graph.at_thresholds(self.rows)
        ours = np.array(self.reference + (self.evaluate(edges) if edges else []))
        theirs = self.graph.run(self.rows + edges)
        self.ask_about(edges[:: max(len(edges) // PRIVATE_EDGES, 1)])
        has_classes = theirs.shape[1] > 1
        return {
            "seconds": self.compiled.seconds,
            "rows": len(self.rows),
            "edges": len(edges),
            "agreed": int((ours.argmax(1) == theirs.argmax(1)).sum()) if has_classes else None,
            "largest_error": float(np.abs(ours - theirs).max() / (1 if has_classes else theirs.std())),
        }

    def ask_about(self, rows: Rows) -> None:
        if not rows:
            return
        with self.server("layered") as server:
            table = write(self.scratch / "asked.csv", rows)
            done = run([self.programs / "onn-client", "--server", server.address, "--json", "--input", table])
        self.check(done.records(), self.evaluate(rows))

    def check(self, records: list[Record], expected: list[list[float]]) -> None:
        if [scores(record) for record in records] != expected:
            raise RuntimeError(f"{self.name}: a private answer differs from the reference")

    @contextmanager
    def server(self, protocol: str) -> Iterator[Listener]:
        options = ["--listen", "127.0.0.1:0", "--tls", "optional", "--reveal", "scores", "--protocol", protocol]
        with listening([self.programs / "onn-server", "--model", self.file, *options]) as server:
            yield server

    def table(self, count: int) -> Path:
        return write(self.scratch / "asked.csv", [self.rows[index % len(self.rows)] for index in range(count)])

    def client(self, server: Listener, count: int, *options: str) -> tuple[list[Record], Record]:
        target: Words = ["--server", server.address, "--json", *options, "--input", self.table(count)]
        done = run([self.programs / "onn-client", *target])
        records = done.records()
        self.check(records, [self.reference[index % len(self.rows)] for index in range(count)])
        return records, summary(records) | {"seconds": done.seconds / count, "memory": done.megabytes, "rows": count}

    def layered(self) -> Record:
        with self.server("layered") as server:
            shutil.rmtree(self.scratch / "cache", ignore_errors=True)
            (cold, second), _ = self.client(server, 2, "--batch", "1")
            count = min(max(int(SECONDS / second["seconds"]), 8), 200)
            later = summary(self.client(server, count + 1, "--batch", "1")[0][1:])
            in_a_table = max(int(2 * SECONDS / later["seconds"]), 8)
            processes = sorted((self.client(server, 1)[1] for _ in range(5)), key=lambda process: process["seconds"])
            result: Record = {
                "cold": summary([cold]),
                "hint": sum(file.stat().st_size for file in (self.scratch / "cache").rglob("*") if file.is_file())
                / 1e6,
                "later": later,
                "new_process": processes[len(processes) // 2],
                "batch": self.client(server, in_a_table)[1],
                "python_row": python_queries(server.address, "each-row", [self.table(count + 1)])[1],
                "python_frame": python_queries(server.address, "frame", [self.table(in_a_table)])[1],
            }
            target = ["--server", server.address, "--listen", "127.0.0.1:0"]
            with listening([self.programs / "onn-client", "daemon", *target]) as daemon:
                times = [ask_daemon(daemon, self.table(1))["seconds"] for _ in range(5)]
            result["daemon"] = {"seconds": statistics.median(times)}
            if self.name == LONG_MODEL:
                result["long"] = [self.client(server, count)[1] for count in (LONG_RUN // 10, LONG_RUN)]
            return result | {"server_memory": server.megabytes()}

    def circuit(self) -> Record | None:
        """Only if a server would choose it."""
        with listening([self.programs / "onn-server", "--model", self.file, "--listen", "127.0.0.1:0"]) as server:
            listed = run([self.programs / "onn-client", "--server", server.address, "--json", "models"])
        if listed.records()[0]["protocol"] != "circuit":
            return None
        with self.server("circuit") as server:
            return self.client(server, 20)[1]


def measure(programs: Path, folder: Path, scratch: Path) -> Record:
    bench = Bench(programs, folder, scratch)
    result = {"agreement": bench.agreement(), "layered": bench.layered(), "circuit": bench.circuit()}
    if bench.graph.trees is not None and folder.name not in FORESTS:
        result["random_leaves"] = Bench(programs, folder, scratch, has_random_leaves=True).agreement()
    return result
