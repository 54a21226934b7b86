//! The table of operators.

use super::call::Call;
use super::value::{Decision, Value};
use super::{constants, dense, elementwise, functions, head, movement, qdq, reduce, sliding};
use crate::error::{Outcome, require};
use crate::float::Binary;
use crate::onnx::is_standard;

enum Operator {
    Function(functions::Function),
    Binary(Binary),
    One(fn(&mut Call) -> Outcome<Value>),
    Many(fn(&mut Call) -> Outcome<Vec<Value>>),
}

fn operator(domain: &str, name: &str) -> Option<Operator> {
    let is_known = match domain {
        "ai.onnx.ml" => true,
        "com.microsoft" => matches!(name, "QuantizeLinear" | "DequantizeLinear" | "Gelu"),
        _ => is_standard(domain),
    };
    Some(Operator::One(match name {
        _ if !is_known => return None,
        "Conv" => sliding::conv,
        "Gemm" => dense::gemm,
        "MatMul" => dense::matmul,
        "MaxPool" => sliding::max_pool,
        "AveragePool" => sliding::average_pool,
        "GlobalAveragePool" | "GlobalMaxPool" | "ReduceMean" | "ReduceSum" | "ReduceMax"
        | "ReduceProd" => reduce::reduce,
        "BatchNormalization" => elementwise::batch_normalization,
        "PRelu" => elementwise::prelu,
        "Where" => elementwise::select,
        "Mean" => elementwise::mean,
        "Mod" => elementwise::modulo,
        "Cast" | "CastLike" => elementwise::cast,
        "Dropout" => elementwise::dropout,
        "QuantizeLinear" => qdq::quantize,
        "DequantizeLinear" => qdq::dequantize,
        "Scaler" => elementwise::scaler,
        "Identity" | "ZipMap" => movement::identity,
        "Reshape" => movement::reshape,
        "Flatten" => movement::flatten,
        "Squeeze" => movement::squeeze,
        "Unsqueeze" => movement::unsqueeze,
        "Transpose" => movement::transpose,
        "Expand" => movement::expand,
        "Tile" => movement::tile,
        "Slice" => movement::slice,
        "Gather" => movement::gather,
        "GatherND" => movement::gather_nd,
        "Pad" => movement::pad,
        "Concat" => movement::concat,
        "Split" => return Some(Operator::Many(movement::split)),
        "Constant" => constants::constant,
        "ConstantOfShape" => constants::constant_of_shape,
        "Shape" => constants::shape,
        "Size" => constants::size,
        "Range" => constants::range,
        "Softmax" | "LogSoftmax" | "ArgMax" => head::decide,
        "LinearClassifier" => return Some(Operator::Many(head::linear_classifier)),
        "Normalizer" | "ArrayFeatureExtractor" => {
            |_| Err("it is supported only after a Softmax or an ArgMax".into())
        }
        "If" => |_| Err("its condition depends on the image".into()),
        _ => {
            return functions::function(name)
                .map(Operator::Function)
                .or(elementwise::operation(name).map(Operator::Binary));
        }
    }))
}

/// The results of a node.
pub fn run(call: &mut Call) -> Outcome<Vec<Value>> {
    let operator =
        operator(&call.node.domain, call.operator()).ok_or("this operator is not supported")?;
    if call
        .inputs
        .iter()
        .flatten()
        .any(|input| matches!(input, Value::Unknown))
    {
        return Ok(vec![Value::Unknown; call.node.output.len()]);
    }
    require(
        call.int("select_last_index", 0) == 0,
        "a tie can go only to the first class; export it without select_last_index",
    )?;
    let decided = call.inputs.iter().flatten().find_map(|input| {
        if let Value::Decision(decision) = input {
            Some(decision)
        } else {
            None
        }
    });
    if let Some(decision) = decided.filter(|_| call.operator() != "Shape") {
        if !head::keeps_decision(call.operator()) {
            return Err(
                "it reads a Softmax or an ArgMax, which is supported only at the end of the model"
                    .into(),
            );
        }
        return Ok(vec![Value::Decision(Decision {
            is_class: decision.is_class || call.operator() == "ArgMax",
            ..decision.clone()
        })]);
    }
    Ok(vec![match operator {
        Operator::Function(function) => elementwise::unary(call, function)?,
        Operator::Binary(operation) => elementwise::binary(call, operation)?,
        Operator::One(run) => run(call)?,
        Operator::Many(run) => return run(call),
    }])
}

/// A value of the right shape for a refused node, where that shape is evident, so that the nodes
/// after it can be checked in full.
pub fn stand_in(call: &mut Call) -> Option<Value> {
    let name = call.operator();
    let keeps_shape = name.ends_with("Normalization")
        || matches!(name, "LRN" | "Softmax" | "Where" | "PRelu" | "Dropout")
        || elementwise::operation(name).is_some();
    let largest = call
        .inputs
        .iter()
        .flatten()
        .filter(|input| matches!(input, Value::Variable(_)))
        .max_by_key(|input| input.size())?
        .clone();
    let cells = call.cells_of(&largest).ok().filter(|_| keeps_shape)?;
    call.builder.placeholder(&cells).ok().map(Value::from)
}
