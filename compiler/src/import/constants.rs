//! Operators that make constants, as shape arithmetic needs them.

use super::call::{Call, integers};
use super::value::Value;
use crate::array::{Array, GROWTH};
use crate::error::{Outcome, require};
use crate::onnx::{Kind, Onnx, proto};

pub fn stored(onnx: &Onnx, tensor: &proto::Tensor) -> Outcome<Value> {
    Ok(match Kind(tensor.data_type) {
        Kind::STRING => Value::Text(texts(&tensor.string_data)),
        kind => Value::Constant(onnx.values(tensor)?, kind),
    })
}

pub fn texts(strings: &[Vec<u8>]) -> Vec<String> {
    strings
        .iter()
        .map(|bytes| String::from_utf8_lossy(bytes).into_owned())
        .collect()
}

pub fn constant(call: &mut Call) -> Outcome<Value> {
    let attribute = call.node.attribute.first().ok_or("it has no value")?;
    Ok(match (&*attribute.name, &attribute.t) {
        ("value", Some(tensor)) => stored(call.onnx, tensor)?,
        ("value_float", _) => Value::Constant(Array::scalar(attribute.f), Kind::FLOAT),
        ("value_floats", _) => Value::Constant(Array::list(attribute.floats.clone()), Kind::FLOAT),
        ("value_int", _) => Value::Constant(Array::scalar(attribute.i as f32), Kind::INT64),
        ("value_ints", _) => Value::Constant(
            Array::list(attribute.ints.clone()).map(|value| value as f32),
            Kind::INT64,
        ),
        (other, _) => return Err(format!("{other:?} is not supported")),
    })
}

pub fn constant_of_shape(call: &mut Call) -> Outcome<Value> {
    let dims: Vec<usize> = call
        .constant(0)?
        .data()
        .iter()
        .map(|&extent| extent as usize)
        .collect();
    let (value, kind) = match call
        .attribute("value")
        .and_then(|attribute| attribute.t.as_ref())
    {
        Some(tensor) => (
            call.onnx.values(tensor)?.reshape(Vec::new())?,
            Kind(tensor.data_type),
        ),
        None => (Array::scalar(0.0), Kind::FLOAT),
    };
    Ok(Value::Constant(value.broadcast(&dims)?, kind))
}

pub fn shape(call: &mut Call) -> Outcome<Value> {
    let dims = call.input(0)?.dims().to_vec();
    let rank = dims.len() as i64;
    let bound = |given: i64| (if given < 0 { given + rank } else { given }).clamp(0, rank) as usize;
    Ok(integers(
        dims.into_iter()
            .take(bound(call.int("end", rank)))
            .skip(bound(call.int("start", 0))),
    ))
}

pub fn size(call: &mut Call) -> Outcome<Value> {
    Ok(Value::Constant(
        Array::scalar(call.input(0)?.size() as f32),
        Kind::INT64,
    ))
}

pub fn range(call: &mut Call) -> Outcome<Value> {
    let bound = |index| {
        call.scalar("", index)?
            .ok_or_else(|| "a bound is missing".to_string())
    };
    let (start, limit, step) = (bound(0)?, bound(1)?, bound(2)?);
    let count = ((limit - start) / step).ceil() as usize;
    require(count <= GROWTH, "the range is too long")?;
    let kind = if let Value::Constant(_, kind) = call.input(0)? {
        kind
    } else {
        Kind::FLOAT
    };
    Ok(Value::Constant(
        Array::list(
            (0..count)
                .map(|index| start + index as f32 * step)
                .collect(),
        ),
        kind,
    ))
}
