"""How long the programs take to read large scans and long tables, beside a model that costs next to nothing."""

from pathlib import Path
from typing import Any

import numpy as np
import pacs
import pandas
from PIL import Image
from programs import run

Record = dict[str, Any]

# The second has ten times the pixels of the first, and is a large radiograph.
SIZES = ((950, 790), (3000, 2500))
COPIES = 10
ROWS = (10_000, 100_000)


def radiograph(height: int, width: int) -> Any:
    """Smooth shading of 12 bits with grain, which compresses about as well as a real one."""
    random = np.random.default_rng(0)
    shading = Image.fromarray(random.uniform(500, 3500, (12, 10)).astype("f4")).resize((width, height))
    return (np.asarray(shading) + random.normal(0, 20, (height, width))).clip(0, 4095).astype("u2")


def write_scans(pixels: Any, folder: Path) -> dict[str, Path]:
    folder.mkdir()
    names = {
        "DICOM, 12 bits": "plain.dcm",
        "DICOM, lossless JPEG": "lossless.dcm",
        "DICOM, JPEG-LS": "ls.dcm",
        "PNG, 16 bits": "deep.png",
        "TIFF, 16 bits": "deep.tif",
        "JPEG, colour": "colour.jpg",
    }
    plain, lossless, jpeg_ls, png, tiff, jpeg = (folder / name for name in names.values())
    pacs.write_scan(pixels, 12, plain)
    run(["dcmcjpeg", plain, lossless])
    run(["dcmcjpls", plain, jpeg_ls])
    for file in (png, tiff):
        Image.fromarray(pixels << 4).save(file)
    Image.fromarray((pixels >> 4).astype("u1")).convert("RGB").save(jpeg, quality=90)
    return {kind: folder / name for kind, name in names.items()}


def measure(programs: Path, scratch: Path) -> list[Record]:
    def evaluate(kind: str, size: str, model: str, files: list[Path]) -> Record:
        done = run([programs / "onn-server", "evaluate", model, "--json", "--input", *files])
        return {"kind": kind, "size": size, "seconds": done.seconds / len(files), "memory": done.megabytes}

    results = []
    for height, width in SIZES:
        for kind, file in write_scans(radiograph(height, width), scratch / f"scans-{height}").items():
            results.append(evaluate(kind, f"{width}×{height}", "digits", [file] * COPIES))
    patients = pandas.read_csv(Path(__file__).parents[1] / "samples" / "patients.csv")
    for count in ROWS:
        rows = patients.sample(count, replace=True, random_state=0)
        csv, workbook = scratch / "rows.csv", scratch / "rows.xlsx"
        rows.to_csv(csv, index=False)
        rows.to_excel(workbook, index=False)
        for kind, table in (("CSV, 30 columns", csv), ("Workbook, 30 columns", workbook)):
            results.append(evaluate(kind, f"{count:,} rows", "breast-cancer", [table]))
    return results
