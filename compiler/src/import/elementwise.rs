//! Operators that work element by element.

use super::call::{Call, uniform};
use super::cell::Cell;
use super::decision::{self, AT_THE_END};
use super::functions::{Function, leaky};
use super::movement::expanded;
use super::value::{Origin, Outline, Value, Variable};
use super::{masked, product, types};
use crate::error::{Outcome, require};
use crate::float::{Binary, Curve, TailStep};
use crate::onnx::Kind;
use crate::tensor::{Array, common_dims};

/// A curve that has grown past this many operations becomes a layer before it grows further.
const CURVE_SIZE: usize = 200;
pub const IN_TRAINING: &str = "it is in training mode; export the model in evaluation mode";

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
        Value::Constant(values) => {
            let results = function(call, Curve::argument())?.map(values.data());
            return Array::new(values.dims().to_vec(), results).map(Value::Constant);
        }
        Value::ByLength(own) => {
            let curve = function(call, Curve::argument())?;
            return own.map(|values| Array::new(values.dims().to_vec(), curve.map(values.data())));
        }
        Value::Decision(decision) => {
            let curve = function(call, Curve::argument())?;
            return decision.clone().then(TailStep::Map(curve));
        }
        Value::Outline(outline) => {
            let bends = !function(call, Curve::argument())?.unscaled().core.is_bare();
            if bends && !outline.is_activated {
                call.budget.activation(&outline.dims);
            }
            return Ok(Value::Outline(Outline {
                dims: outline.dims.clone(),
                is_activated: bends || outline.is_activated,
            }));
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
    require(
        operands.len() == 2 || matches!(call.operator(), "Sum" | "Mean" | "Max" | "Min"),
        "it must have two inputs",
    )?;
    if let [scores, other] = &operands[..] {
        let decided = match operation {
            Binary::Add => decision::guarded(call, scores, other)?,
            Binary::Div => decision::shares(call, scores, other)?,
            _ => None,
        };
        if let Some(decided) = decided {
            return Ok(decided);
        }
    }
    if !matches!(operation, Binary::Max | Binary::Min) {
        types::check_exact(call)?;
    }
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
    let variable = operands.iter().find_map(|value| match value {
        Value::Variable(variable) => Some(variable),
        _ => None,
    })?;
    let dims = variable.argument().dims();
    let curves = operands.iter().map(|value| match value {
        Value::Variable(other)
            if other.shares_argument(variable) && other.curve.size() <= CURVE_SIZE =>
        {
            Some(other.curve.clone())
        }
        Value::Constant(values)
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
    match (left, right) {
        (Value::Constant(a), Value::Constant(b)) => {
            return a.zip(b, |a, b| operation.apply(a, b)).map(Value::Constant);
        }
        (Value::Decision(_), Value::Constant(constant))
            if constant.dims().len() <= left.dims().len() =>
        {
            let constant = uniform(constant).ok_or(AT_THE_END)?;
            return applied(call, left, |_, x| Ok(x.combine(operation, constant)));
        }
        (Value::Decision(_), _) | (_, Value::Decision(_)) => return Err(AT_THE_END.into()),
        (Value::Outline(_), _) | (_, Value::Outline(_)) => {
            return outlined(call, operation, [left, right]);
        }
        _ => {}
    }
    if let Some(masked) = masked::combine(call, operation, [left, right])? {
        return Ok(masked);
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
        (Binary::Add, x, Value::Constant(c)) | (Binary::Add, Value::Constant(c), x) => {
            with_constant(call, x, c, |x, c| x.scaled(1.0, c))
        }
        (Binary::Mul, x, Value::Constant(c)) | (Binary::Mul, Value::Constant(c), x) => {
            with_constant(call, x, c, |x, c| x.scaled(c, 0.0))
        }
        (Binary::Div, x, Value::Constant(c)) => {
            with_constant(call, x, c, |x, c| x.scaled(1.0 / c, 0.0))
        }
        (Binary::Sub, x, Value::Constant(c)) => with_constant(call, x, c, |x, c| x.scaled(1.0, -c)),
        (Binary::Mul, ..) => Ok(product::elementwise(call, left, right)?.into()),
        (Binary::Div, ..) => {
            let reciprocal = applied(call, right, |_, x| Ok(x.then(f32::recip)))?;
            combined(call, Binary::Mul, left, &reciprocal)
        }
        (Binary::Add | Binary::Sub | Binary::Max | Binary::Min, ..) => {
            joined(call, operation, [left, right])
        }
        (_, Value::Constant(..), _) | (_, _, Value::Constant(..)) => {
            Err("its constant must be a single number".into())
        }
        _ => Err(
            "of two different tensors that both depend on the input, it is not supported".into(),
        ),
    }
}

/// The sum, difference, maximum or minimum of two tensors.
fn joined(call: &mut Call, operation: Binary, values: [&Value; 2]) -> Outcome<Value> {
    let dims = common_dims(values[0].dims(), values[1].dims())?;
    let signs = match operation {
        Binary::Sub => [1.0, -1.0],
        Binary::Min => [-1.0, -1.0],
        _ => [1.0, 1.0],
    };
    let parts = [call.cells_of(values[0])?, call.cells_of(values[1])?];
    let is_whole = parts
        .each_ref()
        .map(|part| part.data().len() == crate::tensor::product(&dims));
    let mut operands = Vec::new();
    for ((part, sign), is_whole) in parts.iter().zip(signs).zip(is_whole) {
        // Weights would be repeated wherever it is broadcast to.
        if !is_whole {
            call.builder.settle_weights(part)?;
        }
        operands.push(part.map(|cell| cell.scaled(sign, 0.0)).broadcast(&dims)?);
    }
    if matches!(operation, Binary::Max | Binary::Min) {
        let largest = call.builder.maximum(&operands)?;
        return Ok(largest.map(|cell| cell.scaled(signs[0], 0.0)).into());
    }
    let are_variable = values
        .iter()
        .all(|value| matches!(value, Value::Variable(_)));
    let origin = match (operation, is_whole) {
        (Binary::Sub, [true, false]) if are_variable => Origin::Difference(parts),
        _ => Origin::Unknown,
    };
    let sum = call.builder.sum(&operands)?;
    Ok(Value::Variable(Variable::with_origin(sum, origin)))
}

/// The outline of what [`combined`] gives.
fn outlined(call: &mut Call, operation: Binary, operands: [&Value; 2]) -> Outcome<Value> {
    let dims = common_dims(operands[0].dims(), operands[1].dims())?;
    let is_activated = operands
        .iter()
        .any(|value| matches!(value, Value::Outline(outline) if outline.is_activated));
    let is_sum = matches!(operation, Binary::Add | Binary::Sub)
        && operands.iter().all(|value| value.is_outline());
    let compares = matches!(operation, Binary::Max | Binary::Min);
    if is_sum {
        call.budget.sum(&dims, 0, 0);
    } else if compares && !is_activated {
        call.budget.activation(&dims);
    }
    Ok(Value::Outline(Outline {
        dims,
        is_activated: !is_sum && (is_activated || compares),
    }))
}

pub fn select(call: &mut Call) -> Outcome<Value> {
    let test = call.input(0)?;
    let yes = call.input(1)?;
    let no = call.input(2)?;
    if let (Value::Constant(test), Value::Constant(yes), Value::Constant(no)) = (&test, &yes, &no) {
        let chosen = test
            .zip(yes, |test, yes| (test != 0.0).then_some(yes))?
            .zip(no, Option::unwrap_or)?;
        return Ok(Value::Constant(chosen));
    }
    if [&test, &yes, &no].iter().any(|value| value.is_outline()) {
        let either = outlined(call, Binary::Mul, [&test, &yes])?;
        return outlined(call, Binary::Max, [&either, &no]);
    }
    if let Value::ByLength(test) = &test {
        return masked::select(call, test, &yes, &no);
    }
    if let Value::Constant(test) = &test {
        let dims = common_dims(&common_dims(test.dims(), yes.dims())?, no.dims())?;
        if let Some(always) = uniform(test) {
            return expanded(call, if always == 0.0 { &no } else { &yes }, dims);
        }
        let chosen = test.zip(&call.cells_of(&yes)?, |test, yes| {
            (test != 0.0).then_some(yes)
        })?;
        return Ok(chosen.zip(&call.cells_of(&no)?, Option::unwrap_or)?.into());
    }
    let (variable, [test, yes, no]) =
        as_curves([&test, &yes, &no]).ok_or("its inputs are not functions of one tensor")?;
    Ok(Value::Variable(
        variable.with_curve(test.select(yes, no), &call.builder.name),
    ))
}

/// IsNaN and IsInf. A stage's values are finite, and calibration refuses a model whose own are not.
pub fn is_special(call: &mut Call) -> Outcome<Value> {
    let test: fn(f32) -> f32 = match call.operator() {
        "IsNaN" => |x| x.is_nan().into(),
        _ => match ["detect_negative", "detect_positive"].map(|name| call.flag(name, true)) {
            [true, true] => |x| x.is_infinite().into(),
            [true, false] => |x| (x == f32::NEG_INFINITY).into(),
            [false, true] => |x| (x == f32::INFINITY).into(),
            [false, false] => |_| 0.0,
        },
    };
    match call.input(0)? {
        Value::Variable(variable) if variable.curve.unscaled().core.is_bare() => {
            let cells = variable.cells(call.builder)?;
            Ok(Value::Constant(cells.map(|cell| test(cell.offset))))
        }
        other => applied(call, &other, |_, x| Ok(x.then(test))),
    }
}

pub fn modulo(call: &mut Call) -> Outcome<Value> {
    types::check_exact(call)?;
    let keeps_sign = call.flag("fmod", false);
    let remainder = |a: f32, b: f32| {
        let truncated = a % b;
        if keeps_sign || truncated * b >= 0.0 {
            truncated
        } else {
            truncated + b
        }
    };
    call.constant(0)?
        .zip(&call.constant(1)?, remainder)
        .map(Value::Constant)
}

pub fn prelu(call: &mut Call) -> Outcome<Value> {
    let input = call.input(0)?;
    let slopes = call.constant(1)?;
    if let Some(slope) = uniform(&slopes) {
        return applied(call, &input, |_, x| Ok(leaky(x, slope)));
    }
    let positive = applied(call, &input, |_, x| Ok(x.max(0.0)))?;
    let negative = applied(call, &input, |_, x| Ok(x.min(0.0)))?;
    let leak = combined(call, Binary::Mul, &negative, &Value::Constant(slopes))?;
    combined(call, Binary::Add, &positive, &leak)
}

/// Cast and CastLike. The result is made to suit its type afterwards, as every result is.
pub fn cast(call: &mut Call) -> Outcome<Value> {
    // Both apply only to floats of 8 bits, which are refused.
    call.accept("saturate");
    call.accept("round_mode");
    if call.operator() == "CastLike" {
        call.input(1)?;
    }
    let input = call.input(0)?;
    let target = types::result(call, 0);
    let is_whole = target.integers().is_some();
    match &input {
        Value::Decision(decision) if decision.is_class => {
            let classes = decision.logits.data().len();
            let holds_classes = match target.integers() {
                Some(range) => (classes - 1) as f32 <= range.high,
                None => {
                    target.is_float()
                        || target == Kind::STRING
                        || (target == Kind::BOOL && classes <= 2)
                }
            };
            require(holds_classes, "its type cannot tell all the classes apart")?;
            Ok(input)
        }
        _ if target.is_float() => Ok(input),
        Value::Decision(_) => Err(AT_THE_END.into()),
        _ if target == Kind::BOOL => {
            applied(call, &input, |_, x| Ok(x.select(1.0.into(), 0.0.into())))
        }
        _ if is_whole && call.kind(0).is_some_and(Kind::is_float) => {
            applied(call, &input, |_, x| Ok(x.then_rising(f32::trunc)))
        }
        _ if is_whole => Ok(input),
        _ => Err(format!("element type {} is not supported", target.0)),
    }
}

pub fn dropout(call: &mut Call) -> Outcome<Value> {
    // The ratio and the seed matter only in training.
    call.accept("ratio");
    call.accept("seed");
    call.optional(1);
    require(call.scalar(2)?.unwrap_or(0.0) == 0.0, IN_TRAINING)?;
    call.input(0)
}

/// A list, shaped to run along one axis of a tensor of `rank` axes.
pub fn along(values: &Array<f32>, axis: usize, rank: usize) -> Outcome<Value> {
    let later_axes = rank.saturating_sub(axis + values.dims().len().max(1));
    let dims = [values.dims(), &vec![1; later_axes]].concat();
    Ok(Value::Constant(values.reshape(dims)?))
}
