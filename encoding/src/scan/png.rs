//! PNG. Its chunks are read here, since the decoder sees only those before the pixels.

use std::io::{Cursor, Read};

use flate2::read::ZlibDecoder;
use image::codecs::png::{PngDecoder, PngEncoder};
use image::{ColorType, ImageDecoder, ImageEncoder, Limits};

use super::animation::Animation;
use super::decoded::Span;
use super::display::Picture;
use super::frames::Frames;
use super::orientation::orientation;
use super::samples::{Number, big_endian};
use super::{Error, raster};

const SIGNATURE_BYTES: usize = 8;
const CHECKSUM_BYTES: usize = 4;
/// Where fcTL keeps `dispose_op`, and two of its values.
const DISPOSAL: usize = 24;
const TO_BACKGROUND: u8 = 1;
const TO_PREVIOUS: u8 = 2;
const MAX_TEXT_BYTES: u64 = 1 << 24;
const XMP_KEYWORD: &[u8] = b"XML:com.adobe.xmp\0";
/// Where ImageMagick and GIMP keep EXIF data.
const EXIF_KEYWORD: &[u8] = b"Raw profile type exif\0";

#[derive(Default)]
struct Chunks<'a> {
    has_later_frame: bool,
    stated_frames: Option<u64>,
    /// How each frame of an animation is taken off the canvas.
    disposals: Vec<u8>,
    significant_bits: &'a [u8],
    exif: Option<Vec<u8>>,
    xmp: Option<Vec<u8>>,
}

pub(super) fn read(bytes: &[u8], frames: &mut Frames) -> Result<(), Error> {
    let decoder = PngDecoder::with_limits(Cursor::new(bytes), Limits::default())?;
    let chunks = Chunks::of(bytes)?;
    let orientation = orientation(chunks.exif.as_deref(), chunks.xmp.as_deref());
    if chunks.has_later_frame {
        check_animation(&chunks, decoder.color_type())?;
        let animation = Animation {
            size: decoder.dimensions(),
            count: chunks.disposals.len(),
            orientation,
        };
        return animation.read(decoder.apng()?, frames);
    }
    let mut decoded = raster::read(decoder, orientation, &mut frames.claim)?;
    let declared = &mut decoded.declared;
    let colour_bits = chunks
        .significant_bits
        .iter()
        .take(declared.colour.channels());
    if let (Number::Unsigned(16), Some(&bits @ 1..16)) = (declared.number, colour_bits.max()) {
        declared.span = Span::Significant(bits.into());
    }
    frames.add(|_| Ok(decoded));
    Ok(())
}

fn check_animation(chunks: &Chunks, colour: ColorType) -> Result<(), Error> {
    if chunks.stated_frames != Some(chunks.disposals.len() as u64) {
        return Err(Error::damaged("its acTL does not count its frames"));
    }
    if colour.bytes_per_pixel() > colour.channel_count() {
        return Err(Error::unsupported("an animated PNG of 16 bits"));
    }
    // For the frame after these two, the decoder would bring back what the first had cleared.
    let misleads = |frames: &[u8]| frames.starts_with(&[TO_BACKGROUND, TO_PREVIOUS]);
    if chunks.disposals.windows(3).any(misleads) {
        return Err(Error::unsupported(
            "an animated PNG whose dispose_op restores a cleared frame",
        ));
    }
    Ok(())
}

pub(super) fn encode(picture: &Picture) -> Vec<u8> {
    let colour = if picture.channels == 1 {
        ColorType::L8
    } else {
        ColorType::Rgb8
    };
    let mut file = Vec::new();
    PngEncoder::new(&mut file)
        .write_image(
            &picture.samples,
            picture.width as u32,
            picture.height as u32,
            colour.into(),
        )
        .expect("a vector takes any valid shape");
    file
}

impl<'a> Chunks<'a> {
    fn of(bytes: &'a [u8]) -> Result<Self, Error> {
        let mut chunks = Self::default();
        let mut exif_text = None;
        let mut xmp_text = None;
        let mut rest = bytes.get(SIGNATURE_BYTES..).unwrap_or_default();
        while let Some(length) = rest.split_off(..4)
            && let Some(kind) = rest.split_off(..4)
            && let Some(data) = rest.split_off(..big_endian(length) as usize)
        {
            match kind {
                b"IEND" => {
                    chunks.exif = chunks.exif.or_else(|| raw_profile(&text(exif_text?)?));
                    chunks.xmp = xmp_text.and_then(text);
                    return Ok(chunks);
                }
                b"acTL" => chunks.stated_frames = data.get(..4).map(big_endian),
                b"fcTL" => chunks.disposals.extend(data.get(DISPOSAL)),
                b"fdAT" => chunks.has_later_frame = true,
                b"sBIT" => chunks.significant_bits = data,
                b"eXIf" => chunks.exif = chunks.exif.or_else(|| Some(data.to_vec())),
                b"tEXt" | b"zTXt" | b"iTXt" => {
                    exif_text =
                        exif_text.or(data.strip_prefix(EXIF_KEYWORD).map(|body| (kind, body)));
                    xmp_text = xmp_text.or(data.strip_prefix(XMP_KEYWORD).map(|body| (kind, body)));
                }
                _ => {}
            }
            rest = rest.get(CHECKSUM_BYTES..).unwrap_or_default();
        }
        Err(Error::damaged("the PNG has no end marker"))
    }
}

/// The text of a chunk of this kind, from what follows its keyword.
fn text((kind, body): (&[u8], &[u8])) -> Option<Vec<u8>> {
    let (compressed, text) = match (kind, body) {
        (b"tEXt", text) => (false, text),
        (b"zTXt", [_method, text @ ..]) => (true, text),
        // A language and a translated keyword come first.
        (b"iTXt", [flag, _method, rest @ ..]) => {
            (*flag != 0, rest.splitn(3, |&byte| byte == 0).nth(2)?)
        }
        _ => return None,
    };
    if !compressed {
        return Some(text.to_vec());
    }
    let mut inflated = Vec::new();
    ZlibDecoder::new(text)
        .take(MAX_TEXT_BYTES)
        .read_to_end(&mut inflated)
        .ok()?;
    Some(inflated)
}

/// A name, a length, and then lines of hexadecimal.
fn raw_profile(text: &[u8]) -> Option<Vec<u8>> {
    let digits: String = str::from_utf8(text)
        .ok()?
        .split_whitespace()
        .skip(2)
        .collect();
    (0..digits.len() / 2)
        .map(|index| u8::from_str_radix(digits.get(2 * index..2 * index + 2)?, 16).ok())
        .collect()
}
