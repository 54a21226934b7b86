//! Makes a valid sample of whatever bits a client gave, and leaves a valid one as it is. So a client
//! that cheats still gets only the answer for some real row or list of tokens.

mod row;
mod text;

use garble_core::{Clear, Number, Party};
use onn_model::{Input, Plan, Tensor};

use super::side::Side;
use crate::Error;

/// Makes the `given` input tensors of `plan` valid.
pub fn make(side: &mut impl Side, plan: &Plan, mut given: &mut [Number]) -> Result<(), Error> {
    for input in &plan.inputs {
        let own = given
            .split_off_mut(..input.tensors().len())
            .expect("each tensor has labels");
        if matches!(input, Input::Row(_) | Input::Text(_)) {
            let valid = side.run(1, |party, _| tensors(party, input, own))?;
            own.swap_with_slice(&mut valid.concat());
        }
    }
    Ok(())
}

/// The bytes of the tables of [`make`].
pub fn bytes(plan: &Plan) -> usize {
    let zeros = |tensor: Tensor| {
        Number::new(vec![
            Clear::input_bit(vec![0; tensor.shape.size()]);
            tensor.width() as usize
        ])
    };
    let mut clear = Clear::default();
    for input in &plan.inputs {
        if matches!(input, Input::Row(_) | Input::Text(_)) {
            let given = Vec::from_iter(input.tensors().into_iter().map(zeros));
            tensors(&mut clear, input, &given);
        }
    }
    clear.bytes()
}

fn tensors(party: &mut impl Party, input: &Input, given: &[Number]) -> Vec<Number> {
    match input {
        Input::Row(own) => row::tensors(party, &own.layout(), given),
        Input::Text(own) => text::tensors(party, own, given),
        // Any bits of these are valid.
        Input::Image(_) | Input::Integers(_) => given.to_vec(),
    }
}
