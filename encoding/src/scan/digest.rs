//! The name of a frame's content: all that decides a model's pixels, and nothing of the model.
//!
//! Journals keep these, so a change to what is hashed makes labs pay for their scans again.

use blake3::Hasher;

use super::Options;
use super::decoded::{Decoded, Span};
use super::display::{self, Curve, Modality, Picture, Scale, Table, View};
use super::samples::{Number, Samples};

const SAMPLES_CONTEXT: &str = "onn scan digest: the samples of a deep frame";
/// Enough for the hash to work on several blocks at once.
const SAMPLES_AT_ONCE: usize = 1 << 14;

/// For a frame that every model sees as this picture.
pub(super) fn of_picture(picture: &Picture) -> [u8; 32] {
    Hasher::new()
        .update(&(picture.width as u64).to_le_bytes())
        .update(&(picture.height as u64).to_le_bytes())
        .update(&picture.samples)
        .finalize()
        .into()
}

/// For a deep frame, of which a model's own window may show any part.
pub(super) fn of_samples(decoded: &Decoded, options: Options) -> [u8; 32] {
    let declared = &decoded.declared;
    let mut digest = Digest(Hasher::new_derive_key(SAMPLES_CONTEXT));
    let size = [decoded.width, decoded.height, declared.colour.channels()];
    digest.field("size", &size.map(|extent| extent as f64));
    digest.field("orientation", &[declared.orientation.to_exif().into()]);
    digest.field("inverted", &[declared.inverted.into()]);
    digest.field("hounsfield", &[declared.hounsfield.into()]);
    digest.number(declared.number);
    digest.span(&declared.span);
    digest.modality(&declared.modality);
    if let Some(view) = &declared.view {
        digest.view(view);
    }
    if let Some(padding) = &declared.padding {
        digest.field("padding", &[*padding.start(), *padding.end()]);
    }
    if let Some(depth) = options.depth
        && display::takes_depth(decoded)
    {
        digest.field("depth", &[depth.bits().into()]);
    }
    match &decoded.samples {
        Samples::Bytes(bytes) => digest.list("bytes", bytes, u8::to_le_bytes),
        Samples::Words(words) => digest.list("words", words, u16::to_le_bytes),
        Samples::Floats(floats) => digest.list("floats", floats, f32::to_le_bytes),
    }
    digest.0.finalize().into()
}

struct Digest(Hasher);

impl Digest {
    fn number(&mut self, number: Number) {
        let name = match number {
            Number::Unsigned(_) => "unsigned",
            Number::Signed(_) => "signed",
            Number::Float(_) => "float",
        };
        self.field(name, &[number.bits().into()]);
    }

    fn span(&mut self, span: &Span) {
        match *span {
            Span::Unstated => {}
            Span::Stated(scale) => self.scale("stated", scale),
            Span::Claimed(scale, _) => self.scale("claimed", scale),
            Span::Significant(bits) => self.field("significant", &[bits.into()]),
        }
    }

    fn modality(&mut self, modality: &Modality) {
        match modality {
            Modality::Rescale { slope, intercept } => self.field("rescale", &[*slope, *intercept]),
            Modality::Table(table) => self.table("modality table", table),
        }
    }

    fn view(&mut self, view: &View) {
        match view {
            View::Window(window) => {
                let name = match window.curve {
                    Curve::Linear => "linear",
                    Curve::LinearExact => "linear exact",
                    Curve::Sigmoid => "sigmoid",
                };
                self.field(name, &[window.centre, window.width]);
            }
            View::Table(table) => self.table("view table", table),
            View::Scale(scale) => self.scale("view scale", *scale),
        }
    }

    fn table(&mut self, name: &str, table: &Table) {
        self.field(name, &[table.first(), table.scale().white]);
        self.list("entries", table.entries(), u16::to_le_bytes);
    }

    fn scale(&mut self, name: &str, scale: Scale) {
        self.field(name, &[scale.black, scale.white]);
    }

    fn field(&mut self, name: &str, values: &[f64]) {
        self.list(name, values, f64::to_le_bytes);
    }

    /// The name ends in a zero and the length is stated, so no two series of lists hash alike.
    fn list<T: Copy, const N: usize>(
        &mut self,
        name: &str,
        values: &[T],
        bytes: impl Fn(T) -> [u8; N],
    ) {
        self.0.update(name.as_bytes()).update(&[0]);
        self.0.update(&(values.len() as u64).to_le_bytes());
        for part in values.chunks(SAMPLES_AT_ONCE) {
            let part: Vec<[u8; N]> = part.iter().map(|&value| bytes(value)).collect();
            self.0.update(part.as_flattened());
        }
    }
}
