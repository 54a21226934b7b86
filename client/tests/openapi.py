"""Holds a running daemon's replies against its OpenAPI description.

Usage: python client/tests/openapi.py FOLDER_OF_PROGRAMS
Needs the packages in client/tests/requirements.txt, and curl.
"""

import json
import os
import subprocess
import sys
import tempfile
from itertools import product
from pathlib import Path
from typing import Any

from jsonschema import Draft202012Validator
from openapi_spec_validator import validate
from programs import LANGUAGE_MODEL, SAMPLES, listening

JSON = "application/json"


def call(url: str, accept: str, *fields: str) -> tuple[str, str, list[Any]]:
    """Gives the status, the media type, and the document or each line."""
    command = ["curl", "-sS", "--noproxy", "*", "-H", f"Accept: {accept}", "-w", "|%{http_code}|%{content_type}", url]
    command += [word for field in fields for word in ("-F", field)]
    reply = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, cwd=SAMPLES).stdout
    body, status, kind = reply.rsplit("|", 2)
    return status, kind, [json.loads(part) for part in ([body] if kind == JSON else body.splitlines())]


def forbid_other_fields(part: object) -> None:
    """The description leaves room for later fields, but must name all of today's."""
    if isinstance(part, dict):
        if "properties" in part:
            part["additionalProperties"] = False
        part = list(part.values())
    if isinstance(part, list):
        for inner in part:
            forbid_other_fields(inner)


def check(daemon: str, calls: list[tuple[str, list[str], str]]) -> None:
    _, _, (description,) = call(f"{daemon}/openapi.json", JSON)
    validate(description)
    forbid_other_fields(description)
    for (target, fields, expected), accept in product(calls, [JSON, "*/*"]):
        status, kind, documents = call(daemon + target, accept, *fields)
        assert status == expected, (target, status, documents)
        (operation,) = description["paths"][target.partition("?")[0]].values()
        schema = operation["responses"][status]["content"][kind]["schema"]
        for document in documents:
            Draft202012Validator(schema | {"components": description["components"]}).validate(document)


def main(programs: Path) -> None:
    server, client = programs / "onn-server", programs / "onn-client"
    models = ["--model", "digits", "--model", "chest-xray", "--model", "breast-cancer", "--model", "best=digits"]
    models += ["--reveal", "chest-xray=confidence", "--reveal", "best=top:3"]
    dicom = ["--dicom", "127.0.0.1:0", "--accept-from", "PACS"]
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.update(ONN_CACHE_DIR=scratch, ONN_STATE_DIR=scratch)
        with listening(server, *models) as address, listening(client, "daemon", "--server", address, *dicom) as daemon:
            calls = [
                ("/models", [], "200"),
                ("/status", [], "200"),
                ("/status?model=breast-cancer", [], "200"),
                ("/status?model=none", [], "404"),
                ("/classify?details=true", ["input=@digit.png", "input=@README.md"], "200"),
                ("/classify?model=best", ["input=@digit.png"], "200"),
                ("/classify?model=chest-xray", ["input=@chest.dcm"], "200"),
                ("/classify?model=breast-cancer&details", ["table=@patients.csv", "id=patient"], "200"),
                ("/classify", ["input=@README.md"], "422"),
                ("/classify", ["input=@README.md", "input=@patients.csv"], "422"),
                ("/classify", ["other=field"], "400"),
            ]
            check(daemon, calls)
        with listening(server, *LANGUAGE_MODEL) as address, listening(client, "daemon", "--server", address) as daemon:
            check(daemon, [("/status", [], "200"), ("/classify", ["text=mild fracture", "generate=2"], "200")])
    print("the API is as described")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
