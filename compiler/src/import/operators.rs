//! The table of operators.

use super::call::Call;
use super::value::Value;
use super::{
    attention, blocks, classical, constants, decision, dense, einsum, elementwise, functions,
    movement, norm, padding, qdq, reduce, resize, sliding, softmax, types,
};
use crate::error::Outcome;
use crate::float::Binary;
use crate::onnx::{Kind, ML, is_standard};

enum Operator {
    Function(functions::Function),
    Binary(Binary),
    One(fn(&mut Call) -> Outcome<Value>),
    Many(fn(&mut Call) -> Outcome<Vec<Value>>),
}

fn operator(domain: &str, name: &str) -> Option<Operator> {
    Some(Operator::One(match (domain, name) {
        (ML, "LinearClassifier") => return Some(Operator::Many(classical::linear_classifier)),
        (ML, "LinearRegressor") => classical::linear_regressor,
        (ML, "Scaler") => classical::scaler,
        (ML, "ZipMap") => classical::zip_map,
        (ML, "ArrayFeatureExtractor") => classical::array_feature_extractor,
        (ML, "Normalizer") => decision::normalizer,
        (ML, "LabelEncoder") => classical::label_encoder,
        (ML, "Imputer") => |_| {
            Err("before a network, it is supported only for NaN in the columns of a table".into())
        },
        (ML, "TreeEnsemble" | "TreeEnsembleClassifier" | "TreeEnsembleRegressor") => {
            |_| Err("trees read the rows of a table, so --calibration must be one".into())
        }
        ("com.microsoft", "QuantizeLinear" | "DequantizeLinear" | "Gelu") => return standard(name),
        _ if is_standard(domain) => return standard(name),
        _ => return None,
    }))
}

fn standard(name: &str) -> Option<Operator> {
    Some(Operator::One(match name {
        "Conv" => sliding::conv,
        "Gemm" => dense::gemm,
        "MatMul" => dense::matmul,
        "MaxPool" => sliding::max_pool,
        "AveragePool" => sliding::average_pool,
        "GlobalAveragePool" | "GlobalMaxPool" | "ReduceMean" | "ReduceSum" | "ReduceMax"
        | "ReduceProd" | "ReduceSumSquare" | "ReduceL2" => reduce::reduce,
        "LayerNormalization" | "RMSNormalization" | "SimplifiedLayerNormalization" => norm::layer,
        "GroupNormalization" | "InstanceNormalization" => norm::group,
        "LpNormalization" => norm::unit_length,
        "Attention" => attention::attention,
        "Einsum" => einsum::einsum,
        "Resize" => resize::resize,
        "IsNaN" | "IsInf" => elementwise::is_special,
        "DepthToSpace" | "SpaceToDepth" => blocks::depth_and_space,
        "Col2Im" => blocks::columns_to_image,
        "BatchNormalization" => norm::batch,
        "PRelu" => elementwise::prelu,
        "Where" => elementwise::select,
        "Mean" => elementwise::mean,
        "Mod" => elementwise::modulo,
        "Cast" | "CastLike" => elementwise::cast,
        "Dropout" => elementwise::dropout,
        "QuantizeLinear" => qdq::quantize,
        "DequantizeLinear" => qdq::dequantize,
        "Identity" => movement::identity,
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
        "GatherElements" => movement::gather_elements,
        "Pad" => padding::pad,
        "Concat" => movement::concat,
        "Split" => return Some(Operator::Many(movement::split)),
        "Constant" => constants::constant,
        "ConstantOfShape" => constants::constant_of_shape,
        "Shape" => constants::shape,
        "Size" => constants::size,
        "Range" => constants::range,
        "ScatterND" => constants::scatter,
        "CumSum" => constants::cumulative_sum,
        "Softmax" | "LogSoftmax" => softmax::softmax,
        "Trilu" => constants::triangle,
        "ArgMax" => |call| match call.input(0)? {
            Value::Constant(_) => constants::arg_max(call),
            _ => decision::arg_max(call),
        },
        "If" => |_| Err("its condition depends on the input".into()),
        _ => {
            return functions::function(name)
                .map(Operator::Function)
                .or(elementwise::operation(name).map(Operator::Binary));
        }
    }))
}

/// The results of a node with their types, at least as far as the `last_read`.
pub fn run(call: &mut Call, last_read: Option<usize>) -> Outcome<Vec<(Value, Kind)>> {
    let name = call.operator();
    let operator = operator(&call.node.domain, name).ok_or("this operator is not supported")?;
    if call.follows_refusal() {
        return Ok(Vec::new());
    }
    if !(decision::follows(name) || matches!(name, "Shape" | "Size" | "Slice" | "Gather")) {
        for index in 0..call.inputs.len() {
            if let Some(Value::Decision(decision)) = call.inputs[index].clone() {
                call.inputs[index] = Some(decision::worked_out(call, &decision)?);
            }
        }
    }
    let values = match operator {
        Operator::Function(function) => vec![elementwise::unary(call, function)?],
        Operator::Binary(operation) => vec![elementwise::binary(call, operation)?],
        Operator::One(run) => vec![run(call)?],
        Operator::Many(run) => run(call)?,
    };
    if let Some(index) = last_read.filter(|&index| index >= values.len()) {
        let output = &call.node.output[index];
        return Err(format!(
            "its output {index} ({output:?}) is used, and is not supported"
        ));
    }
    let mut results = Vec::new();
    for (index, value) in values.into_iter().enumerate() {
        let kind = types::result(call, index);
        results.push((types::conformed(call, value, kind)?, kind));
    }
    call.require_all_read()?;
    Ok(results)
}

/// A value of the right shape for a refused node, where the file states that shape or it is evident, so
/// that the nodes after it can be checked in full.
pub fn stand_in(call: &mut Call) -> Option<(Value, Kind)> {
    let inputs = call.inputs.iter().flatten();
    let largest = inputs
        .filter(|input| matches!(input, Value::Variable(_)))
        .max_by_key(|input| input.size())?;
    let name = call.operator();
    let keeps_shape = name.ends_with("Normalization")
        || matches!(name, "LRN" | "Softmax" | "Where" | "PRelu" | "Dropout")
        || elementwise::operation(name).is_some();
    let dims = stated_dims(call).or_else(|| keeps_shape.then(|| largest.dims().to_vec()))?;
    Some((call.builder.placeholder(&dims).ok()?.into(), Kind::FLOAT))
}

/// Those of a node's first result, if it is of floats. An open first axis is the batch.
fn stated_dims(call: &Call) -> Option<Vec<usize>> {
    let name = call.node.output.first()?;
    let stated = &call.onnx.graph.value_info;
    let tensor = stated.iter().find(|own| own.name == *name)?.tensor_type()?;
    let mut dims = tensor.dims();
    dims.first_mut()?.get_or_insert(1);
    let is_float = Kind(tensor.elem_type).is_float();
    dims.into_iter().collect::<Option<_>>().filter(|_| is_float)
}
