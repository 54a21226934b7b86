//! `Einsum` of two tensors, as a matrix product between transposes. Keras writes attention so.

use super::call::Call;
use super::dense::product;
use super::movement::{reshaped, transposed};
use super::value::Value;
use crate::error::{Outcome, require};

const UNSUPPORTED: &str = "it must have two inputs and an explicit output, and each letter must be in two or three of those, once in each";

/// An axis. Those of an ellipsis are numbered from its end, beyond all letters.
type Label = usize;

pub fn einsum(call: &mut Call) -> Outcome<Value> {
    let equation = call.text("equation", "").replace(' ', "");
    let (inputs, output) = equation.split_once("->").ok_or(UNSUPPORTED)?;
    let (left, right) = inputs.split_once(',').ok_or(UNSUPPORTED)?;
    let values = [call.input(0)?, call.input(1)?];
    let spare =
        |term: &str, value: &Value| (value.dims().len() + "...".len()).saturating_sub(term.len());
    let spares = [spare(left, &values[0]), spare(right, &values[1])];
    let elided = [left, right].map(|term| term.contains("..."));
    let widest = (0..2)
        .filter(|&side| elided[side])
        .map(|side| spares[side])
        .max();
    let terms = [labels(left, spares[0]), labels(right, spares[1])];
    let output = labels(output, widest.unwrap_or(0));

    let all = [&terms[0], &terms[1], &output];
    let count = |term: &[Label], label: &Label| term.iter().filter(|&own| own == label).count();
    let is_sound = |label: &Label| {
        let counts = all.map(|term| count(term, label));
        counts.iter().all(|&count| count < 2) && counts.iter().sum::<usize>() > 1
    };
    require(all.into_iter().flatten().all(is_sound), UNSUPPORTED)?;
    require(
        (0..2).all(|side| terms[side].len() == values[side].dims().len()),
        "its equation does not match its inputs",
    )?;

    // Each group has the labels that are in just these of the left, the right and the output.
    let group = |presence: [bool; 3]| {
        let own = &terms[usize::from(!presence[0])];
        let is_in = |label: &&Label| all.map(|term| term.contains(label)) == presence;
        Vec::from_iter(own.iter().filter(is_in).copied())
    };
    let batch = group([true; 3]);
    let depth = group([true, true, false]);
    let rows = group([true, false, true]);
    let columns = group([false, true, true]);
    let extents = |side: usize, labels: &[Label]| {
        Vec::from_iter(
            places(&terms[side], labels)
                .into_iter()
                .map(|axis| values[side].dims()[axis]),
        )
    };
    let mut matrices = |side: usize, first: &[Label], second: &[Label]| {
        let order = places(&terms[side], &[&batch, first, second].concat());
        let moved = transposed(call, &values[side], order)?;
        let sides = [first, second].map(|labels| extents(side, labels).iter().product());
        reshaped(
            call,
            &moved,
            [extents(side, &batch), sides.to_vec()].concat(),
        )
    };
    let left = matrices(0, &rows, &depth)?;
    let right = matrices(1, &depth, &columns)?;
    let result = product(call, &left, &right)?;
    let dims = [
        &result.dims()[..batch.len()],
        &extents(0, &rows),
        &extents(1, &columns),
    ]
    .concat();
    let result = reshaped(call, &result, dims)?;
    transposed(
        call,
        &result,
        places(&[batch, rows, columns].concat(), &output),
    )
}

/// The axes of one term, whose ellipsis, if it has one, stands for so many.
fn labels(term: &str, elided: usize) -> Vec<Label> {
    let letters = |part: &str| Vec::from_iter(part.bytes().map(usize::from));
    match term.split_once("...") {
        Some((before, after)) => {
            let between = (0..elided)
                .rev()
                .map(|back| usize::from(u8::MAX) + 1 + back);
            [letters(before), between.collect(), letters(after)].concat()
        }
        None => letters(term),
    }
}

/// Where each of the `wanted` labels is in a `term`.
fn places(term: &[Label], wanted: &[Label]) -> Vec<usize> {
    let place = |label: &Label| term.iter().position(|own| own == label);
    wanted.iter().filter_map(place).collect()
}
