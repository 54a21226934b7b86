//! ONNX's `Attention`, built as a graph that writes it out would have it.

use super::call::Call;
use super::dense::{flipped, product};
use super::elementwise::{applied, combined};
use super::movement::{picked, reshaped, transposed};
use super::softmax;
use super::value::Value;
use crate::error::{Outcome, require};
use crate::float::Binary;
use crate::onnx::Kind;
use crate::tensor::{Array, GROWTH, volume};

/// Exchanges tokens and heads.
const HEADS_FIRST: [usize; 4] = [0, 2, 1, 3];

pub fn attention(call: &mut Call) -> Outcome<Value> {
    // One is the precision in which a runtime works, and the other concerns an output that is refused.
    call.accept("softmax_precision");
    call.accept("qk_matmul_output_mode");
    let queries = by_head(call, 0, "q_num_heads")?;
    let &[batch, heads, rows, depth] = queries.dims() else {
        return Err("its queries must have three or four axes".into());
    };
    let keys = shared_out(call, 1, heads)?;
    let values = shared_out(call, 2, heads)?;
    let columns = keys.dims()[2];

    let keys = flipped(call, &keys)?;
    let scores = product(call, &queries, &keys)?;
    let scale = call.float("scale", (depth as f32).sqrt().recip());
    let cap = call.float("softcap", 0.0);
    require(
        cap == 0.0
            || (call.inputs.get(3).is_none_or(Option::is_none) && !call.flag("is_causal", false)),
        "it has both a softcap and a mask, which runtimes apply in different orders",
    )?;
    let mut scores = applied(call, &scores, |_, x| match cap {
        0.0 => Ok(x * scale),
        _ => Ok((x * (scale / cap)).then_rising(f32::tanh) * cap),
    })?;
    for mask in masks(call, rows, columns)? {
        scores = combined(call, Binary::Add, &scores, &mask)?;
    }
    let weights = softmax::along(call, &scores, &[3], false)?;
    let result = product(call, &weights, &values)?;
    if call.input(0)?.dims().len() == 4 {
        return Ok(result);
    }
    let result = transposed(call, &result, HEADS_FIRST.into())?;
    reshaped(
        call,
        &result,
        vec![batch, rows, result.size() / batch / rows],
    )
}

/// An input as `[batch, head, token, feature]`. One of three axes has its number of heads in an attribute.
fn by_head(call: &mut Call, index: usize, attribute: &str) -> Outcome<Value> {
    let input = call.input(index)?;
    let heads = call.int(attribute, 0) as usize;
    require(input.size() > 0, "its input is empty")?;
    let &[batch, tokens, features] = input.dims() else {
        return Ok(input);
    };
    require(
        heads > 0 && features.is_multiple_of(heads),
        format!("`{attribute}` does not match its input"),
    )?;
    let split = reshaped(call, &input, vec![batch, tokens, heads, features / heads])?;
    transposed(call, &split, HEADS_FIRST.into())
}

/// The keys or the values, with each head repeated for the query `heads` that share it.
fn shared_out(call: &mut Call, index: usize, heads: usize) -> Outcome<Value> {
    let input = by_head(call, index, "kv_num_heads")?;
    match *input.dims() {
        [_, own, _, _] if heads.is_multiple_of(own) => {
            let sources = (0..heads).map(|head| Some(head / (heads / own)));
            picked(call, &input, 1, sources.collect())
        }
        _ => Err(format!(
            "the heads of input {index} do not match those of its queries"
        )),
    }
}

/// What is added to the scores.
fn masks(call: &Call, rows: usize, columns: usize) -> Outcome<Vec<Value>> {
    let penalty = |is_open: bool| if is_open { 0.0 } else { f32::NEG_INFINITY };
    let mut masks = Vec::new();
    if let Some(mask) = call.optional(3) {
        require(
            mask.dims().last() == Some(&columns),
            "its mask must have a column for each key",
        )?;
        let penalties = |flags: &Array<f32>| flags.map(|flag| penalty(flag != 0.0));
        masks.push(match (call.kind(3), mask) {
            (Some(Kind::BOOL), Value::ByLength(own)) => own.map(|flags| Ok(penalties(flags)))?,
            (Some(Kind::BOOL), _) => Value::Constant(penalties(&call.constant(3)?)),
            _ => mask.clone(),
        });
    }
    if call.flag("is_causal", false) {
        let places = 0..volume(&[rows, columns], GROWTH)?;
        let causal = places.map(|place| penalty(place % columns <= place / columns));
        masks.push(Value::Constant(Array::new(
            vec![rows, columns],
            causal.collect(),
        )?));
    }
    Ok(masks)
}
