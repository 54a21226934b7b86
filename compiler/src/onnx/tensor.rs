//! Decodes stored tensors of any number type to `f32`.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

use half::{bf16, f16};

use super::{Kind, Onnx, proto};
use crate::error::{Outcome, require};
use crate::tensor::{Array, volume};

/// The [`data_location`](proto::Tensor::data_location) of values that are in another file.
const EXTERNAL: i32 = 1;

type Decode = fn(u64) -> f64;

/// The bytes of one element, and how to read them from the low end of a word.
fn encoding(kind: Kind) -> Outcome<(usize, Decode)> {
    Ok(match kind {
        Kind::FLOAT => (4, |bits| f32::from_bits(bits as u32).into()),
        Kind::DOUBLE => (8, f64::from_bits),
        Kind::FLOAT16 => (2, |bits| f16::from_bits(bits as u16).into()),
        Kind::BFLOAT16 => (2, |bits| bf16::from_bits(bits as u16).into()),
        Kind::UINT8 | Kind::BOOL => (1, |bits| bits as f64),
        Kind::UINT16 => (2, |bits| bits as f64),
        Kind::UINT32 => (4, |bits| bits as f64),
        Kind::UINT64 => (8, |bits| bits as f64),
        Kind::INT8 => (1, |bits| (bits as i8).into()),
        Kind::INT16 => (2, |bits| (bits as i16).into()),
        Kind::INT32 => (4, |bits| (bits as i32).into()),
        Kind::INT64 => (8, |bits| bits as i64 as f64),
        Kind(other) => return Err(format!("element type {other} is not supported")),
    })
}

impl Onnx {
    /// The values of a tensor. Integers are exact up to 2^24, which covers every extent allowed.
    pub fn values(&self, tensor: &proto::Tensor) -> Outcome<Array<f32>> {
        self.decoded(tensor, |value| value as f32)
    }

    /// The values of a tensor, each after `convert`.
    pub fn decoded<T: Copy + Default>(
        &self,
        tensor: &proto::Tensor,
        convert: impl Fn(f64) -> T,
    ) -> Outcome<Array<T>> {
        let dims = tensor.extents();
        let count = volume(&dims, onn_model::limits::WEIGHTS)?;
        let kind = Kind(tensor.data_type);
        let (width, decode) = encoding(kind)?;
        let element = |word: u64| convert(decode(word));
        let unpack = |bytes: &[u8]| {
            let little_endian = |element: &[u8]| {
                element
                    .iter()
                    .rev()
                    .fold(0, |word, &byte| word << 8 | u64::from(byte))
            };
            bytes
                .chunks_exact(width)
                .map(little_endian)
                .map(element)
                .collect()
        };
        let values = match kind {
            _ if tensor.data_location == EXTERNAL => unpack(&self.external(tensor, count * width)?),
            _ if !tensor.raw_data.is_empty() => unpack(&tensor.raw_data),
            Kind::FLOAT => tensor
                .float_data
                .iter()
                .map(|&value| convert(value.into()))
                .collect(),
            Kind::DOUBLE => tensor
                .double_data
                .iter()
                .map(|&value| convert(value))
                .collect(),
            Kind::INT64 => tensor
                .int64_data
                .iter()
                .map(|&word| element(word as u64))
                .collect(),
            Kind::UINT32 | Kind::UINT64 => tensor
                .uint64_data
                .iter()
                .map(|&word| element(word))
                .collect(),
            _ => tensor
                .int32_data
                .iter()
                .map(|&word| element(word as u64))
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
        require(
            field("length").is_none_or(|given| given.parse() == Ok(length)),
            "its length does not match its shape",
        )?;
        let describe = |error: io::Error| format!("{location:?}: {error}");
        let model = self.path.as_ref();
        let model = model.ok_or("it is in another file, and the model was not read from one")?;
        let folder = Path::new(".").join(model).with_file_name("");
        let folder = folder.canonicalize().map_err(describe)?;
        let path = folder.join(location).canonicalize().map_err(describe)?;
        let name = path
            .strip_prefix(&folder)
            .ok()
            .filter(|_| path.is_file())
            .ok_or_else(|| format!("{location:?} is not a file within the model's folder"))?;
        self.external_files
            .borrow_mut()
            .insert(model.with_file_name(name));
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
