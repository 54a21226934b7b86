//! The places where a test's prover departs from the protocol. Outside tests, nothing happens there.

use crate::argument::Constraint;
use crate::argument::sumcheck::Pair;

#[derive(Clone, Default)]
pub struct Cheat {}

impl Cheat {
    pub fn is_honest(&self) -> bool {
        true
    }

    pub fn waives(&self, _: Constraint) -> bool {
        false
    }

    pub fn bits(&self, bits: u32) -> u32 {
        bits
    }

    pub fn word(&self, word: u64) -> u64 {
        word
    }

    pub fn alter_input(&self, _node: usize, _: &mut [i64]) {}

    pub fn alter_columns(&self, _node: usize, _: &mut [Vec<u16>]) {}

    pub fn alter_claims(&self, _: &mut [i64]) {}

    pub fn alter_term(&self, _: &mut Pair) {}
}
