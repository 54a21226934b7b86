"""Models of text: their answers beside onnxruntime's, their bytes by operator, and the real programs' time."""

import json
import os
import re
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
import tables
from programs import ask_daemon, listening, python_queries, run, summary
from tokenizers import Tokenizer

Record = dict[str, Any]

# A language model is tested on the first halves of so many texts, and compiled to this agreement.
PROMPTS, PROMPT_AGREEMENT = 200, "90%"
# The first query of a session fetches the hint, and the others are timed.
QUERIES = 4
# The model that SPU is timed beside, and how many of BERT-base's blocks it has.
SPU_MODEL, SPU_BLOCKS = "distilbert", 6
# What a stage is counted as, by the operator that it ends in. The others are an MLP's activation.
PARTS = {
    "Gather": "Embeddings",
    "LayerNormalization": "Norms, with the layers that end in them",
    "MatMul": "Queries, keys, values and their weighted sum",
    "Softmax": "Scores and softmax",
}
ACTIVATION, ANSWER = "The MLP's first layer and activation", "The answer"
UNITS = {"B": 1e-6, "kB": 1e-3, "MB": 1.0, "GB": 1e3}


def is_text_model(folder: Path) -> bool:
    return (folder / "tokenizer.json").exists()


def is_language_model(folder: Path) -> bool:
    return bool(json.loads((folder / "about.json").read_text())["padding"] == "left")


def compile_options(folder: Path) -> list[str]:
    head = ["--agreement", PROMPT_AGREEMENT] if is_language_model(folder) else ["--head", "classes"]
    return ["--tokenizer", str(folder / "tokenizer.json"), *head]


def float_classes(folder: Path, texts: list[str]) -> list[int]:
    """What onnxruntime answers for each text, padded as the tokenizer's file says."""
    session = onnxruntime.InferenceSession(str(folder / "model.onnx"))
    classes = []
    for encoding in Tokenizer.from_file(str(folder / "tokenizer.json")).encode_batch(texts):
        mask = np.array([encoding.attention_mask])
        feed = {
            "input_ids": np.array([encoding.ids]),
            "attention_mask": mask,
            "token_type_ids": np.zeros_like(mask),
            "position_ids": (mask.cumsum(1) - 1).clip(0),
        }
        inputs = {one.name: feed[one.name] for one in session.get_inputs()}
        classes.append(int(session.run(None, inputs)[0].argmax()))
    return classes


def by_operator(folder: Path, report: str) -> Record:
    """The MB of each part under `layered`, from the stages that `inspect` lists."""
    nodes = onnx.load(folder / "model.onnx").graph.node
    parts: dict[str, float] = defaultdict(float)
    for name, kind, size, unit in re.findall(r"^\d+ +…?(\S+) +(\w+) .* ([\d.]+) (\w+)$", report, re.MULTILINE):
        operator = next((node.op_type for node in nodes if node.name.endswith(name)), "")
        part = ANSWER if kind == "answer" else PARTS.get(operator, ACTIVATION)
        parts[part] += float(size) * UNITS[unit]
    return dict(parts)


def measure(programs: Path, folder: Path, scratch: Path) -> Record:
    os.environ.update(ONN_CACHE_DIR=str(scratch / "cache"), ONN_STATE_DIR=str(scratch / "state"))
    about = json.loads((folder / "about.json").read_text())
    data, server, file = folder.parent / about["data"], programs / "onn-server", scratch / "model.onn"
    texts = [row["text"] for row in tables.read(data / "test.csv")]
    if is_language_model(folder):
        texts = [" ".join(words[: max(len(words) // 2, 1)]) for words in map(str.split, texts[:PROMPTS])]
    options = ["--calibration", str(data / "calibration.csv"), *compile_options(folder)]
    compiled = run([server, "compile", folder / "model.onnx", "-o", file, *options])

    rows = [{"text": text} for text in texts]
    reference = run([server, "evaluate", file, "--json", "--input", tables.write(scratch / "test.csv", rows)])
    classes = [record["class"] for record in reference.records()]
    with listening([server, "--model", file, "--listen", "127.0.0.1:0", "--tls", "optional"]) as listener:
        asked = tables.write(scratch / "asked.csv", rows[:QUERIES])
        done = run([programs / "onn-client", "--server", listener.address, "--json", "--batch", "1", "--input", asked])
        server_memory = listener.megabytes()
        from_python = python_queries(listener.address, "each-text", [asked])[1]
        target = ["--server", listener.address, "--listen", "127.0.0.1:0"]
        with listening([programs / "onn-client", "daemon", *target]) as daemon:
            from_daemon = ask_daemon(daemon, tables.write(scratch / "one.csv", rows[:1]))
    if [record["class"] for record in done.records()] != classes[:QUERIES]:
        raise RuntimeError(f"{folder.name}: a private answer differs from the reference")
    report = run([server, "inspect", file]).output
    size, unit = re.findall(r"a hint of ([\d.]+) (\w+)", report)[0]
    return {
        "compile": {"seconds": compiled.seconds, "memory": compiled.megabytes},
        "agreed": sum(ours == theirs for ours, theirs in zip(classes, float_classes(folder, texts), strict=True)),
        "texts": len(texts),
        "cold": summary(done.records()[:1]),
        "later": summary(done.records()[1:]),
        "python": from_python,
        "daemon": summary([from_daemon]),
        "hint": float(size) * UNITS[unit],
        "memory": {"server": server_memory, "client": done.megabytes},
        "parts": by_operator(folder, report),
    }
