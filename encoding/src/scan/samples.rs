//! Samples as a file stores them, and the types of number that they have.

use super::Error;

/// The type of a sample, with its bits.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Number {
    Unsigned(u32),
    Signed(u32),
    Float(u32),
}

/// The samples of each pixel side by side, in the narrowest form that holds them.
pub(super) enum Samples {
    Bytes(Vec<u8>),
    Words(Vec<u16>),
    /// Exact for whole numbers of up to 24 bits, and far finer than a grey level for the others.
    Floats(Vec<f32>),
}

/// How a sample is stored in whole bytes.
#[derive(Clone, Copy)]
pub(super) struct Packing {
    pub bytes: usize,
    pub is_big_endian: bool,
    /// Unused bits below the value.
    pub low_bits: u32,
}

/// What the sample after a pixel's colours is.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Extra {
    Alpha,
    /// Alpha by which the colours have been multiplied, with the value that is opaque.
    Premultiplied(f64),
    Other,
}

impl Number {
    pub fn bits(self) -> u32 {
        let (Self::Unsigned(bits) | Self::Signed(bits) | Self::Float(bits)) = self;
        bits
    }

    /// The number in the low bits of `raw`. Old files fill the others with overlays.
    pub fn value(self, raw: u64) -> f64 {
        let spare = 64 - self.bits();
        let at_top = raw << spare;
        match self {
            Self::Unsigned(_) => (at_top >> spare) as f64,
            Self::Signed(_) => (at_top as i64 >> spare) as f64,
            Self::Float(32) => f32::from_bits(raw as u32).into(),
            Self::Float(_) => f64::from_bits(raw),
        }
    }

    pub fn lowest(self) -> f64 {
        match self {
            Self::Unsigned(_) => 0.0,
            Self::Signed(_) => -self.highest() - 1.0,
            Self::Float(_) => f64::NEG_INFINITY,
        }
    }

    pub fn highest(self) -> f64 {
        match self {
            Self::Unsigned(bits) => (u64::MAX >> (64 - bits)) as f64,
            Self::Signed(bits) => (i64::MAX >> (64 - bits)) as f64,
            Self::Float(_) => f64::INFINITY,
        }
    }
}

impl Samples {
    /// The bytes of memory that a sample takes at most.
    pub const WIDEST: u64 = 4;

    pub fn zeroed(number: Number, count: usize) -> Self {
        match number {
            Number::Unsigned(..=8) => Self::Bytes(vec![0; count]),
            Number::Unsigned(..=16) => Self::Words(vec![0; count]),
            _ => Self::Floats(vec![0.0; count]),
        }
    }

    pub fn len(&self) -> usize {
        match self {
            Self::Bytes(samples) => samples.len(),
            Self::Words(samples) => samples.len(),
            Self::Floats(samples) => samples.len(),
        }
    }

    pub fn get(&self, index: usize) -> f64 {
        match self {
            Self::Bytes(samples) => samples[index].into(),
            Self::Words(samples) => samples[index].into(),
            Self::Floats(samples) => samples[index].into(),
        }
    }

    pub fn set(&mut self, index: usize, value: f64) {
        match self {
            Self::Bytes(samples) => samples[index] = value as u8,
            Self::Words(samples) => samples[index] = value as u16,
            Self::Floats(samples) => samples[index] = value as f32,
        }
    }

    /// Sets the samples from `start` on, each to the `number` in the low bits of the next of `raw`.
    /// They must have been [made](Self::zeroed) for that `number`.
    pub fn fill(&mut self, start: usize, number: Number, raw: impl Iterator<Item = u64>) {
        let mask = u64::MAX >> (64 - number.bits());
        match self {
            Self::Bytes(samples) => {
                overwrite(&mut samples[start..], raw.map(|raw| (raw & mask) as u8))
            }
            Self::Words(samples) => {
                overwrite(&mut samples[start..], raw.map(|raw| (raw & mask) as u16))
            }
            Self::Floats(samples) => overwrite(
                &mut samples[start..],
                raw.map(|raw| number.value(raw) as f32),
            ),
        }
    }

    /// The same from `bytes` that hold one sample after another.
    pub fn unpack(&mut self, start: usize, number: Number, packing: Packing, bytes: &[u8]) {
        let value = |bytes: &[u8]| integer(bytes, packing.is_big_endian) >> packing.low_bits;
        // With a constant width, the usual cases become vector code.
        match packing.bytes {
            1 => self.fill(start, number, bytes.chunks_exact(1).map(value)),
            2 => self.fill(
                start,
                number,
                bytes.as_chunks::<2>().0.iter().map(|pair| value(pair)),
            ),
            width => self.fill(start, number, bytes.chunks_exact(width).map(value)),
        }
    }

    /// Keeps the first `colours` of each pixel's `stride` samples, as PIL's `convert` does.
    pub fn drop_extra(&mut self, stride: usize, colours: usize, extra: Extra) -> Result<(), Error> {
        if stride == colours {
            return Ok(());
        }
        let pixels = self.len() / stride;
        let varies = |channel| {
            (1..pixels).any(|pixel| self.get(pixel * stride + channel) != self.get(channel))
        };
        if extra != Extra::Other && !(0..colours).any(varies) && varies(colours) {
            return Err(Error::OnlyAlpha);
        }
        for pixel in 0..pixels {
            let alpha = self.get(pixel * stride + colours);
            for channel in 0..colours {
                let mut value = self.get(pixel * stride + channel);
                if let Extra::Premultiplied(opaque) = extra
                    && alpha > 0.0
                {
                    value = (value * opaque / alpha).min(opaque);
                }
                self.set(pixel * colours + channel, value);
            }
        }
        match self {
            Self::Bytes(samples) => samples.truncate(pixels * colours),
            Self::Words(samples) => samples.truncate(pixels * colours),
            Self::Floats(samples) => samples.truncate(pixels * colours),
        }
        Ok(())
    }
}

fn overwrite<T>(samples: &mut [T], values: impl Iterator<Item = T>) {
    for (sample, value) in samples.iter_mut().zip(values) {
        *sample = value;
    }
}

/// The whole number in up to eight `bytes`, in the byte order that a file states.
pub(super) fn integer(bytes: &[u8], is_big_endian: bool) -> u64 {
    if is_big_endian {
        big_endian(bytes)
    } else {
        little_endian(bytes)
    }
}

/// The whole number in up to eight `bytes`, the highest first.
pub(super) fn big_endian(bytes: &[u8]) -> u64 {
    bytes.iter().fold(0, append_byte)
}

/// The whole number in up to eight `bytes`, the lowest first.
pub(super) fn little_endian(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, append_byte)
}

fn append_byte(number: u64, &byte: &u8) -> u64 {
    (number << 8) | u64::from(byte)
}
