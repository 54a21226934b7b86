//! One party's run of an activation on a tile of values. No branch or address depends on a secret.

use std::sync::Arc;

use super::activation::Instruction;
use super::plane::{self, LANE_STEP, LANES, Plane, Square};
use super::{Activation, Both, Pads, Side};
use crate::WrongLength;
use crate::simd::vectorized;

/// One party's state in a run. Each turn is taken once, so no pad serves twice.
pub struct Tile {
    activation: Arc<Activation>,
    side: Side,
    values: usize,
    operands: Vec<Square>,
    pads: Both<Vec<Plane>>,
    registers: Vec<Plane>,
    turn: usize,
}

impl Tile {
    /// A run on this party's shares of each operand.
    ///
    /// # Panics
    ///
    /// Unless each has from 1 to [`LANES`] values.
    pub fn new(activation: Arc<Activation>, side: Side, operands: &[&[u32]]) -> Self {
        let values = operands[0].len();
        assert!((1..=LANES).contains(&values));
        let mut squares = vec![[Plane::ZERO; LANE_STEP]; operands.len()];
        vectorized(
            #[inline(always)]
            || {
                for (square, shares) in squares.iter_mut().zip(operands) {
                    plane::fill(square, values.div_ceil(LANE_STEP), shares, |&share| share);
                    plane::transpose(square, LANE_STEP);
                }
            },
        );
        Self {
            registers: vec![Plane::ZERO; activation.programs[side].registers],
            activation,
            side,
            values,
            operands: squares,
            pads: Both::default(),
            turn: 0,
        }
    }

    /// Takes the pads of one direction. Both are needed from the first turn, but the client's as a
    /// sender only from its second.
    ///
    /// # Panics
    ///
    /// If they were drawn for another activation or number of lanes.
    pub fn give(&mut self, mut pads: Pads) {
        let lanes = self.values.next_multiple_of(LANE_STEP);
        assert!(Arc::ptr_eq(&pads.activation, &self.activation) && pads.lanes == lanes);
        self.pads[pads.receiver] = std::mem::take(&mut pads.planes);
    }

    /// Takes the next turn, and gives the message to send, which may be empty. Only the server of a
    /// table reads `table`.
    ///
    /// # Errors
    ///
    /// If `incoming` is not of [`Activation::incoming_length`].
    ///
    /// # Panics
    ///
    /// If no turn is left, or it lacks pads.
    pub fn take_turn(&mut self, incoming: &[u8], table: &[u32]) -> Result<Vec<u8>, WrongLength> {
        let expected = self
            .activation
            .incoming_length(self.side, self.turn, self.values);
        if incoming.len() != expected {
            return Err(WrongLength);
        }
        let turn = &self.activation.programs[self.side].turns[self.turn];
        self.turn += 1;
        let length = plane::length(self.values);
        let mut incoming = incoming.chunks_exact(length);
        let mut outgoing = Vec::with_capacity(turn.bits_sent * length);
        let registers = &mut self.registers[..];
        vectorized(
            #[inline(always)]
            || {
                for &instruction in &turn.instructions {
                    match instruction {
                        Instruction::Share { to, operand, place } => {
                            registers[to as usize] =
                                self.operands[usize::from(operand)][usize::from(place)];
                        }
                        Instruction::Entry { to, index, place } => {
                            let entry = table.get(usize::from(index)).unwrap_or(&0);
                            registers[to as usize] = Plane::splat(entry >> place);
                        }
                        Instruction::Pad {
                            to,
                            receiver,
                            plane,
                        } => registers[to as usize] = self.pads[receiver][plane as usize],
                        Instruction::Xor { to, left, right } => {
                            registers[to as usize] =
                                registers[left as usize] ^ registers[right as usize];
                        }
                        Instruction::And { to, left, right } => {
                            registers[to as usize] = left.read(registers) & right.read(registers);
                        }
                        Instruction::Receive { to } => {
                            let bytes = incoming.next().expect("the length is checked");
                            bytemuck::cast_slice_mut(&mut registers[to as usize].0)[..length]
                                .copy_from_slice(bytes);
                        }
                        Instruction::Send(operand) => {
                            let plane = operand.read(registers);
                            outgoing.extend_from_slice(&bytemuck::cast_slice(&plane.0)[..length]);
                        }
                    }
                }
            },
        );
        Ok(outgoing)
    }

    /// This party's shares of the results.
    ///
    /// # Panics
    ///
    /// If a turn is left.
    pub fn finish(self) -> Vec<u32> {
        let program = &self.activation.programs[self.side];
        assert_eq!(self.turn, program.turns.len());
        let mut square = [Plane::ZERO; LANE_STEP];
        vectorized(
            #[inline(always)]
            || {
                for (plane, bit) in square.iter_mut().zip(&program.result) {
                    *plane = bit.read(&self.registers);
                }
                plane::transpose(&mut square, LANE_STEP);
            },
        );
        let words = self.values.div_ceil(LANE_STEP);
        let mut results = square.each_ref().map(|row| &row.0[..words]).concat();
        results.truncate(self.values);
        results
    }
}
