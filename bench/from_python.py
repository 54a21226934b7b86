"""Times the Python package in a process of its own, and prints a line of JSON for each call.

`seconds` is the whole call, from samples in memory to answers. `in_library` is the Rust library's time for its queries.
"""

import json
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
import onn
import pandas
from PIL import Image


def calls(form: str, files: list[str]) -> list[Any]:
    """The first opens the session."""
    if form == "each-image":
        return [[np.asarray(Image.open(file))] for file in files]
    table = pandas.read_csv(files[0])
    if form == "each-text":
        return [[text] for text in table["text"]]
    if form == "each-row":
        return [[row] for row in table.to_dict("records")]
    return [table[:1], table]


def ask(address: str, form: str, files: list[str]) -> None:
    records = []
    with onn.Client(address) as client:
        for samples in calls(form, files):
            started = time.perf_counter()
            answers = client.predict(samples)
            seconds = time.perf_counter() - started
            record = {"seconds": seconds, "in_library": sum(answer.seconds or 0 for answer in answers)}
            records.append(record | {"class": answers[0].class_, "samples": len(answers)})
    print(*map(json.dumps, records), sep="\n")


def prove(file: str, sample: Path) -> None:
    model = onn.load(file)
    fingerprint = model.fingerprint
    started = time.perf_counter()
    proof = onn.prove(model, sample)
    proved = time.perf_counter()
    onn.verify(proof, sample, expect=fingerprint)
    print(json.dumps({"prove": {"seconds": proved - started}, "verify": {"seconds": time.perf_counter() - proved}}))


if __name__ == "__main__":
    if sys.argv[1] == "prove":
        prove(sys.argv[2], Path(sys.argv[3]))
    else:
        ask(sys.argv[1], sys.argv[2], sys.argv[3:])
