//! Nodes that are public linear maps of others.

use super::{Program, Step};
use crate::argument::Field;
use crate::argument::vector::add_each;

/// The sum of some parts, plus a constant for each value.
pub struct Linear {
    pub parts: Vec<Part>,
    /// None stand for zeros.
    pub constants: Vec<i64>,
}

pub struct Part {
    pub input: usize,
    pub factor: i64,
    pub map: Map,
}

/// Which values of an input go where. An index beyond the input reads zero.
pub enum Map {
    /// Those from this index on, in their order.
    From(usize),
    /// For each value of the result, the one that it reads.
    Picks(Vec<u32>),
    /// For each value of the input, the one that it is added to.
    Sums(Vec<u32>),
}

impl Part {
    pub fn scaled(input: usize, factor: i64) -> Self {
        Self {
            input,
            factor,
            map: Map::From(0),
        }
    }

    /// Adds it to the `result`.
    pub fn apply(&self, input: &[i64], result: &mut [i64]) {
        self.for_each_link(input.len(), result.len(), |from, to| {
            result[to] += self.factor * input[from]
        });
    }

    /// The transpose: adds what weights `of_result` mean for the input to those `of_input`.
    pub fn pass_back(&self, of_result: &[Field], of_input: &mut [Field]) {
        let scaled = |weight: Field| match self.factor {
            1 => weight,
            -1 => -weight,
            factor => weight.times(factor),
        };
        if let Map::From(start) = self.map {
            let end = of_input.len().min(start + of_result.len());
            return add_each(&mut of_input[start..end], |index| scaled(of_result[index]));
        }
        self.for_each_link(of_input.len(), of_result.len(), |from, to| {
            of_input[from] += scaled(of_result[to])
        });
    }

    fn for_each_link(&self, inputs: usize, results: usize, mut visit: impl FnMut(usize, usize)) {
        match &self.map {
            Map::From(start) => {
                for (from, to) in (*start..inputs).zip(0..results) {
                    visit(from, to);
                }
            }
            Map::Picks(picks) => {
                for (to, &from) in picks.iter().enumerate() {
                    if (from as usize) < inputs {
                        visit(from as usize, to);
                    }
                }
            }
            Map::Sums(places) => {
                for (from, &to) in places.iter().enumerate() {
                    visit(from, to as usize);
                }
            }
        }
    }
}

impl Program<'_> {
    pub(super) fn linear(&mut self, size: usize, parts: Vec<Part>, constants: Vec<i64>) -> usize {
        self.push(size, Step::Linear(Linear { parts, constants }))
    }

    /// Some values of an `input`, plus `constants`.
    pub(super) fn pick(&mut self, input: usize, picks: Vec<u32>, constants: Vec<i64>) -> usize {
        let size = picks.len();
        self.linear(
            size,
            vec![Part {
                input,
                factor: 1,
                map: Map::Picks(picks),
            }],
            constants,
        )
    }

    /// The sum of each run of that `length`.
    pub(super) fn totals(&mut self, input: usize, length: usize) -> usize {
        let places = (0..self.size(input)).map(|index| (index / length) as u32);
        let part = Part {
            input,
            factor: 1,
            map: Map::Sums(places.collect()),
        };
        self.linear(self.size(input) / length, vec![part], Vec::new())
    }

    /// `Σ factor · node + constant` at each place. A node of one value counts at every place.
    pub(super) fn combination(&mut self, terms: &[(i64, usize)], constant: i64) -> usize {
        let size = terms
            .iter()
            .map(|&(_, node)| self.size(node))
            .fold(1, usize::max);
        let part = |&(factor, input): &(i64, usize)| match self.size(input) {
            1 => Part {
                input,
                factor,
                map: Map::Picks(vec![0; size]),
            },
            _ => Part::scaled(input, factor),
        };
        let parts = terms.iter().map(part).collect();
        self.linear(size, parts, vec![constant; size])
    }

    /// The values of these `nodes`, one after the other.
    pub(super) fn join(&mut self, nodes: &[usize]) -> usize {
        let mut size = 0;
        let mut parts = Vec::new();
        for &input in nodes {
            let places = size as u32..(size + self.size(input)) as u32;
            size += places.len();
            parts.push(Part {
                input,
                factor: 1,
                map: Map::Sums(places.collect()),
            });
        }
        self.linear(size, parts, Vec::new())
    }
}
