//! Tensors that depend on a text's length alone: masks, positions, and all that is computed from them.
//!
//! Each is held as a constant for every length, so any operator on constants serves for them too. Only
//! where one meets the text's words does it become a part of the network.

use std::collections::HashSet;
use std::rc::Rc;

use onn_model::Text;

use super::builder::Builder;
use super::call::uniform;
use super::cell::{Cell, Cells};
use super::value::Value;
use crate::error::{Outcome, require, within};
use crate::tensor::{Array, common_dims, product};

/// The most values that one such tensor keeps, for all lengths together.
const KEPT: usize = 1 << 28;
/// The most weights that may be spent on one that follows neither the mask nor the ranks.
const WEIGHTS: usize = 1 << 20;
/// The most different values in a mask. Two masks that are added make three, and zero has two signs.
const MASK_LEVELS: usize = 4;

pub const TOKENS_ARE_NAMES: &str =
    "the numbers of tokens can only be moved, looked up in a table, or compared with the padding's";

#[derive(Clone)]
pub struct ByLength {
    pub text: Rc<Text>,
    dims: Vec<usize>,
    /// For each length from 1, without its repeats.
    each: Rc<[Array<f32>]>,
    /// Whether it is the tokens' numbers. Each then stands here as its place plus the vocabulary's size.
    pub holds_tokens: bool,
}

impl ByLength {
    /// The tensor that is `at` each length. It is a constant if they are all the same.
    pub fn value(
        text: &Rc<Text>,
        mut at: impl FnMut(usize) -> Outcome<Array<f32>>,
    ) -> Outcome<Value> {
        let whole = at(text.tokens)?;
        let mut each = Vec::new();
        let mut kept = 0;
        for length in 1..text.tokens {
            let own = at(length)?;
            require(
                own.dims() == whole.dims(),
                "its shape depends on the text's length",
            )?;
            each.push(own.without_repeats());
            kept += each[length - 1].data().len();
            within("values that depend on the text's length", kept, KEPT)?;
        }
        each.push(whole.without_repeats());
        if each.iter().all(|own| *own == each[0]) {
            return Ok(Value::Constant(whole));
        }
        Ok(Value::ByLength(Self {
            text: text.clone(),
            dims: whole.dims().to_vec(),
            each: each.into(),
            holds_tokens: false,
        }))
    }

    /// The same, as the numbers of tokens.
    pub fn tokens(value: Value) -> Outcome<Value> {
        match value {
            Value::ByLength(own) => Ok(Value::ByLength(Self {
                holds_tokens: true,
                ..own
            })),
            // The first token of every text has one place, but is no constant.
            _ => Err("it takes a token whose place is the same in every text".into()),
        }
    }

    pub fn dims(&self) -> &[usize] {
        &self.dims
    }

    pub fn at(&self, length: usize) -> Outcome<Array<f32>> {
        self.each[length - 1].broadcast(&self.dims)
    }

    pub fn map(&self, change: impl Fn(&Array<f32>) -> Outcome<Array<f32>>) -> Outcome<Value> {
        require(!self.holds_tokens, TOKENS_ARE_NAMES)?;
        Self::value(&self.text, |length| {
            change(&self.each[length - 1])?.broadcast(&self.dims)
        })
    }

    /// That of each length from 1, in the least shape that holds them all.
    pub fn distinct(&self) -> Outcome<Vec<Array<f32>>> {
        require(!self.holds_tokens, TOKENS_ARE_NAMES)?;
        let mut dims = self.each[0].dims().to_vec();
        for own in self.each.iter() {
            dims = common_dims(&dims, own.dims())?;
        }
        let kept = product(&dims).saturating_mul(self.each.len());
        within("values that depend on the text's length", kept, KEPT)?;
        self.each.iter().map(|own| own.broadcast(&dims)).collect()
    }

    /// Whether some value is at most `level`.
    pub fn reaches_down_to(&self, level: f32) -> bool {
        self.each
            .iter()
            .flat_map(Array::data)
            .any(|&value| value <= level)
    }

    /// Its values as a part of the network.
    pub fn cells(&self, builder: &mut Builder) -> Outcome<Cells> {
        let each = self.distinct()?;
        let cells = if is_mask(&each)
            && let Some(cells) = self.of_mask(builder, &each)?
        {
            cells
        } else if let Some(cells) = self.of_ranks(builder, &each)? {
            cells
        } else {
            self.of_steps(builder, &each)?
        };
        cells.broadcast(&self.dims)
    }

    /// If no value changes twice as the text grows, each is a multiple of one flag of the mask.
    fn of_mask(&self, builder: &mut Builder, each: &[Array<f32>]) -> Outcome<Option<Cells>> {
        let flags = builder.flags(&self.text)?;
        let cell = |index: usize| {
            let at = |length: usize| each[length - 1].data()[index];
            let mut changes = (2..=each.len()).filter(|&length| at(length) != at(length - 1));
            match (changes.next(), changes.next()) {
                (None, _) => Some(flags[0].scaled(at(1), 0.0)),
                (Some(length), None) => Some(flags[length - 1].scaled(at(length) - at(1), at(1))),
                _ => None,
            }
        };
        let cells: Option<Vec<Cell>> = (0..each[0].data().len()).map(cell).collect();
        cells
            .map(|cells| Array::new(each[0].dims().to_vec(), cells))
            .transpose()
    }

    /// If what it has at each place follows from the rank there, as embeddings of positions do: a look-up.
    fn of_ranks(&self, builder: &mut Builder, each: &[Array<f32>]) -> Outcome<Option<Cells>> {
        let dims = each[0].dims();
        let places = self.text.tokens;
        for axis in (0..dims.len()).filter(|&axis| dims[axis] == places) {
            let others = (0..dims.len()).filter(|&other| other != axis);
            let order = Vec::from_iter([axis].into_iter().chain(others));
            if let Some(table) = self.by_rank(each, &order)? {
                let rows = builder.look_up(Text::RANKS, &table, places)?;
                let rows = rows.reshape(order.iter().map(|&axis| dims[axis]).collect())?;
                return rows.transpose(&super::product::inverse(&order)).map(Some);
            }
        }
        Ok(None)
    }

    /// A row for each rank, if there is such a table. The `order` of axes puts the places first.
    fn by_rank(&self, each: &[Array<f32>], order: &[usize]) -> Outcome<Option<Array<f32>>> {
        let width = each[0].data().len() / self.text.tokens;
        let mut rows: Vec<Option<Vec<f32>>> = vec![None; self.text.tokens + 1];
        for (length, own) in (1..).zip(each) {
            let own = own.transpose(order)?;
            for (row, rank) in own.data().chunks(width).zip(self.text.ranks(length)) {
                if rows[rank as usize].get_or_insert_with(|| row.to_vec()) != row {
                    return Ok(None);
                }
            }
        }
        let dims = vec![rows.len(), width];
        Array::new(dims, rows.into_iter().flatten().flatten().collect()).map(Some)
    }

    /// Any function of the length is the sum of its steps, each times one flag of the mask.
    fn of_steps(&self, builder: &mut Builder, each: &[Array<f32>]) -> Outcome<Cells> {
        let size = each[0].data().len();
        require(
            size * each.len() <= WEIGHTS,
            "it depends on the text's length in a way that is neither a mask nor a position",
        )?;
        let mut weights = Vec::new();
        for index in 0..size {
            let values = || each.iter().map(|own| own.data()[index]);
            let before = [0.0].into_iter().chain(values());
            weights.extend(values().zip(before).map(|(value, before)| value - before));
        }
        let flags = builder.flags(&self.text)?;
        let steps = builder.dense(&flags, &weights)?;
        let layout = super::cell::Layout::channels_first(steps.shape, each[0].dims());
        builder.cells(steps, &layout)
    }
}

/// Trained values are no mask: the plan would show which of them stay the same as the text grows.
fn is_mask(each: &[Array<f32>]) -> bool {
    let mut levels = HashSet::new();
    each.iter().flat_map(Array::data).all(|value| {
        levels.insert(value.to_bits());
        levels.len() <= MASK_LEVELS
    })
}

/// Whether an `operator` gives the tokens' numbers again, or else something that holds for any tokens
/// in those places. `other` is its second input.
pub fn keeps_tokens(operator: &str, other: Option<&Value>, text: &Text) -> Outcome<bool> {
    let compared = match other {
        Some(Value::Constant(values)) => uniform(values),
        _ => None,
    };
    let is_padding = compared == Some(text.pad_id as f32);
    match operator {
        "Identity" | "Cast" | "Reshape" | "Flatten" | "Squeeze" | "Unsqueeze" | "Transpose"
        | "Slice" | "Expand" => Ok(true),
        "Shape" | "Size" => Ok(false),
        // No text holds the padding's token, which is a special one.
        "Equal" if is_padding => Ok(false),
        "Greater" if is_padding && text.pad_id == 0 => Ok(false),
        _ => Err(TOKENS_ARE_NAMES.into()),
    }
}
