//! Operators that work element by element.

use std::f32::consts::{FRAC_1_SQRT_2, FRAC_2_PI};

use super::call::{Call, axis, uniform};
use super::cell::Cell;
use super::value::{Value, Variable};
use crate::array::{Array, common_dims};
use crate::error::{Outcome, require};
use crate::float::{Binary, Curve, Interval};
use crate::onnx::Kind;

/// A curve that has grown past this many operations becomes a layer before it grows further.
const CURVE_SIZE: usize = 200;

/// What a one-input operator does to a curve, given the node's attributes.
pub type Function = fn(&Call, Curve) -> Outcome<Curve>;

pub fn function(operator: &str) -> Option<Function> {
    Some(match operator {
        "Relu" => |_, x| Ok(x.max(0.0)),
        "LeakyRelu" => |call, x| Ok(leaky(x, call.float("alpha", 0.01))),
        "Clip" => |call, x| {
            // Exporters write the largest float for a side that is open.
            let bound = |name, index| {
                Ok::<_, String>(
                    call.scalar(name, index)?
                        .filter(|bound| bound.abs() < f32::MAX),
                )
            };
            let x = bound("min", 1)?.into_iter().fold(x, Curve::max);
            Ok(bound("max", 2)?.into_iter().fold(x, Curve::min))
        },
        "Neg" => |_, x| Ok(x * -1.0),
        "Abs" => |_, x| Ok(leaky(x, -1.0)),
        "HardSigmoid" => |call, x| {
            Ok(hard_sigmoid(
                x,
                call.float("alpha", 0.2),
                call.float("beta", 0.5),
            ))
        },
        "HardSwish" => |_, x| Ok(x.clone() * hard_sigmoid(x, 1.0 / 6.0, 0.5)),
        "Sigmoid" => |_, x| Ok(x.then_rising(sigmoid)),
        "Swish" => |call, x| Ok(x.clone() * (x * call.float("alpha", 1.0)).then(sigmoid)),
        "Tanh" => |_, x| Ok(x.then_rising(f32::tanh)),
        "Softplus" => |_, x| Ok(x.then_rising(softplus)),
        "Softsign" => |_, x| Ok(x.then_rising(|x| x / (1.0 + x.abs()))),
        "Mish" => |_, x| Ok(x.then(|x| x * softplus(x).tanh())),
        "Gelu" => |call, x| {
            Ok(x.then(match call.text("approximate", "none") {
                "tanh" => {
                    |x| x / 2.0 * (1.0 + (FRAC_2_PI.sqrt() * (x + 0.044715 * x.powi(3))).tanh())
                }
                _ => |x| x / 2.0 * (1.0 + libm::erff(x * FRAC_1_SQRT_2)),
            }))
        },
        "Elu" => |call, x| Ok(elu(x, call.float("alpha", 1.0))),
        "Selu" => {
            |call, x| Ok(elu(x, call.float("alpha", 1.673_263_2)) * call.float("gamma", 1.050_701))
        }
        "Celu" => |call, x| Ok(elu(x / call.float("alpha", 1.0), 1.0) * call.float("alpha", 1.0)),
        "ThresholdedRelu" => {
            |call, x| Ok(x.clone() * x.combine(Binary::Greater, call.float("alpha", 1.0)))
        }
        "Erf" => |_, x| Ok(x.then_rising(libm::erff)),
        // Not an ONNX operator, but tf2onnx writes it for GELU.
        "Erfc" => |_, x| Ok(x.then(libm::erfcf)),
        "Exp" => |_, x| Ok(x.then_rising(f32::exp)),
        "Log" => |_, x| Ok(x.then(f32::ln)),
        "Sqrt" => |_, x| Ok(x.then(f32::sqrt)),
        "Reciprocal" => |_, x| Ok(x.then(f32::recip)),
        "Sin" => |_, x| Ok(x.then(f32::sin)),
        "Cos" => |_, x| Ok(x.then(f32::cos)),
        "Atan" => |_, x| Ok(x.then_rising(f32::atan)),
        "Floor" => |_, x| Ok(x.then(f32::floor)),
        "Ceil" => |_, x| Ok(x.then(f32::ceil)),
        "Round" => |_, x| Ok(x.then(f32::round_ties_even)),
        "Sign" => |_, x| Ok(x.then(|x| if x == 0.0 { x } else { x.signum() })),
        "Not" => |_, x| Ok(x.combine(Binary::Equal, 0.0)),
        _ => return None,
    })
}

pub fn operation(operator: &str) -> Option<Binary> {
    Some(match operator {
        "Add" | "Sum" => Binary::Add,
        "Sub" => Binary::Sub,
        "Mul" | "And" => Binary::Mul,
        "Div" => Binary::Div,
        "Max" | "Or" => Binary::Max,
        "Min" => Binary::Min,
        "Pow" => Binary::Pow,
        "Less" => Binary::Less,
        "LessOrEqual" => Binary::LessOrEqual,
        "Greater" => Binary::Greater,
        "GreaterOrEqual" => Binary::GreaterOrEqual,
        "Equal" => Binary::Equal,
        _ => return None,
    })
}

pub fn sigmoid(x: f32) -> f32 {
    1.0 / (1.0 + (-x).exp())
}

fn softplus(x: f32) -> f32 {
    x.max(0.0) + (-x.abs()).exp().ln_1p()
}

fn hard_sigmoid(x: Curve, slope: f32, offset: f32) -> Curve {
    (x * slope + offset).max(0.0).min(1.0)
}

fn leaky(x: Curve, slope: f32) -> Curve {
    x.clone().max(0.0) + x.min(0.0) * slope
}

fn elu(x: Curve, alpha: f32) -> Curve {
    x.clone().max(0.0) + x.min(0.0).then(f32::exp_m1) * alpha
}

/// A function of one value, applied to any value.
fn applied(
    call: &mut Call,
    value: &Value,
    function: impl FnOnce(&Call, Curve) -> Outcome<Curve>,
) -> Outcome<Value> {
    let variable = match value {
        Value::Constant(values, kind) => {
            let results = function(call, Curve::argument())?.map(values.data());
            return Ok(Value::Constant(
                Array::new(values.dims().to_vec(), results)?,
                *kind,
            ));
        }
        Value::Variable(variable) if variable.curve.size() <= CURVE_SIZE => variable.clone(),
        _ => Variable::new(call.cells_of(value)?),
    };
    Ok(Value::Variable(variable.with_curve(
        function(call, variable.curve.clone())?,
        &call.builder.name,
    )))
}

pub fn unary(call: &mut Call, function: Function) -> Outcome<Value> {
    applied(call, &call.input(0)?, function)
}

pub fn binary(call: &mut Call, operation: Binary) -> Outcome<Value> {
    let operands = call.operands()?;
    operands[1..]
        .iter()
        .try_fold(operands[0].clone(), |left, right| {
            combined(call, operation, &left, right)
        })
}

pub fn mean(call: &mut Call) -> Outcome<Value> {
    let sum = binary(call, Binary::Add)?;
    applied(call, &sum, |call, x| Ok(x / call.inputs.len() as f32))
}

/// `operands` as curves of one argument, if each is such a curve or a single number.
fn as_curves<const N: usize>(operands: [&Value; N]) -> Option<(&Variable, [Curve; N])> {
    let variable = operands.iter().find_map(|value| {
        if let Value::Variable(variable) = value {
            Some(variable)
        } else {
            None
        }
    })?;
    let dims = variable.argument().dims();
    let curves = operands.iter().map(|value| match value {
        Value::Variable(other)
            if other.shares_argument(variable) && other.curve.size() <= CURVE_SIZE =>
        {
            Some(other.curve.clone())
        }
        Value::Constant(values, _)
            if common_dims(dims, values.dims()).is_ok_and(|common| common == dims) =>
        {
            uniform(values).map(Curve::from)
        }
        _ => None,
    });
    Some((
        variable,
        curves.collect::<Option<Vec<_>>>()?.try_into().ok()?,
    ))
}

pub fn combined(call: &mut Call, operation: Binary, left: &Value, right: &Value) -> Outcome<Value> {
    if let (Value::Constant(a, kind), Value::Constant(b, _)) = (left, right) {
        let truncates = operation == Binary::Div && !kind.is_float();
        let result = a.zip(b, |a, b| {
            if truncates {
                (a / b).trunc()
            } else {
                operation.apply(a, b)
            }
        })?;
        return Ok(Value::Constant(result, *kind));
    }
    if let Some((variable, [a, b])) = as_curves([left, right]) {
        return Ok(Value::Variable(
            variable.with_curve(a.combine(operation, b), &call.builder.name),
        ));
    }
    let with_constant =
        |call: &mut Call, variable, constant: &Array<f32>, step: fn(Cell, f32) -> Cell| {
            Ok(call.cells_of(variable)?.zip(constant, step)?.into())
        };
    match (operation, left, right) {
        (Binary::Add, x, Value::Constant(c, _)) | (Binary::Add, Value::Constant(c, _), x) => {
            with_constant(call, x, c, |x, c| x.scaled(1.0, c))
        }
        (Binary::Mul, x, Value::Constant(c, _)) | (Binary::Mul, Value::Constant(c, _), x) => {
            with_constant(call, x, c, |x, c| x.scaled(c, 0.0))
        }
        (Binary::Div, x, Value::Constant(c, _)) => {
            with_constant(call, x, c, |x, c| x.scaled(1.0 / c, 0.0))
        }
        (Binary::Sub, x, Value::Constant(c, _)) => {
            with_constant(call, x, c, |x, c| x.scaled(1.0, -c))
        }
        (Binary::Add | Binary::Sub | Binary::Max | Binary::Min, ..) => {
            let dims = common_dims(left.dims(), right.dims())?;
            let signs = match operation {
                Binary::Sub => [1.0, -1.0],
                Binary::Min => [-1.0, -1.0],
                _ => [1.0, 1.0],
            };
            let mut operand = |value, sign: f32| {
                call.cells_of(value)?
                    .map(|cell| cell.scaled(sign, 0.0))
                    .broadcast(&dims)
            };
            let operands = [operand(left, signs[0])?, operand(right, signs[1])?];
            Ok(match operation {
                Binary::Add | Binary::Sub => call.builder.sum(&operands)?,
                _ => call
                    .builder
                    .maximum(&operands)?
                    .map(|cell| cell.scaled(signs[0], 0.0)),
            }
            .into())
        }
        (_, Value::Constant(..), _) | (_, _, Value::Constant(..)) => {
            Err("its constant must be a single number".into())
        }
        _ => Err("it combines two different tensors that both depend on the image".into()),
    }
}

pub fn select(call: &mut Call) -> Outcome<Value> {
    let (test, yes, no) = (call.input(0)?, call.input(1)?, call.input(2)?);
    if let (Value::Constant(test, _), Value::Constant(yes, kind), Value::Constant(no, _)) =
        (&test, &yes, &no)
    {
        let chosen = test
            .zip(yes, |test, yes| (test != 0.0).then_some(yes))?
            .zip(no, Option::unwrap_or)?;
        return Ok(Value::Constant(chosen, *kind));
    }
    let (variable, [test, yes, no]) =
        as_curves([&test, &yes, &no]).ok_or("its inputs are not functions of one tensor")?;
    Ok(Value::Variable(
        variable.with_curve(test.select(yes, no), &call.builder.name),
    ))
}

pub fn modulo(call: &mut Call) -> Outcome<Value> {
    let keeps_sign = call.int("fmod", 0) != 0;
    let remainders = call.constant(0)?.zip(&call.constant(1)?, |a, b| {
        if keeps_sign { a % b } else { (a % b + b) % b }
    })?;
    Ok(Value::Constant(remainders, Kind::INT64))
}

pub fn prelu(call: &mut Call) -> Outcome<Value> {
    let (input, slopes) = (call.input(0)?, call.constant(1)?);
    if let Some(slope) = uniform(&slopes) {
        return applied(call, &input, |_, x| Ok(leaky(x, slope)));
    }
    let positive = applied(call, &input, |_, x| Ok(x.max(0.0)))?;
    let negative = applied(call, &input, |_, x| Ok(x.min(0.0)))?;
    let leak = combined(
        call,
        Binary::Mul,
        &negative,
        &Value::Constant(slopes, Kind::FLOAT),
    )?;
    combined(call, Binary::Add, &positive, &leak)
}

pub fn cast(call: &mut Call) -> Outcome<Value> {
    let target = match call.optional(1) {
        Some(Value::Constant(_, kind)) => *kind,
        Some(_) => Kind::FLOAT,
        None => Kind(call.int("to", 1) as i32),
    };
    let result = applied(call, &call.input(0)?, |_, x| match target {
        _ if target.is_float() => Ok(x),
        Kind::BOOL => Ok(x.select(1.0.into(), 0.0.into())),
        _ => Ok(x.then(f32::trunc)),
    })?;
    Ok(if let Value::Constant(values, _) = result {
        Value::Constant(values, target)
    } else {
        result
    })
}

pub fn dropout(call: &mut Call) -> Outcome<Value> {
    require(
        call.scalar("", 2)?.unwrap_or(0.0) == 0.0,
        "it is in training mode; export the model in evaluation mode",
    )?;
    call.input(0)
}

/// A list, shaped to run along one axis of a tensor of `rank` axes.
fn along(values: &Array<f32>, axis: usize, rank: usize) -> Outcome<Value> {
    let mut dims = vec![1; rank.saturating_sub(axis + values.dims().len().max(1))];
    dims.splice(..0, values.dims().iter().copied());
    Ok(Value::Constant(values.reshape(dims)?, Kind::FLOAT))
}

pub fn batch_normalization(call: &mut Call) -> Outcome<Value> {
    require(
        call.int("training_mode", 0) == 0,
        "it is in training mode; export the model in evaluation mode",
    )?;
    let (input, epsilon) = (call.input(0)?, call.float("epsilon", 1e-5));
    let scales = call
        .constant(1)?
        .zip(&call.constant(4)?, |gain, variance| {
            gain / (variance + epsilon).sqrt()
        })?;
    let offsets = call
        .constant(3)?
        .zip(&scales, |mean, scale| mean * scale)?
        .zip(&call.constant(2)?, |mean, bias| bias - mean)?;
    let rank = input.dims().len();
    let scaled = combined(call, Binary::Mul, &input, &along(&scales, 1, rank)?)?;
    combined(call, Binary::Add, &scaled, &along(&offsets, 1, rank)?)
}

/// The `Scaler` of scikit-learn.
pub fn scaler(call: &mut Call) -> Outcome<Value> {
    let mut value = call.input(0)?;
    for (name, operation) in [("offset", Binary::Sub), ("scale", Binary::Mul)] {
        if !call.floats(name).is_empty() {
            value = combined(
                call,
                operation,
                &value,
                &Value::Constant(Array::list(call.floats(name).to_vec()), Kind::FLOAT),
            )?;
        }
    }
    Ok(value)
}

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
            // Finite ends, since a level piece has no value at infinity.
            let hull = call.builder.hull(variable.argument());
            let reached = Interval::around(
                &variable
                    .curve
                    .map(&[hull.low.max(-1e30), hull.high.min(1e30)]),
            );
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
