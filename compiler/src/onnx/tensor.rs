//! Decodes stored tensors of any number type to `f32`.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};

use half::{bf16, f16};

use super::{Onnx, proto};
use crate::array::{Array, volume};
use crate::error::{Outcome, require};

type Decode = fn(u64) -> f32;

/// An ONNX element type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Kind(pub i32);

impl Kind {
    pub const FLOAT: Self = Self(1);
    pub const UINT8: Self = Self(2);
    pub const INT8: Self = Self(3);
    pub const UINT16: Self = Self(4);
    pub const INT16: Self = Self(5);
    pub const INT32: Self = Self(6);
    pub const INT64: Self = Self(7);
    pub const STRING: Self = Self(8);
    pub const BOOL: Self = Self(9);
    pub const FLOAT16: Self = Self(10);
    pub const DOUBLE: Self = Self(11);
    pub const UINT32: Self = Self(12);
    pub const UINT64: Self = Self(13);
    pub const BFLOAT16: Self = Self(16);

    pub fn is_float(self) -> bool {
        matches!(
            self,
            Self::FLOAT | Self::FLOAT16 | Self::DOUBLE | Self::BFLOAT16
        )
    }

    /// The bytes of one element, and how to read them from the low end of a word.
    fn encoding(self) -> Outcome<(usize, Decode)> {
        Ok(match self {
            Self::FLOAT => (4, |bits| f32::from_bits(bits as u32)),
            Self::DOUBLE => (8, |bits| f64::from_bits(bits) as f32),
            Self::FLOAT16 => (2, |bits| f16::from_bits(bits as u16).into()),
            Self::BFLOAT16 => (2, |bits| bf16::from_bits(bits as u16).into()),
            Self::UINT8 | Self::BOOL => (1, |bits| bits as f32),
            Self::UINT16 => (2, |bits| bits as f32),
            Self::UINT32 => (4, |bits| bits as f32),
            Self::UINT64 => (8, |bits| bits as f32),
            Self::INT8 => (1, |bits| (bits as i8).into()),
            Self::INT16 => (2, |bits| (bits as i16).into()),
            Self::INT32 => (4, |bits| bits as i32 as f32),
            Self::INT64 => (8, |bits| bits as i64 as f32),
            Self(other) => return Err(format!("element type {other} is not supported")),
        })
    }
}

impl Onnx {
    /// The values of a tensor. Integers are exact up to 2^24, which covers every extent allowed.
    pub fn values(&self, tensor: &proto::Tensor) -> Outcome<Array<f32>> {
        let dims: Vec<usize> = tensor
            .dims
            .iter()
            .map(|&extent| extent.try_into().unwrap_or(usize::MAX))
            .collect();
        let count = volume(&dims, onn_model::limits::WEIGHTS)?;
        let kind = Kind(tensor.data_type);
        let (width, decode) = kind.encoding()?;
        let unpack = |bytes: &[u8]| {
            let word = |element: &[u8]| {
                element
                    .iter()
                    .rev()
                    .fold(0, |word, &byte| word << 8 | u64::from(byte))
            };
            bytes.chunks_exact(width).map(word).map(decode).collect()
        };
        let values = match kind {
            _ if !tensor.external_data.is_empty() => unpack(&self.external(tensor, count * width)?),
            _ if !tensor.raw_data.is_empty() => unpack(&tensor.raw_data),
            Kind::FLOAT => tensor.float_data.clone(),
            Kind::DOUBLE => tensor
                .double_data
                .iter()
                .map(|&value| value as f32)
                .collect(),
            Kind::INT64 => tensor
                .int64_data
                .iter()
                .map(|&value| value as f32)
                .collect(),
            Kind::UINT32 | Kind::UINT64 => tensor
                .uint64_data
                .iter()
                .map(|&value| value as f32)
                .collect(),
            _ => tensor
                .int32_data
                .iter()
                .map(|&value| decode(value as u64))
                .collect(),
        };
        Array::new(dims, values)
    }

    fn external(&self, tensor: &proto::Tensor, length: usize) -> Outcome<Vec<u8>> {
        let field = |key| {
            tensor
                .external_data
                .iter()
                .find(|entry| entry.key == key)
                .map(|entry| &*entry.value)
        };
        let location = field("location").ok_or("its external file is not named")?;
        let offset: u64 = field("offset")
            .map_or(Ok(0), str::parse)
            .map_err(|_| "its offset is not a number")?;
        let describe = |error: io::Error| format!("{location:?}: {error}");
        let folder = self.folder.canonicalize().map_err(describe)?;
        let path = folder.join(location).canonicalize().map_err(describe)?;
        require(
            path.starts_with(&folder) && path.is_file(),
            format!("{location:?} is not a file within the model's folder"),
        )?;
        let mut file = File::open(path).map_err(describe)?;
        let available = file
            .metadata()
            .map_err(describe)?
            .len()
            .saturating_sub(offset);
        require(
            length as u64 <= available,
            format!("{location:?} is cut short"),
        )?;
        let mut bytes = vec![0; length];
        file.seek(SeekFrom::Start(offset))
            .and_then(|_| file.read_exact(&mut bytes))
            .map_err(describe)?;
        Ok(bytes)
    }
}
