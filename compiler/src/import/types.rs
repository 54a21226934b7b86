//! Element types. Operators compute in `f32`, and their results are then made to suit their type.

use super::builder::Builder;
use super::call::Call;
use super::value::Value;
use crate::error::{Outcome, require};
use crate::float::{Curve, Interval, TailStep};
use crate::onnx::Kind;

/// From here on, `f32` does not hold every integer.
const INEXACT: f32 = (1u32 << f32::MANTISSA_DIGITS) as f32;
/// Folding moves a whole number by far less than this.
const FOLDING_ERROR: f32 = 0.01;

/// The type of one of a node's results.
pub fn result(call: &Call, output: usize) -> Kind {
    let named = |name| Some(Kind::named(call.int(name, 0))).filter(|&kind| kind != Kind::UNDEFINED);
    let stored = || call.tensor("value").map(|tensor| Kind(tensor.data_type));
    let has = |prefix| {
        let mut attributes = call.node.attribute.iter();
        attributes.any(|attribute| attribute.name.starts_with(prefix))
    };
    match call.operator() {
        "Less" | "LessOrEqual" | "Greater" | "GreaterOrEqual" | "Equal" | "IsNaN" | "IsInf" => {
            Some(Kind::BOOL)
        }
        "Shape" | "Size" | "ArgMax" => Some(Kind::INT64),
        "LinearClassifier" if output == 0 => Some(Kind::INT64),
        "LinearClassifier" | "Scaler" | "Normalizer" => Some(Kind::FLOAT),
        "Constant" if has("value_int") => Some(Kind::INT64),
        "Constant" if has("value_string") => Some(Kind::STRING),
        "Constant" | "ConstantOfShape" => stored().or(Some(Kind::FLOAT)),
        "Cast" => named("to"),
        "CastLike" | "Where" => call.kind(1),
        "QuantizeLinear" => call
            .kind(2)
            .or_else(|| named("output_dtype"))
            .or(Some(Kind::UINT8)),
        "DequantizeLinear" => named("output_dtype").or(call.kind(1)),
        _ => call.kind(0),
    }
    .unwrap_or(Kind::UNDEFINED)
}

/// A node's result, as a tensor of type `kind` would hold it.
pub fn conformed(call: &mut Call, value: Value, kind: Kind) -> Outcome<Value> {
    if only_picks(call.operator()) {
        return Ok(value);
    }
    let Some(range) = kind.integers() else {
        return Ok(narrowed(call.builder, value, kind));
    };
    let reached = match &value {
        Value::Constant(values) => {
            let whole = values.map(f32::trunc);
            let fits = |&value: &f32| range.holds(Interval::point(value));
            require(whole.data().iter().all(fits), OVERFLOWS)?;
            return Ok(Value::Constant(whole));
        }
        Value::Variable(variable) => match call.operator() {
            "Div" | "Pow" | "ReduceMean" => {
                return Err("it is not supported on integers that depend on the input; cast them to float first".into());
            }
            _ if !can_overflow(call, kind) => return Ok(value),
            _ if variable.curve.is_rising() => {
                variable.curve.ends(call.builder.hull(variable.argument()))
            }
            _ => {
                let cells = call.cells_of(&value)?;
                call.builder.hull(&cells)
            }
        },
        _ => return Ok(value),
    };
    let allowed = range + Interval::new(-FOLDING_ERROR, FOLDING_ERROR);
    require(allowed.holds(reached), OVERFLOWS)?;
    Ok(value)
}

const OVERFLOWS: &str = "its result may not fit its integer type";

/// `value` in the precision of `kind`, if that is a narrow float.
pub fn narrowed(builder: &mut Builder, value: Value, kind: Kind) -> Value {
    match kind.rounding() {
        Some(rounding) => rounded(builder, value, rounding),
        None => value,
    }
}

/// Rounds a constant. What depends on the input is rounded only in the graph as written, since a
/// compiled model rounds it to a grid of its own.
pub fn rounded(builder: &mut Builder, value: Value, rounding: fn(f32) -> f32) -> Value {
    match value {
        Value::Constant(values) => Value::Constant(values.map(rounding)),
        Value::Variable(variable) if builder.keeps_rounding => {
            let curve = variable.curve.clone().then_rising(rounding);
            Value::Variable(variable.with_curve(curve, &builder.name))
        }
        Value::Decision(mut decision) if builder.keeps_rounding && !decision.is_class => {
            let curve = Curve::argument().then_rising(rounding);
            decision.tail.push(TailStep::Map(curve));
            Value::Decision(decision)
        }
        other => {
            builder.is_approximate = true;
            other
        }
    }
}

/// Whether an operator only rearranges its input, or takes a part of it.
pub fn only_moves(operator: &str) -> bool {
    matches!(
        operator,
        "Identity"
            | "Reshape"
            | "Flatten"
            | "Squeeze"
            | "Unsqueeze"
            | "Transpose"
            | "Slice"
            | "Split"
            | "Gather"
            | "ArrayFeatureExtractor"
            | "Concat"
    )
}

/// Whether each result is one of the values that the operator was given, and so suits its type.
fn only_picks(operator: &str) -> bool {
    only_moves(operator)
        || matches!(
            operator,
            "Constant"
                | "ConstantOfShape"
                | "Dropout"
                | "Expand"
                | "Tile"
                | "GatherND"
                | "GatherElements"
                | "Trilu"
                | "Pad"
                | "Where"
                | "Relu"
                | "Clip"
                | "Max"
                | "Min"
                | "MaxPool"
                | "GlobalMaxPool"
                | "ReduceMax"
        )
}

fn can_overflow(call: &Call, kind: Kind) -> bool {
    let is_cast = call.operator().starts_with("Cast");
    let source = call.kind(0);
    // No bound is known for most floats, and no network's values come near 2^31.
    let is_ample = kind == Kind::INT64 || (kind == Kind::INT32 && is_cast);
    let is_plain_cast = is_cast && (source == Some(Kind::BOOL) || source == Some(kind));
    !(is_ample || is_plain_cast || matches!(call.operator(), "QuantizeLinear" | "Sign"))
}

/// Exporters write huge integers for the open end of a slice, where the lost digits do not matter.
/// They do in a quotient, a remainder, or the difference of two such numbers.
pub fn check_exact(call: &Call) -> Outcome<()> {
    let is_inexact = |&index: &usize| match (&call.inputs[index], call.kind(index)) {
        (Some(Value::Constant(values)), Some(kind)) if kind.integers().is_some() => {
            values.data().iter().any(|value| value.abs() >= INEXACT)
        }
        _ => false,
    };
    let allowed = match call.operator() {
        "Div" | "Mod" => 0,
        _ => 1,
    };
    require(
        (0..call.inputs.len()).filter(is_inexact).count() <= allowed,
        format!("it needs exact integers, and those must be below {INEXACT}"),
    )
}
