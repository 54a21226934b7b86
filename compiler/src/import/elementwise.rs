//! Operators that work element by element.

use super::call::{Call, uniform};
use super::cell::Cell;
use super::functions::{Function, leaky};
use super::value::{Value, Variable};
use crate::array::{Array, common_dims};
use crate::error::{Outcome, require};
use crate::float::{Binary, Curve};
use crate::onnx::Kind;

/// A curve that has grown past this many operations becomes a layer before it grows further.
const CURVE_SIZE: usize = 200;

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

/// A function of one value, applied to any value.
pub fn applied(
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
pub fn along(values: &Array<f32>, axis: usize, rank: usize) -> Outcome<Value> {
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
