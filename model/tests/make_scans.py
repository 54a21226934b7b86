"""Writes the files in scans/: one drawn image in many forms, and what Pillow makes of a second.

Needs numpy, pillow, pydicom, pyjpegls, pylibjpeg, pylibjpeg-openjpeg and imagecodecs.
"""

from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np
import pydicom
from numpy.typing import NDArray
from PIL import Image
from pydicom import Dataset, uid
from pydicom.encaps import encapsulate

ROOT = Path(__file__).parent / "scans"
SAME, REFUSED, PILLOW = ROOT / "same", ROOT / "refused", ROOT / "pillow"
RNG = np.random.default_rng(0)
GREY = RNG.permutation(256).reshape(16, 16)[:, :12].copy()


def dataset(pixels: NDArray[Any], bits: int, **tags: object) -> Dataset:
    scan = Dataset()
    scan.SOPClassUID = uid.SecondaryCaptureImageStorage
    scan.SOPInstanceUID = "2.25.1"
    colour = "RGB" if pixels.shape[-1] == 3 else "MONOCHROME2"
    scan.set_pixel_data(pixels, colour, bits, generate_instance_uid=False)
    for name, value in tags.items():
        setattr(scan, name, value)
    return scan


def item(**tags: object) -> list[Dataset]:
    entry = Dataset()
    for name, value in tags.items():
        setattr(entry, name, value)
    entry.is_undefined_length_sequence_item = True
    return [entry]


def save(scan: Dataset, path: Path, syntax: str = uid.ExplicitVRLittleEndian) -> None:
    if uid.UID(syntax).is_compressed:
        scan.compress(syntax, generate_instance_uid=False)
    else:
        scan.file_meta.TransferSyntaxUID = uid.UID(syntax)
    pydicom.dcmwrite(path, scan, enforce_file_format=True)


def save_as_lossless_jpeg(scan: Dataset, path: Path) -> None:
    words = scan.pixel_array.view(np.uint16)
    stream = imagecodecs.jpeg8_encode(
        words, lossless=True, predictor=1, bitspersample=scan.BitsStored
    )
    scan.PixelData = encapsulate([bytes(stream)], fragments_per_frame=2)
    scan.file_meta.TransferSyntaxUID = uid.JPEGLosslessSV1
    pydicom.dcmwrite(path, scan, enforce_file_format=True)


def write_rasters() -> None:
    image = Image.fromarray(GREY.astype(np.uint8))
    for mode in ["L", "LA", "P", "RGB", "RGBA"]:
        image.convert(mode).save(SAME / f"{mode}.png")
    for mode in ["CMYK", "F", "I", "LA", "P", "YCbCr"]:
        image.convert(mode).save(SAME / f"{mode}.tif")
    image.save(SAME / "big.tif", big_tiff=True)
    Image.fromarray((GREY / 255).astype(np.float32)).save(SAME / "unit-float.tif")
    image.save(SAME / "grey.bmp")
    image.save(SAME / "lossless.webp", lossless=True)
    image.save(SAME / "lzw.tif", compression="tiff_lzw")
    image.save(SAME / "named-wrongly.jpg", format="PNG")
    for name, factor in [("16-bit.png", 257), ("shifted.tif", 256), ("12-bit.png", 16)]:
        Image.fromarray((GREY * factor).astype(np.uint16)).save(SAME / name)
    exif = Image.Exif()
    exif[0x0112] = 6
    for name in ["turned.png", "turned.tif", "turned.webp"]:
        image.rotate(90, expand=True).save(SAME / name, exif=exif, lossless=True)
    turned = (SAME / "turned.png").read_bytes()
    start, end = turned.index(b"eXIf") - 4, turned.index(b"IDAT") - 4
    late = turned[:start] + turned[end:-12] + turned[start:end] + turned[-12:]
    (SAME / "turned-after-pixels.png").write_bytes(late)
    Image.fromarray((GREY * 64).astype(np.uint16)).save(SAME / "14-bit.png")

    for name in ["frames.tif", "frames.png", "frames.webp"]:
        image.save(REFUSED / name, save_all=True, append_images=[image.rotate(180)])
    Image.fromarray((GREY / 7).astype(np.float32)).save(REFUSED / "any-range.tif")
    ink = Image.new("RGBA", image.size)
    ink.putalpha(image)
    ink.save(REFUSED / "ink.png")


def write_dicom() -> None:
    eight, twelve = GREY.astype(np.uint8), (GREY * 16).astype(np.uint16)
    save(dataset(eight, 8), SAME / "IM0001")
    save(dataset(twelve, 12), SAME / "implicit.dcm", uid.ImplicitVRLittleEndian)
    save(dataset(twelve, 16), SAME / "deflated.dcm", uid.DeflatedExplicitVRLittleEndian)
    save(dataset((GREY * 128).astype(np.int16), 16), SAME / "signed-positive.dcm")
    swapped = dataset(twelve, 12, PixelData=twelve.byteswap().tobytes())
    save(swapped, SAME / "big-endian.dcm", uid.ExplicitVRBigEndian)
    overlaid = dataset(twelve, 12, PixelData=(twelve | 0x8000).tobytes())
    save(overlaid, SAME / "overlay-bit.dcm")
    inverse = dataset(4095 - twelve, 12, PhotometricInterpretation="MONOCHROME1")
    save(inverse, SAME / "monochrome1.dcm")
    planes = np.stack([eight] * 3).tobytes()
    colour = np.stack([eight] * 3, axis=-1)
    save(dataset(colour, 8, PlanarConfiguration=1, PixelData=planes), SAME / "rgb.dcm")
    bare = dataset(eight, 8)
    del bare.file_meta
    bare.save_as(SAME / "no-preamble", implicit_vr=True)

    # The stored value 2·grey − 600 rescales to 4·grey − 1000, which the window spans.
    signed = (GREY * 2 - 600).astype(np.int16)
    rescale = {"RescaleSlope": 2, "RescaleIntercept": 200}
    window = {"WindowCenter": [-489.5, 0], "WindowWidth": [1021, 1]}
    for name, syntax in {
        "window.dcm": uid.ExplicitVRLittleEndian,
        "rle.dcm": uid.RLELossless,
        "jpeg-ls.dcm": uid.JPEGLSLossless,
    }.items():
        save(dataset(signed, 16, **rescale, **window), SAME / name, syntax)
    windowed = dataset(signed, 16, **rescale, **window)
    save_as_lossless_jpeg(windowed, SAME / "jpeg-lossless.dcm")
    save_as_lossless_jpeg(dataset(twelve, 12), SAME / "jpeg-lossless-12-bit.dcm")
    # The encoder wants a larger image. The test crops it again.
    large = dataset(np.tile(signed, (3, 3)), 16, **rescale, **window)
    save(large, ROOT / "tiled-jpeg-2000.dcm", uid.JPEG2000Lossless)

    groups = item(
        PixelValueTransformationSequence=item(**rescale),
        FrameVOILUTSequence=item(**window),
    )
    enhanced = dataset(signed, 16, SharedFunctionalGroupsSequence=groups)
    save(enhanced, SAME / "enhanced.dcm")
    curve = item(LUTDescriptor=[256, 100, 16])
    curve[0].add_new("LUTData", "US", [257 * (255 - step) for step in range(256)])
    curved = dataset((355 - GREY).astype(np.uint16), 12, VOILUTSequence=curve)
    save(curved, SAME / "lookup-table.dcm")
    save(dataset(np.stack([eight] * 2), 8), REFUSED / "frames.dcm")


def write_pillow_results() -> None:
    for name, size in {"wide": (37, 25), "tall": (13, 61)}.items():
        noise = RNG.integers(0, 256, (size[1], size[0], 3), dtype=np.uint8)
        Image.fromarray(noise).save(PILLOW / f"{name}.jpg")
        image = Image.open(PILLOW / f"{name}.jpg")
        squashed = image.convert("L").resize((16, 9), Image.Resampling.BILINEAR)
        squashed.save(PILLOW / f"{name}-squashed.png")
        width, height = (11 * side // min(size) for side in size)
        left, top = round((width - 8) / 2), round((height - 8) / 2)
        scaled = image.resize((width, height), Image.Resampling.BICUBIC)
        scaled.crop((left, top, left + 8, top + 8)).save(PILLOW / f"{name}-cropped.png")


if __name__ == "__main__":
    for folder in [SAME, REFUSED, PILLOW]:
        folder.mkdir(parents=True, exist_ok=True)
    write_rasters()
    write_dicom()
    write_pillow_results()
