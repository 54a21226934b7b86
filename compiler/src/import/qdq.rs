//! QuantizeLinear and DequantizeLinear.

use super::call::{Call, axis, uniform};
use super::elementwise::{along, applied, combined};
use super::types;
use super::value::Value;
use crate::error::{Outcome, require};
use crate::float::{Binary, Interval};
use crate::onnx::Kind;
use crate::tensor::Array;

/// The scale and the zero point of a quantising node, shaped to suit its input.
fn grid(call: &Call) -> Outcome<[Value; 2]> {
    require(
        call.int("block_size", 0) == 0,
        "blocked quantisation is not supported",
    )?;
    let input = call.input(0)?;
    let given_axis = call.int("axis", 1);
    let dims = input.dims();
    let shaped = |values: Array<f32>| {
        if let &[value] = values.data() {
            return Ok(Value::Constant(Array::scalar(value)));
        }
        let axis = axis(given_axis, dims.len())?;
        require(
            values.dims() == [dims[axis]],
            "its scale or zero point does not match its axis",
        )?;
        match uniform(&values) {
            Some(value) => Ok(Value::Constant(Array::scalar(value))),
            None => along(&values, axis, dims.len()),
        }
    };
    Ok([
        shaped(call.constant(1)?)?,
        shaped(call.optional_constant(2)?.unwrap_or(Array::scalar(0.0)))?,
    ])
}

pub fn quantize(call: &mut Call) -> Outcome<Value> {
    // It applies only to floats of 8 bits, which are refused.
    call.accept("saturate");
    let input = call.input(0)?;
    let [scale, zero] = grid(call)?;
    let kind = types::result(call, 0);
    require(
        [Kind::UNDEFINED, kind].contains(&Kind::named(call.int("output_dtype", 0))),
        "its output_dtype is not the type of its zero point",
    )?;
    let range = kind
        .integers()
        .filter(|range| range.high <= u16::MAX.into())
        .ok_or("only 8-bit and 16-bit integers are supported")?;
    let precision = match call.int("precision", 0) {
        0 => call.kind(1).unwrap_or(Kind::FLOAT),
        given => Kind::named(given),
    };
    require(precision.is_float(), "it must divide in floating point")?;

    let steps = combined(call, Binary::Div, &input, &scale)?;
    let steps = types::narrowed(call.builder, steps, precision);
    let steps = types::rounded(call.builder, steps, f32::round_ties_even);
    let levels = combined(call, Binary::Add, &steps, &zero)?;
    let saturates = match &levels {
        // Whether it needs a stage does not show in the shapes.
        Value::Outline(_) => false,
        // A clamp is not worth its cost for what is no more than a rounding error.
        Value::Variable(variable) if variable.curve.is_rising() && !call.builder.keeps_rounding => {
            let reached = variable.curve.ends(call.builder.hull(variable.argument()));
            !(range + Interval::new(-1.0, 1.0)).holds(reached)
        }
        _ => true,
    };
    if saturates {
        applied(call, &levels, |_, x| Ok(x.max(range.low).min(range.high)))
    } else {
        Ok(levels)
    }
}

pub fn dequantize(call: &mut Call) -> Outcome<Value> {
    require(
        types::result(call, 0).is_float(),
        "its result must be of a float type with 16 bits or more",
    )?;
    let [scale, zero] = grid(call)?;
    let centred = combined(call, Binary::Sub, &call.input(0)?, &zero)?;
    combined(call, Binary::Mul, &centred, &scale)
}
