"""Writes the files in scans/: one drawn image in many forms, and what others make of more.

Needs numpy, pillow, pydicom, pyjpegls, pylibjpeg, pylibjpeg-openjpeg, imagecodecs and tifffile.
The files in scans/cases were made after public bug reports, and are not written here.
"""

import io
import struct
import zlib
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import imagecodecs
import jpeg_ls
import numpy as np
import pydicom
import tifffile
from numpy.typing import NDArray
from PIL import Image, PngImagePlugin
from pydicom import Dataset, uid
from pydicom.encaps import encapsulate, encapsulate_extended

ROOT = Path(__file__).parent / "scans"
SAME, REFUSED, PILLOW = ROOT / "same", ROOT / "refused", ROOT / "pillow"
DECODED = ROOT / "decoded"
FRAMES, CT, NUMPY = ROOT / "frames", ROOT / "ct", ROOT / "numpy"
Encoded = tuple[Dataset, list[bytes]]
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


def save_stream(
    scan: Dataset, path: Path, syntax: str, stream: bytes | bytearray
) -> None:
    scan.PixelData = encapsulate([bytes(stream)], fragments_per_frame=2)
    scan.file_meta.TransferSyntaxUID = uid.UID(syntax)
    pydicom.dcmwrite(path, scan, enforce_file_format=True)


def save_as_lossless_jpeg(scan: Dataset, path: Path) -> None:
    words = scan.pixel_array.view(np.uint16)
    stream = imagecodecs.jpeg8_encode(
        words, lossless=True, predictor=1, bitspersample=scan.BitsStored
    )
    save_stream(scan, path, uid.JPEGLosslessSV1, stream)


def save_tiff(path: Path, data: bytes, tags: dict[int, list[int]]) -> None:
    """One strip of the drawn image's size, for tags that no library writes."""
    defaults = {256: [12], 257: [16], 258: [8], 262: [1], 273: [8], 279: [len(data)]}
    body, table = data, b""
    for tag, values in sorted((defaults | tags).items()):
        field = struct.pack(f"<{len(values)}H", *values)
        if len(field) > 4:
            body, field = body + field, struct.pack("<I", 8 + len(body))
        table += struct.pack("<HHI4s", tag, 3, len(values), field)
    header = struct.pack("<2sHI", b"II", 42, 8 + len(body))
    path.write_bytes(
        header + body + struct.pack("<H", len(table) // 12) + table + bytes(4)
    )


def expect(name: str, pixels: NDArray[Any]) -> Path:
    """Saves the right result for a file in decoded/, and returns that file's path."""
    Image.fromarray(pixels.astype(np.uint8)).save(DECODED / f"{name}.png")
    return DECODED / name


def table(descriptor: list[int], entries: list[int]) -> list[Dataset]:
    sequence = item(LUTDescriptor=descriptor)
    sequence[0].add_new("LUTData", "US", entries)
    return sequence


def blotches() -> NDArray[Any]:
    """Twelve bits of colour with flat patches, slopes and noise, for every mode of a codec."""
    rng = np.random.default_rng(1)
    patches = rng.integers(0, 4096, (4, 3, 3)).repeat(6, axis=0).repeat(11, axis=1)
    patches[8:16] = np.arange(33)[:, None] * 120 + rng.integers(0, 90, (8, 33, 3))
    return patches.astype(np.uint16)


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
    curve = table([256, 100, 16], [257 * (255 - step) for step in range(256)])
    curved = dataset((355 - GREY).astype(np.uint16), 12, VOILUTSequence=curve)
    save(curved, SAME / "lookup-table.dcm")


def write_metadata() -> None:
    turned = Image.fromarray(GREY.astype(np.uint8)).rotate(90, expand=True)
    xmp = '<rdf:Description tiff:Orientation="6"/>'
    turned.save(SAME / "turned-by-xmp.webp", lossless=True, xmp=xmp.encode())
    exif = Image.Exif()
    exif[0x0112] = 6
    profile = f"\nexif\n{len(exif.tobytes())}\n{exif.tobytes().hex()}\n"
    in_xmp, in_text = PngImagePlugin.PngInfo(), PngImagePlugin.PngInfo()
    in_xmp.add_itxt("XML:com.adobe.xmp", xmp)
    in_text.add_text("Raw profile type exif", profile, zip=True)
    turned.save(SAME / "turned-by-xmp.png", pnginfo=in_xmp)
    turned.save(SAME / "turned-by-text.png", pnginfo=in_text)
    # Pillow drops the prefix that other writers leave in, so it is given two.
    prefixed = b"Exif\0\0" + exif.tobytes()
    turned.save(SAME / "turned-with-prefix.webp", lossless=True, exif=prefixed)


def write_tiff() -> None:
    eight, twelve = GREY.astype(np.uint8), (GREY * 16).astype(np.uint16)
    colour = np.stack([eight] * 3, axis=-1)
    for compression in ["zlib", "lzw", "lzma", "zstd"]:
        path = SAME / f"predicted-{compression}.tif"
        tifffile.imwrite(
            path,
            twelve,
            compression=compression,
            predictor=True,
            byteorder=">",
            rowsperstrip=5,
        )
    unit = (GREY / 255).astype(np.float32)
    tifffile.imwrite(
        SAME / "predicted-float.tif", unit, compression="zlib", predictor=True
    )
    tifffile.imwrite(SAME / "double.tif", twelve.astype(np.float64))
    tifffile.imwrite(SAME / "pack-bits.tif", colour, compression="packbits")
    tifffile.imwrite(SAME / "signed-byte.tif", (GREY - 128).astype(np.int8))
    tifffile.imwrite(SAME / "packed-10-bit.tif", twelve // 4, bitspersample=10)
    tifffile.imwrite(SAME / "jpeg-2000.tif", eight, compression="jpeg2000")
    tifffile.imwrite(
        SAME / "tiles.tif", colour, tile=(16, 16), bigtiff=True, byteorder=">"
    )
    with tifffile.TiffWriter(SAME / "with-thumbnail.tif") as writer:
        writer.write(eight)
        writer.write(eight[::2, ::2], subfiletype=1)
    save_tiff(SAME / "maximum.tif", (twelve * 2).tobytes(), {258: [16], 281: [8191]})
    signed = {258: [16], 339: [2], 340: [1000], 341: [5095]}
    save_tiff(SAME / "signed-range.tif", (twelve + 1000).tobytes(), signed)
    deflated = zlib.compress(eight.tobytes())
    reversed_bits = bytes(int(f"{byte:08b}"[::-1], 2) for byte in deflated)
    save_tiff(SAME / "fill-order-deflated.tif", reversed_bits, {259: [8], 266: [2]})
    faded = np.stack([GREY * 128, np.full_like(GREY, 32767)], axis=-1).astype(np.uint16)
    save_tiff(
        SAME / "premultiplied.tif", faded.tobytes(), {258: [16], 277: [2], 338: [1]}
    )
    luma = eight.reshape(8, 2, 6, 2).transpose(0, 2, 1, 3).reshape(48, 4)
    units = np.pad(luma, [(0, 0), (0, 2)], constant_values=100).tobytes()
    references = [0, 255, 100, 227, 100, 227]
    save_tiff(SAME / "subsampled.tif", units, {262: [6], 277: [3], 532: references})

    for name, tags in {
        "Compression": {259: [6]},
        "DotRange": {262: [5], 277: [4], 336: [10, 240]},
        "GrayResponseCurve": {291: list(range(256))},
        "ImageDepth": {32997: [4]},
        "InkSet": {262: [5], 277: [4], 332: [2]},
        "MaxSampleValue": {258: [16], 281: [255]},
        "Orientation": {274: [9]},
        "PhotometricInterpretation": {262: [8], 277: [3]},
        "Predictor": {317: [2]},
        "SampleFormat": {339: [5]},
        "SamplesPerPixel": {277: [3]},
        "StripByteCounts": {256: [1], 273: [8] * 16, 278: [1], 279: [700] * 16},
        "SubIFDs": {254: [1], 330: [8]},
    }.items():
        save_tiff(REFUSED / "by-name" / f"{name}.tif", eight.tobytes() * 4, tags)
    stack = np.stack([eight] * 2)
    tifffile.imwrite(REFUSED / "by-name/ImageJ.tif", stack, imagej=True, truncate=True)

    for compression in ["group3", "group4"]:
        path = expect(f"{compression}.tif", (GREY > 127) * 255)
        Image.fromarray(GREY > 127).save(path, compression=compression)
    for mode in ["RGB", "YCbCr"]:
        file = io.BytesIO()
        image = Image.fromarray((blotches() >> 4).astype(np.uint8)).convert(mode)
        image.save(file, "TIFF", compression="jpeg", strip_size=1600)
        shown = np.array(Image.open(file).convert("RGB"))
        expect(f"jpeg-{mode}.tif", shown).write_bytes(file.getvalue())


def write_dicom_samples() -> None:
    eight, twelve = GREY.astype(np.uint8), (GREY * 16).astype(np.uint16)
    words = {"BitsAllocated": 32, "BitsStored": 32, "HighBit": 31}
    wide = (GREY << 24).astype(np.uint32).tobytes()
    save(dataset(eight, 8, **words, PixelData=wide), SAME / "32-bit.dcm")
    floats = dataset(
        eight, 8, BitsAllocated=32, FloatPixelData=twelve.astype("<f4").tobytes()
    )
    del floats.PixelData, floats.BitsStored, floats.HighBit, floats.PixelRepresentation
    save(floats, SAME / "float.dcm")
    doubles = (GREY / 255).astype("<f8").tobytes()
    del floats.FloatPixelData
    floats.BitsAllocated, floats.DoubleFloatPixelData = 64, doubles
    save(floats, SAME / "double.dcm")
    # pydicom cannot write this syntax, so a name of the same length is swapped for it.
    wrapped = SAME / "encapsulated.dcm"
    save_stream(dataset(eight, 8), wrapped, uid.JPEGBaseline8Bit, eight.tobytes())
    wrapped.write_bytes(wrapped.read_bytes().replace(b"1.2.4.50", b"1.2.1.98"))
    bit = {"BitsAllocated": 1, "BitsStored": 1, "HighBit": 0}
    packed = np.packbits(GREY > 127, bitorder="little").tobytes()
    save(
        dataset(eight, 8, **bit, PixelData=packed),
        expect("1-bit.dcm", (GREY > 127) * 255),
    )

    # A discrete entry and a line to 127, then an entry and a line to 255.
    segments = np.array(
        [0, 1, 0, 1, 127, 127 * 257, 0, 1, 128 * 257, 1, 127, 65535], "<u2"
    )
    palette = dataset(eight, 8, PhotometricInterpretation="PALETTE COLOR")
    for colour in ["Red", "Green", "Blue"]:
        palette.add_new(
            f"{colour}PaletteColorLookupTableDescriptor", "US", [256, 0, 16]
        )
        palette.add_new(
            f"Segmented{colour}PaletteColorLookupTableData", "OW", segments.tobytes()
        )
    save(palette, SAME / "segmented-palette.dcm")
    # The same two segments again, by an indirect one.
    repeated = np.concatenate([segments[:6], np.array([2, 2, 0, 0], "<u2")]).tobytes()
    palette.SegmentedRedPaletteColorLookupTableData = repeated
    save(
        palette,
        expect("indirect-palette.dcm", np.stack([GREY % 128, GREY, GREY], axis=-1)),
    )

    falling = table([256, 0, 8], list(range(255, -1, -1)))
    save(
        dataset(255 - eight, 8, ModalityLUTSequence=falling),
        SAME / "modality-table.dcm",
    )
    refusals: dict[str, dict[str, object]] = {
        "VOI LUT Function": {
            "WindowCenter": 9,
            "WindowWidth": 9,
            "VOILUTFunction": "CUBIC",
        },
        "Window Width": {"WindowCenter": 9, "WindowWidth": -9},
        "Presentation LUT Sequence": {"PresentationLUTSequence": falling},
        "Presentation LUT Shape": {
            "PhotometricInterpretation": "MONOCHROME1",
            "PresentationLUTShape": "IDENTITY",
        },
        "Photometric Interpretation": {"PhotometricInterpretation": "HSV"},
        "LUT Descriptor": {"VOILUTSequence": table([256, 0, 16], list(range(256)))},
    }
    for name, tags in refusals.items():
        save(
            dataset(eight, 8, **tags),
            REFUSED / "by-name" / f"{name.replace(' ', '-')}.dcm",
        )
    stream = imagecodecs.jpegls_encode(twelve)
    save_stream(
        dataset(twelve // 16, 8),
        REFUSED / "by-name/Bits-Stored.dcm",
        uid.JPEGLSLossless,
        stream,
    )
    video = REFUSED / "by-name/Transfer-Syntax.dcm"
    save_stream(dataset(eight, 8), video, uid.MPEG2MPML, bytes(8))
    save(
        dataset(eight, 8, PixelData=eight.tobytes() * 2),
        REFUSED / "by-name/Number-of-Frames.dcm",
    )


def with_restarts(pixels: NDArray[Any], lines: int) -> bytes:
    """JPEG-LS in restart intervals, each of which is coded as an image of its own."""

    def split(part: NDArray[Any]) -> tuple[bytes, bytes, bytes]:
        stream = bytes(
            jpeg_ls.encode_buffer(part.tobytes(), len(part), part.shape[1], 1, 8)
        )
        scan = stream.index(b"\xff\xda")
        return stream[:scan], stream[scan : scan + 10], stream[scan + 10 : -2]

    header, scan, _ = split(pixels)
    stream = header + struct.pack(">3H", 0xFFDD, 4, lines) + scan
    for index, top in enumerate(range(0, len(pixels), lines)):
        restart = bytes([0xFF, 0xD0 + (index - 1) % 8]) if index else b""
        stream += restart + split(pixels[top : top + lines])[2]
    return stream + b"\xff\xd9"


def write_codecs() -> None:
    deep = blotches()
    colour, grey = (deep >> 4).astype(np.uint8), deep[..., 0].copy()
    for interleave in range(3):
        for near in [0, 2]:
            samples = colour.transpose(2, 0, 1) if interleave == 0 else colour
            stream = jpeg_ls.encode_buffer(
                samples.tobytes(), 24, 33, 3, 8, near, interleave
            )
            path = expect(
                f"jpeg-ls-{interleave}-{near}.dcm", imagecodecs.jpegls_decode(stream)
            )
            save_stream(dataset(colour, 8), path, uid.JPEGLSNearLossless, stream)
    expect("restarts.jls", colour[..., 0]).write_bytes(
        with_restarts(colour[..., 0].copy(), 2)
    )

    stream = imagecodecs.jpeg8_encode(grey, level=80, bitspersample=12)
    shown = imagecodecs.jpeg8_decode(stream) >> 4
    expect("12-bit.jpg", shown).write_bytes(stream)
    for name, marker in {"progressive": 0xC2, "SOF11": 0xCB, "DHP": 0xDE}.items():
        other = bytes(stream).replace(b"\xff\xc1", bytes([0xFF, marker]))
        (REFUSED / "by-name" / f"{name}.jpg").write_bytes(other)
    plain = bytes(jpeg_ls.encode_buffer(grey.tobytes(), 24, 33, 1, 12))
    scan = plain.index(b"\xff\xda")
    for name, offset in {"mapping-table": 6, "point-transform": 9}.items():
        other = plain[: scan + offset] + b"\1" + plain[scan + offset + 1 :]
        (REFUSED / "by-name" / f"{name}.jls").write_bytes(other)
    save_stream(
        dataset(grey, 12), expect("12-bit.dcm", shown), uid.JPEGExtended12Bit, stream
    )
    stream = imagecodecs.jpeg8_encode(colour, lossless=True, predictor=6)
    save_stream(
        dataset(colour, 8), expect("lossless.dcm", colour), uid.JPEGLossless, stream
    )
    for mode, options in {
        "CMYK": {},
        "RGB": {"progressive": True, "restart_marker_rows": 1},
    }.items():
        file = io.BytesIO()
        Image.fromarray(colour).convert(mode).save(file, "JPEG", **options)
        expect(f"{mode}.jpg", np.array(Image.open(file).convert("RGB"))).write_bytes(
            file.getvalue()
        )

    inks = Image.fromarray(colour).convert("CMYK")
    inks.save(REFUSED / "by-name/sampling-factors.jpg", subsampling=2)

    # RGB that only the tags can tell from luma and chroma: no Adobe marker, and plain identifiers.
    file = io.BytesIO()
    Image.fromarray(colour).save(file, "JPEG", keep_rgb=True)
    bare = file.getvalue()[:2] + file.getvalue()[file.getvalue().index(b"\xff\xdb") :]
    bare = bare.replace(b"R\x11\0G\x11\0B", b"\1\x11\0\2\x11\0\3").replace(
        b"R\0G\0B", b"\1\0\2\0\3"
    )
    path = expect("unmarked-rgb.dcm", np.array(Image.open(file)))
    save_stream(dataset(colour, 8), path, uid.JPEGBaseline8Bit, bare)

    signed = ((grey.astype(np.int32) << 4) - 32768).astype(np.int16)
    for name, pixels, shown in [
        ("colour", colour, colour),
        ("signed", signed, grey >> 4),
    ]:
        stream = imagecodecs.htj2k_encode(pixels, reversible=True)
        path = expect(f"htj2k-{name}.dcm", shown)
        save_stream(
            dataset(pixels, 8 * pixels.itemsize), path, uid.HTJ2KLossless, stream
        )
    stream = imagecodecs.jpeg2k_encode(
        colour, codecformat="J2K", reversible=True, mct=True
    )
    mislabelled = dataset(colour, 8, PhotometricInterpretation="YBR_FULL")
    save_stream(
        mislabelled, expect("transformed.dcm", colour), uid.JPEG2000Lossless, stream
    )


def write_lossy_htj2k() -> None:
    colour = (blotches() >> 4).astype(np.uint8)
    stream = imagecodecs.htj2k_encode(colour, level=0.1, reversible=False)
    save_stream(dataset(colour, 8), ROOT / "lossy-htj2k.dcm", uid.HTJ2K, stream)
    shown = Image.fromarray(imagecodecs.jpeg2k_decode(stream))
    shown.save(ROOT / "lossy-htj2k.png")


def write_frames() -> None:
    """The drawn image; then with its top left corner black; then upside down."""
    stack = np.stack([GREY, GREY, GREY[::-1]]).astype(np.uint8)
    stack[1, :4, :4] = 0
    first, *later = map(Image.fromarray, stack)
    for name in ["pages.tif", "animated.png", "animated.webp"]:
        first.save(FRAMES / name, save_all=True, append_images=later, lossless=True)
    Image.new("L", first.size).save(
        FRAMES / "with-cover.png",
        save_all=True,
        append_images=[first, *later],
        default_image=True,
    )
    first.convert("RGBA").save(
        REFUSED / "by-name/dispose_op.png",
        save_all=True,
        append_images=[frame.convert("RGBA") for frame in later],
        disposal=[1, 2, 0],
    )
    with tifffile.TiffWriter(FRAMES / "with-thumbnails.tif") as writer:
        for page in stack:
            writer.write(page[::2, ::2], subfiletype=1)
            writer.write(page)
    tifffile.imwrite(FRAMES / "image-j.tif", stack, imagej=True)
    colour = np.stack([stack] * 3, axis=-1)
    planes = colour.transpose(0, 3, 1, 2).tobytes()
    planar = dataset(colour, 8, PlanarConfiguration=1, PixelData=planes)
    save(planar, FRAMES / "planar.dcm")
    shared = np.stack([stack[..., ::2], stack[..., 1::2]], axis=-1)
    shared = np.pad(shared, [(0, 0)] * 3 + [(0, 2)], constant_values=128)
    tags = {"PhotometricInterpretation": "YBR_FULL_422", "PixelData": shared.tobytes()}
    save(dataset(colour, 8, **tags), FRAMES / "shared-chroma.dcm")


def write_ct() -> None:
    """Three slices with 40 HU in the first pixel, stored in many ways."""
    units = np.random.default_rng(2).integers(-100, 200, (3, 16, 12)) * 2
    units[:, 0, 0] = 40
    for name, limits in {
        "window": [np.array([-160.0, 240.0])] * 3,
        "stretch": [np.percentile(frame, [2.5, 90]) for frame in units],
    }.items():
        levels = [
            (np.clip(frame, low, high) - low) / (high - low) * 255
            for frame, (low, high) in zip(units, limits, strict=True)
        ]
        rounded = np.floor(np.concatenate(levels) + 0.5).astype(np.uint8)
        Image.fromarray(rounded).save(NUMPY / f"{name}.png")

    def ct(slope: float, intercept: int, bits: int, **tags: object) -> Dataset:
        stored = np.round((units - intercept) / slope)
        pixels = stored.astype(np.int16 if stored.min() < 0 else np.uint16)
        rescale = {"RescaleSlope": slope, "RescaleIntercept": intercept}
        return dataset(pixels, bits, Modality="CT", **rescale, **tags)

    save(ct(1, 0, 16, WindowCenter=-600, WindowWidth=1500), CT / "lung-window.dcm")
    save(ct(1, 0, 16, WindowCenter=9000, WindowWidth=2), CT / "empty-window.dcm")
    save(ct(0.1, -1024, 16), CT / "tenths.dcm", uid.DeflatedExplicitVRLittleEndian)
    save(ct(-2, 1000, 12), CT / "falling.dcm", uid.ImplicitVRLittleEndian)
    save(ct(1, 0, 12, PhotometricInterpretation="MONOCHROME1"), CT / "monochrome1.dcm")
    save(ct(1, -1024, 12), CT / "rle.dcm", uid.RLELossless)
    swapped = ct(1, -1024, 12)
    swapped.PixelData = swapped.pixel_array.byteswap().tobytes()
    save(swapped, CT / "big-endian.dcm", uid.ExplicitVRBigEndian)

    def encoded(syntax: str, encode: Callable[[NDArray[Any]], Any]) -> Encoded:
        scan = ct(1, -1024, 16)
        streams = [bytes(encode(frame)) for frame in scan.pixel_array]
        scan.file_meta.TransferSyntaxUID = uid.UID(syntax)
        return scan, streams

    lossless = partial(imagecodecs.jpeg8_encode, lossless=True, bitspersample=16)
    boxed = partial(imagecodecs.jpeg2k_encode, reversible=True)
    for name, has_table, (scan, streams) in [
        ("jpeg", True, encoded(uid.JPEGLossless, lossless)),
        ("jpeg-ls", False, encoded(uid.JPEGLSLossless, imagecodecs.jpegls_encode)),
        ("jpeg-2000", False, encoded(uid.JPEG2000Lossless, boxed)),
    ]:
        scan.PixelData = encapsulate(streams, fragments_per_frame=2, has_bot=has_table)
        pydicom.dcmwrite(CT / f"{name}.dcm", scan, enforce_file_format=True)
    reversible = partial(imagecodecs.htj2k_encode, reversible=True)
    scan, streams = encoded(uid.HTJ2KLossless, reversible)
    scan.PixelData, offsets, lengths = encapsulate_extended(streams)
    scan.ExtendedOffsetTable, scan.ExtendedOffsetTableLengths = offsets, lengths
    pydicom.dcmwrite(CT / "htj2k.dcm", scan, enforce_file_format=True)

    def groups(slope: int, intercept: int) -> list[Dataset]:
        rescale = item(RescaleSlope=slope, RescaleIntercept=intercept, RescaleType="HU")
        return item(PixelValueTransformationSequence=rescale)

    stored = np.stack([units[0] + 1024, units[1] // 2, units[2] - 7]).astype(np.int16)
    own = groups(1, -1024) + item() + groups(1, 7)
    enhanced = dataset(stored, 16, SharedFunctionalGroupsSequence=groups(2, 0))
    enhanced.PerFrameFunctionalGroupsSequence = own
    save(enhanced, CT / "enhanced.dcm")
    enhanced.PerFrameFunctionalGroupsSequence = own[:2]
    save(enhanced, REFUSED / "by-name/Functional-Groups.dcm")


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
    for folder in [SAME, REFUSED / "by-name", PILLOW, DECODED, FRAMES, CT, NUMPY]:
        folder.mkdir(parents=True, exist_ok=True)
    write_rasters()
    write_dicom()
    write_metadata()
    write_tiff()
    write_dicom_samples()
    write_codecs()
    write_lossy_htj2k()
    write_frames()
    write_ct()
    write_pillow_results()
