//! QuantizeLinear and DequantizeLinear.

use super::call::{Call, axis, uniform};
use super::elementwise::{along, applied, combined};
use super::value::Value;
use crate::array::Array;
use crate::error::{Outcome, require};
use crate::float::{Binary, Interval};
use crate::onnx::Kind;

/// The scale and the zero point of a quantising node, shaped to suit its input.
fn grid(call: &Call) -> Outcome<[Value; 2]> {
    require(
        call.int("block_size", 0) == 0,
        "blocked quantisation is not supported",
    )?;
    let rank = call.input(0)?.dims().len();
    let shaped = |values: Array<f32>| match uniform(&values) {
        Some(value) => Ok(Value::Constant(Array::scalar(value), Kind::FLOAT)),
        None => along(&values, axis(call.int("axis", 1), rank)?, rank),
    };
    Ok([
        shaped(call.constant(1)?)?,
        shaped(call.optional_constant(2)?.unwrap_or(Array::scalar(0.0)))?,
    ])
}

/// Constants are quantised exactly. Activations saturate, but are left for the compiler to round.
pub fn quantize(call: &mut Call) -> Outcome<Value> {
    let (input, [scale, zero]) = (call.input(0)?, grid(call)?);
    let kind = match (call.optional(2), call.int("output_dtype", 0)) {
        (Some(Value::Constant(_, kind)), _) => *kind,
        (_, 0) => Kind::UINT8,
        (_, given) => Kind(given as i32),
    };
    let (least, most) = match kind {
        Kind::UINT8 => (0.0, 255.0),
        Kind::INT8 => (-128.0, 127.0),
        Kind::UINT16 => (0.0, 65535.0),
        Kind::INT16 => (-32768.0, 32767.0),
        _ => return Err("only 8-bit and 16-bit integers are supported".into()),
    };
    let mut steps = combined(call, Binary::Div, &input, &scale)?;
    if let Value::Constant(values, _) = &mut steps {
        *values = values.map(f32::round_ties_even);
    }
    let levels = combined(call, Binary::Add, &steps, &zero)?;
    let saturates = match &levels {
        Value::Variable(variable) if variable.curve.is_rising() => {
            let reached = variable.curve.ends(call.builder.hull(variable.argument()));
            !Interval::new(least - 1.0, most + 1.0).holds(reached)
        }
        _ => true,
    };
    if saturates {
        applied(call, &levels, |_, x| Ok(x.max(least).min(most)))
    } else {
        Ok(levels)
    }
}

pub fn dequantize(call: &mut Call) -> Outcome<Value> {
    let [scale, zero] = grid(call)?;
    let centred = combined(call, Binary::Sub, &call.input(0)?, &zero)?;
    combined(call, Binary::Mul, &scale, &centred)
}
