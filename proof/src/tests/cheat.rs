//! A prover's departures from the protocol, and the constraints that both sides leave out.

use std::sync::Arc;

use crate::argument::Constraint;
use crate::argument::sumcheck::Pair;

type Change<T> = Option<Arc<dyn Fn(usize, &mut [T]) + Send + Sync>>;

#[derive(Clone, Default)]
pub struct Cheat {
    pub waived: Vec<Constraint>,
    /// Of what a node's gadget cuts into digits.
    pub input: Change<i64>,
    /// Of a node's columns, before later nodes read them.
    pub columns: Change<Vec<u16>>,
    /// The one by which a sampler picks its values.
    pub word: Option<u64>,
    pub claims: Option<fn(&mut [i64])>,
    /// Of the combined kernel and source of each term.
    pub term: Option<fn(&mut Pair)>,
}

impl Cheat {
    pub fn is_honest(&self) -> bool {
        false
    }

    pub fn waives(&self, constraint: Constraint) -> bool {
        self.waived.contains(&constraint)
    }

    /// Nothing holds a commitment to its bits.
    pub fn bits(&self, bits: u32) -> u32 {
        if self.columns.is_some() {
            bits.max(u16::BITS)
        } else {
            bits
        }
    }

    pub fn word(&self, word: u64) -> u64 {
        self.word.unwrap_or(word)
    }

    pub fn alter_input(&self, node: usize, input: &mut [i64]) {
        self.input.iter().for_each(|change| change(node, input));
    }

    pub fn alter_columns(&self, node: usize, columns: &mut [Vec<u16>]) {
        self.columns.iter().for_each(|change| change(node, columns));
    }

    pub fn alter_claims(&self, claims: &mut [i64]) {
        self.claims.iter().for_each(|change| change(claims));
    }

    pub fn alter_term(&self, pair: &mut Pair) {
        self.term.iter().for_each(|change| change(pair));
    }
}
