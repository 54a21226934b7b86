"""Scans that DCMTK's `storescu` sends to the daemon by C-STORE, timed until the last is answered."""

import json
import re
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from programs import Listener, Words, run
from pydicom import Dataset, FileMetaDataset, uid

Record = dict[str, Any]

# The model that is timed this way, and the scans of each run.
MODEL, COUNTS = "chest-xray", (100, 1000)


def write_scan(pixels: Any, bits: int, file: Path) -> None:
    scan = Dataset()
    scan.file_meta = FileMetaDataset()
    scan.SOPClassUID, scan.Modality = uid.ComputedRadiographyImageStorage, "CR"
    scan.StudyInstanceUID, scan.SeriesInstanceUID = uid.generate_uid(), uid.generate_uid()
    scan.set_pixel_data(pixels, "MONOCHROME2", bits)
    scan.save_as(file, enforce_file_format=True)


def write_scans(images: list[Path], count: int, folder: Path) -> None:
    """Each has other pixels, or the daemon would answer it from its journal."""
    folder.mkdir()
    for number, image in enumerate(islice(cycle(images), count)):
        pixels = np.array(Image.open(image).convert("L"))
        pixels[0, :2] = divmod(number, 256)
        write_scan(pixels, 8, folder / f"{number:05}.dcm")


def measure(programs: Path, target: Words, images: list[Path], count: int, scratch: Path) -> Record:
    scans = scratch / f"scans-{count}"
    write_scans(images, count, scans)
    node: Words = ["--dicom", "127.0.0.1:0", "--accept-from", "SCANNER", "--state-dir", scratch / f"state-{count}"]
    command: Words = [programs / "onn-client", "daemon", *target, "--listen", "127.0.0.1:0", "--json", *node]
    with (
        ThreadPoolExecutor() as threads,
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as daemon,
    ):
        try:
            lines = iter(daemon.stdout or [])
            port = next(found[1] for line in lines if (found := re.search(r"DICOM.*127\.0\.0\.1:(\d+)", line)))
            started = time.perf_counter()
            sender: Words = ["storescu", "-aet", "SCANNER", "-aec", "ONN", "+sd", "127.0.0.1", port, scans]
            sending = threads.submit(run, sender)
            sending.add_done_callback(lambda sent: daemon.kill() if sent.exception() else None)
            answers = [json.loads(line) for line in islice((line for line in lines if line.startswith("{")), count)]
            seconds, stored = time.perf_counter() - started, sending.result().seconds
            if len({answer["instance_uid"] for answer in answers}) != count:
                raise RuntimeError("the daemon did not answer every scan")
            memory = Listener("", daemon.pid).megabytes()
        finally:
            daemon.kill()
    return {"scans": count, "seconds": seconds / count, "stored": {"seconds": stored / count}, "memory": memory}
