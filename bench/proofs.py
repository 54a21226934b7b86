"""Committing to a model, and proving and verifying one answer and its accuracy, each as a whole process."""

import json
import os
import shutil
import statistics
from pathlib import Path
from typing import Any

import models
import numpy as np
import tables
import texts
from programs import Run, Words, python, run

Record = dict[str, Any]

# The model that EZKL is timed beside.
EZKL_MODEL = "mnist-b"
# The models whose accuracy is proved, on all their test samples.
ACCURACY = ("census-tree", "chest-xray")
# A command that takes less than this is run five times.
QUICK_SECONDS = 3


def timed(command: Words) -> Record:
    runs: list[Run] = [run(command)]
    if runs[0].seconds < QUICK_SECONDS:
        runs += [run(command) for _ in range(4)]
    return {"seconds": statistics.median(one.seconds for one in runs), "memory": max(one.megabytes for one in runs)}


def sources(folder: Path, scratch: Path) -> tuple[Words, Words, Words]:
    """The options that compile a model, that name one sample, and that name all with their truth."""
    data = folder.parent / json.loads((folder / "about.json").read_text())["data"]
    if tables.is_table_model(folder):
        one = tables.write(scratch / "one.csv", tables.read(data / "test.csv")[:1])
        kind = texts.compile_options(folder) if texts.is_text_model(folder) else ["--target", tables.TARGET]
        every: Words = ["--input", data / "test.csv", "--target", tables.TARGET]
        return ["--calibration", data / "calibration.csv", *kind], ["--input", one], every
    model = models.load(folder, scratch.parent)
    truth = scratch / "truth.csv"
    if folder.name in ACCURACY:
        labels = np.load(data / "test.npz")["labels"]
        tables.write(truth, [{"file": one.name, "class": label} for one, label in zip(model.images, labels, strict=True)])
    return model.compile_options(), ["--input", model.images[0]], ["--input", model.images[0].parent, "--truth", truth]


def measure(programs: Path, folder: Path, scratch: Path, ezkl: Path | None) -> Record:
    os.environ.update(ONN_CACHE_DIR=str(scratch / "cache"), ONN_STATE_DIR=str(scratch / "state"))
    server, file, proof = programs / "onn-server", scratch / "model.onn", scratch / "proof"
    compiling, one, every = sources(folder, scratch)
    run([server, "compile", folder / "model.onnx", "-o", file, *compiling])
    committed = run([server, "commit", file])

    def prove_and_verify(samples: Words, *question: str) -> Record:
        proving = timed([server, "prove", file, "-o", proof, *samples, *question])
        verify: Words = [programs / "onn-client", "verify", proof, "--expect", committed.output.strip(), *samples]
        return {"prove": proving, "verify": timed(verify), "kilobytes": proof.stat().st_size / 1e3}

    result: Record = {"commit": {"seconds": committed.seconds}, "answer": prove_and_verify(one)}
    result["python"] = python("prove", file, one[-1]).records()[0]
    if folder.name in ACCURACY:
        result["accuracy"] = prove_and_verify(every, "--accuracy")
    if ezkl and folder.name == EZKL_MODEL:
        whole = []
        for _ in range(5):
            shutil.rmtree(scratch / "cache")
            whole.append(run([server, "prove", file, "-o", proof, *one]).seconds)
        result["uncommitted"] = {"seconds": statistics.median(whole)}
        result["ezkl"] = run([ezkl, folder / "model.onnx"]).records()[-1]
    return result
