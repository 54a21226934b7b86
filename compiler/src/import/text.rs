//! What a graph is fed for a text, and the operators that read it.

use std::rc::Rc;

use onn_encoding::text::Padding;
use onn_model::Text;

use super::builder::Builder;
use super::by_length::{ByLength, TOKENS_ARE_NAMES, keeps_tokens};
use super::call::{Call, axis};
use super::feed::{Fed, Feed, Source};
use super::movement::{picked, reshaped};
use super::value::{Outline, Value, Variable};
use super::{dense, operators, types};
use crate::error::{Outcome, require};
use crate::float::Interval;
use crate::onnx::{Kind, Onnx, proto};
use crate::tensor::Array;
use crate::{GraphError, HeadKind, Options};

/// Trainers round a table of embeddings up. More unused rows than this mean another model's tokenizer.
const SPARE_EMBEDDINGS: usize = 1024;

/// What one of a graph's inputs takes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Ids,
    Mask,
    Types,
    Positions,
}

impl Role {
    /// By the names of `transformers`, and then those of Keras and the first BERT.
    fn named(name: &str) -> Option<Self> {
        Some(match name.trim_end_matches(":0") {
            "input_ids" | "token_ids" | "input_word_ids" => Self::Ids,
            "attention_mask" | "input_mask" => Self::Mask,
            "token_type_ids" | "segment_ids" | "input_type_ids" => Self::Types,
            "position_ids" => Self::Positions,
            _ => return None,
        })
    }

    pub fn value(self, text: &Rc<Text>, first_position: u16, dims: &[usize]) -> Outcome<Value> {
        let first_position = f32::from(first_position);
        let number = |place: usize, rank: u32| match self {
            Self::Ids if rank == 0 => text.pad_id as f32,
            Self::Ids => (text.vocabulary + place) as f32,
            Self::Mask => rank.min(1) as f32,
            Self::Types => 0.0,
            Self::Positions if text.padding == Padding::Right => first_position + place as f32,
            Self::Positions => first_position + rank.saturating_sub(1) as f32,
        };
        let value = ByLength::value(text, |length| {
            let ranks = text.ranks(length).into_iter().enumerate();
            let numbers = ranks.map(|(place, rank)| number(place, rank));
            Array::new(dims.to_vec(), numbers.collect())
        })?;
        match self {
            Self::Ids => ByLength::tokens(value),
            _ => Ok(value),
        }
    }
}

/// A graph's input, which takes a number for each token.
struct Taken<'a> {
    input: &'a proto::ValueInfo,
    role: Role,
    kind: Kind,
    /// The batch, if it has one, and then the tokens.
    dims: Vec<Option<usize>>,
}

fn inputs(onnx: &Onnx) -> Result<Vec<Taken<'_>>, GraphError> {
    let all = onnx.inputs();
    let is_alone = all.len() == 1;
    let mut taken = Vec::new();
    for input in all {
        let refused = || GraphError::TextInput(input.name.clone());
        let role = Role::named(&input.name)
            .or(is_alone.then_some(Role::Ids))
            .ok_or_else(refused)?;
        let declared = input.tensor_type().ok_or_else(refused)?;
        if !(1..=2).contains(&declared.dims().len()) {
            return Err(refused());
        }
        taken.push(Taken {
            input,
            role,
            kind: Kind(declared.elem_type),
            dims: declared.dims(),
        });
    }
    Ok(taken)
}

/// Whether a graph has an input that is named as one with this `role`.
pub fn takes(onnx: &Onnx, role: Role) -> bool {
    onnx.inputs()
        .iter()
        .any(|input| Role::named(&input.name) == Some(role))
}

/// The number of tokens, if the graph fixes it.
pub fn fixed_tokens(onnx: &Onnx) -> Result<Option<usize>, GraphError> {
    Ok(inputs(onnx)?.iter().find_map(|taken| *taken.dims.last()?))
}

pub fn feed(onnx: &Onnx, text: &Text, options: &Options) -> Result<Feed, GraphError> {
    let inputs = inputs(onnx)?;
    let shared = Rc::new(text.clone());
    let fed = |taken: &Taken| Fed {
        name: taken.input.name.clone(),
        dims: [vec![1; taken.dims.len() - 1], vec![text.tokens]].concat(),
        kind: taken.kind,
        source: Source::Text {
            text: shared.clone(),
            role: taken.role,
            first_position: options.first_position.unwrap_or(0),
        },
    };
    let batch = inputs.iter().find_map(|taken| match taken.dims[..] {
        [batch, _] => batch,
        _ => None,
    });
    Ok(Feed {
        batch: batch.unwrap_or(1),
        inputs: text.tensors().into(),
        bounds: Interval::PIXELS,
        tensors: inputs.iter().map(fed).collect(),
        wants_last_row: options.head == Some(HeadKind::NextToken),
    })
}

/// A language model gives a row of scores after each token, or only after the last.
pub fn last_row(builder: &mut Builder, rows: &Variable) -> Outcome<Value> {
    let cells = rows.cells(builder)?;
    let width = cells.dims().last().copied().unwrap_or(1);
    Ok(Array::list(cells.data()[cells.data().len() - width..].to_vec()).into())
}

/// The results of a node that reads something [by length](ByLength) and no words, or picks by length.
/// Other nodes are left to their operators.
pub fn run_by_length(
    call: &mut Call,
    last_read: Option<usize>,
) -> Outcome<Option<Vec<(Value, Kind)>>> {
    let given = call.inputs.clone();
    let by_length = given.iter().flatten().filter_map(|value| match value {
        Value::ByLength(own) => Some(own),
        _ => None,
    });
    let Some(text) = by_length.clone().next().map(|own| own.text.clone()) else {
        return Ok(None);
    };
    let is_known = |value: &Value| matches!(value, Value::Constant(_) | Value::ByLength(_));
    let picks = matches!(call.operator(), "Gather" | "GatherND" | "GatherElements");
    match &given[..] {
        [Some(Value::Constant(table)), Some(Value::ByLength(ids))]
            if ids.holds_tokens && call.operator() == "Gather" =>
        {
            let kind = call.kind(0).unwrap_or(Kind::FLOAT);
            Ok(Some(vec![(embedding(call, table, ids)?, kind)]))
        }
        [
            Some(data @ Value::Variable(_)),
            Some(Value::ByLength(picked)),
        ] if picks => {
            require(!picked.holds_tokens, TOKENS_ARE_NAMES)?;
            let indices = (0..data.size()).map(|index| index as f32).collect();
            call.inputs[0] = Some(Value::Constant(Array::new(data.dims().to_vec(), indices)?));
            let results = run_by_length(call, last_read)?.unwrap_or_default();
            let pick = |(indices, kind)| Ok((picked_by_length(call, &text, data, &indices)?, kind));
            results
                .into_iter()
                .map(pick)
                .collect::<Outcome<_>>()
                .map(Some)
        }
        _ if given.iter().flatten().all(is_known) => {
            let holds_tokens = |value: &Option<Value>| matches!(value, Some(Value::ByLength(own)) if own.holds_tokens);
            require(!given[1..].iter().any(holds_tokens), TOKENS_ARE_NAMES)?;
            let second = given.get(1).and_then(Option::as_ref);
            let gives_tokens =
                holds_tokens(&given[0]) && keeps_tokens(call.operator(), second, &text)?;
            call.builder.seen.compares_tokens |=
                holds_tokens(&given[0]) && types::result(call, 0) == Kind::BOOL;
            let results = for_each_length(call, &text, &given, last_read)?;
            let finish = |(value, kind): (Value, Kind)| match kind {
                _ if !gives_tokens => Ok((value, kind)),
                Kind::INT32 | Kind::INT64 | Kind::FLOAT => Ok((ByLength::tokens(value)?, kind)),
                Kind::BOOL if text.pad_id == 0 => Ok((value, kind)),
                _ => Err(TOKENS_ARE_NAMES.into()),
            };
            results
                .into_iter()
                .map(finish)
                .collect::<Outcome<_>>()
                .map(Some)
        }
        _ => Ok(None),
    }
}

/// Runs the node on the constants that the `given` inputs are at each length.
fn for_each_length(
    call: &mut Call,
    text: &Rc<Text>,
    given: &[Option<Value>],
    last_read: Option<usize>,
) -> Outcome<Vec<(Value, Kind)>> {
    let mut results = Vec::new();
    for output in 0..=last_read.unwrap_or(0) {
        let mut kind = Kind::FLOAT;
        let value = ByLength::value(text, |length| {
            for (input, given) in call.inputs.iter_mut().zip(given) {
                if let Some(Value::ByLength(own)) = given {
                    *input = Some(Value::Constant(own.at(length)?));
                }
            }
            match operators::run(call, last_read)?.into_iter().nth(output) {
                Some((Value::Constant(values), own)) => {
                    kind = own;
                    Ok(values)
                }
                _ => Err("it is not supported on a mask or on positions".into()),
            }
        })?;
        results.push((value, kind));
    }
    Ok(results)
}

/// The rows of a `table` that some `ids` name.
fn embedding(call: &mut Call, table: &Array<f32>, ids: &ByLength) -> Outcome<Value> {
    let text = &ids.text;
    let along = axis(call.int("axis", 0), table.dims().len())?;
    require(along == 0, "its table must have a row for each token")?;
    let rows = table.dims()[0];
    let row_dims = &table.dims()[1..];
    require(
        (text.vocabulary..=text.vocabulary + SPARE_EMBEDDINGS).contains(&rows),
        format!(
            "it has embeddings for {rows} tokens, and the tokenizer has {}; give the tokenizer that the model was trained with",
            text.vocabulary
        ),
    )?;
    let table = table.reshape(vec![rows, table.data().len() / rows])?;
    let table = table.pick(0, &Vec::from_iter((0..text.vocabulary).map(Some)), 0.0)?;
    let each_place = call.builder.look_up(Text::IDS, &table, text.tokens)?.into();
    let places = ids.at(text.tokens)?;
    let place = |&number: &f32| Some(number as usize - text.vocabulary);
    let chosen = picked(
        call,
        &each_place,
        0,
        places.data().iter().map(place).collect(),
    )?;
    reshaped(call, &chosen, [ids.dims(), row_dims].concat())
}

/// The outline of an embedding, while only shapes are followed.
pub fn outline_of_embedding(call: &mut Call, table: &Array<f32>, ids: &[usize]) -> Value {
    let dims = [ids, table.dims().get(1..).unwrap_or_default()].concat();
    call.budget.sum(&dims, table.data().len(), 0);
    call.budget.activation(&dims);
    Outline::value(dims)
}

/// The values of `data` at `indices` that depend on the length, as when a text's last token is read:
/// those for every length, each times a flag that says whether the text has that length.
fn picked_by_length(
    call: &mut Call,
    text: &Rc<Text>,
    data: &Value,
    indices: &Value,
) -> Outcome<Value> {
    let cells = call.cells_of(data)?;
    let at = |length: usize| {
        let indices = match indices {
            Value::ByLength(own) => own.at(length)?,
            Value::Constant(own) => own.clone(),
            _ => unreachable!("a node on constants gives one of these"),
        };
        let picks = indices.map(|index| cells.data()[index as usize]);
        picks.reshape(vec![1, picks.data().len()])
    };
    let each: Vec<_> = (1..=text.tokens).map(at).collect::<Outcome<_>>()?;
    let is_length = ByLength::value(text, |length| {
        let flags = (1..=text.tokens).map(|other| f32::from(other == length));
        Array::new(vec![1, text.tokens], flags.collect())
    })?;
    let picks = dense::product(call, &is_length, &Array::concatenate(&each, 0)?.into())?;
    reshaped(call, &picks, indices.dims().to_vec())
}
