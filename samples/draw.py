"""Draws the samples in this folder. Needs numpy, pillow and pydicom."""

import csv
from itertools import pairwise
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFilter
from pydicom import Dataset, uid

HERE = Path(__file__).parent
Point = tuple[float, float]

# One stroke of the pen for each digit, on a canvas of 28 by 28.
STROKES: list[list[Point]] = [
    [(15, 5), (9, 8), (7, 20), (13, 25), (20, 19), (21, 7), (15, 4), (12, 6)],
    [(16, 5), (14, 14), (13, 23)],
    [(8, 9), (13, 4), (21, 7), (15, 16), (7, 22), (7, 22), (14, 20), (22, 21)],
    [(8, 7), (15, 4), (21, 9), (12, 14), (12, 14), (22, 16), (17, 24), (7, 21)],
    [(10, 5), (6, 16), (6, 16), (21, 15), (18, 15), (19, 5), (19, 5), (17, 23)],
    [(21, 5), (11, 6), (11, 6), (9, 13), (9, 13), (20, 13), (19, 23), (7, 22)],
    [(17, 3), (10, 9), (8, 19), (15, 23), (21, 16), (16, 11), (10, 17)],
    [(6, 9), (20, 8), (21, 8), (16, 16), (12, 25)],
    [(19, 7), (13, 4), (8, 9), (20, 18), (15, 25), (7, 20), (20, 9), (19, 6)],
    [(19, 8), (13, 6), (7, 12), (13, 17), (19, 10), (19, 8), (17, 17), (15, 25)],
]


def smooth(points: list[Point]) -> list[Point]:
    """Cuts every corner, over and over."""
    for _ in range(5):
        cuts = [
            (x + share * (next_x - x), y + share * (next_y - y))
            for (x, y), (next_x, next_y) in pairwise(points)
            for share in (0.25, 0.75)
        ]
        points = [points[0], *cuts, points[-1]]
    return points


def digit(stroke: list[Point]) -> Image.Image:
    image = Image.new("L", (448, 448))
    pen = ImageDraw.Draw(image)
    for x, y in smooth(stroke):
        pen.circle((16 * x, 16 * y), 20, fill=255)
    return image.resize((112, 112), Image.Resampling.BOX)


def chest() -> Dataset:
    """A cartoon of a chest radiograph, stored as a scanner would store one."""
    image = Image.new("L", (256, 256), 20)
    pen = ImageDraw.Draw(image)
    pen.rounded_rectangle((14, 10, 242, 300), 70, fill=165)
    for left in (38, 140):
        pen.ellipse((left, 36, left + 78, 250), fill=65)
    for top in range(44, 190, 22):
        pen.arc((30, top, 226, top + 70), 185, 355, fill=125, width=7)
    pen.rectangle((114, 0, 142, 256), fill=200)
    pen.ellipse((104, 118, 182, 212), fill=200)
    for left in (14, 118):
        pen.ellipse((left, 198, left + 124, 320), fill=205)
    levels = np.asarray(image.filter(ImageFilter.GaussianBlur(4)).reduce(2), np.uint16)

    scan = Dataset()
    scan.SOPClassUID = uid.SecondaryCaptureImageStorage
    scan.SOPInstanceUID = "2.25.2"
    scan.PatientName = "DRAWN^SAMPLE"
    scan.set_pixel_data(
        4095 - 16 * levels, "MONOCHROME1", 12, generate_instance_uid=False
    )
    scan.WindowCenter, scan.WindowWidth = 2048, 4096
    return scan


def nuclei(radius: float, roughness: float) -> dict[str, str]:
    """Measurements of imagined cell nuclei, under the headings that `breast-cancer` reads."""
    means = {
        "radius": radius,
        "texture": 14 + 10 * roughness,
        "perimeter": (6.3 + 0.4 * roughness) * radius,
        "area": np.pi * radius**2,
        "smoothness": 0.08 + 0.03 * roughness,
        "compactness": 0.05 + 0.15 * roughness,
        "concavity": 0.02 + 0.2 * roughness,
        "concave points": 0.01 + 0.1 * roughness,
        "symmetry": 0.16 + 0.05 * roughness,
        "fractal dimension": 0.06 + 0.005 * roughness,
    }
    factors = {"mean {}": 1, "{} error": 0.04, "worst {}": 1.1 + 0.3 * roughness}
    return {
        heading.format(name): f"{factor * mean:.4g}"
        for heading, factor in factors.items()
        for name, mean in means.items()
    }


def write_patients(path: Path) -> None:
    cells = [(10.5, 0.1), (12.5, 0.3), (13.5, 0.5), (16, 0.7), (20, 0.9)]
    rows = [
        {"patient": f"P{index}", **nuclei(*one)} for index, one in enumerate(cells, 1)
    ]
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)


if __name__ == "__main__":
    (HERE / "digits").mkdir(exist_ok=True)
    for value, stroke in enumerate(STROKES):
        digit(stroke).save(HERE / "digits" / f"{value}.png")
    digit(STROKES[7]).save(HERE / "digit.png")
    chest().save_as(HERE / "chest.dcm", enforce_file_format=True)
    write_patients(HERE / "patients.csv")
