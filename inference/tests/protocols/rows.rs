//! Rows as inputs, and what trees are built from: comparisons, public terms and votes.

use onn_inference::Protocol;
use onn_model::{
    Axis, Clamp, Coefficients, Dimension, Head, Input, Map, Max, Model, Op, Output, Parameters,
    Plan, PublicTerm, Reveal, Row, Scores, Shape, Sum, Task, Tensor, Term, Weights, random,
};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use crate::agreement::agree;
use crate::harness::{classify, connect, reference, service};

/// A model that grows stage by stage, with random weights.
struct Growing {
    rng: StdRng,
    input: Tensor,
    tensors: Vec<Tensor>,
    ops: Vec<Op>,
    stages: Vec<Parameters>,
}

impl Growing {
    fn new(seed: u64, input: Tensor) -> Self {
        let rng = StdRng::seed_from_u64(seed);
        Self {
            rng,
            input,
            tensors: vec![input],
            ops: Vec::new(),
            stages: Vec::new(),
        }
    }

    fn last(&self) -> usize {
        self.tensors.len() - 1
    }

    /// It reads the tensor `private` with weights, if any, and the last through a `map`, if any.
    fn sum(
        &mut self,
        shape: Shape,
        private: Option<usize>,
        map: Option<Map>,
    ) -> (Sum, Coefficients) {
        let dense = |input: usize| {
            Term::dense(input, 0..self.tensors[input].shape.channels, shape.channels)
        };
        let mut sum = Sum::new(shape, Vec::from_iter(private.map(dense)));
        sum.public_terms.extend(map.map(|map| PublicTerm {
            input: self.last(),
            map,
        }));
        let mut small = |count: usize| (0..count).map(|_| self.rng.random_range(-2..=2)).collect();
        let kernels = sum.terms.iter().map(|term| small(term.weights())).collect();
        (
            sum,
            Coefficients {
                kernels,
                bias: small(shape.size()),
                zeros: Vec::new(),
            },
        )
    }

    fn push(&mut self, op: Op, parameters: Parameters) {
        self.tensors.push(op.tensor(&self.tensors));
        self.ops.push(op);
        self.stages.push(parameters);
    }

    fn clamp(&mut self, (mut sum, coefficients): (Sum, Coefficients), shift: u32, bits: u32) {
        coefficients.fit(&mut sum, &self.tensors, Some(shift + bits));
        self.push(
            Op::Clamp(Clamp { sum, shift, bits }),
            Parameters::Sum(coefficients),
        );
    }

    /// The scores are the last tensor's values plus a bias.
    fn finish(mut self, head: Head, scores: Scores, fraction_bits: i32) -> Model {
        let shape = self.tensors[self.last()].shape;
        let (mut sum, coefficients) = self.sum(shape, None, Some(Map::Identity));
        coefficients.fit(&mut sum, &self.tensors, None);
        self.stages.push(Parameters::Sum(coefficients));
        let labels = vec![String::new(); head.labels(shape.size())];
        let output = Output {
            sum,
            fraction_bits,
            task: Task {
                head,
                labels,
                scores,
                is_next_token: false,
            },
        };
        let plan = Plan {
            inputs: vec![Input::Integers(self.input)],
            ops: self.ops,
            output,
            approximate: false,
        };
        Model::new(
            plan,
            Weights {
                stages: self.stages,
                seed: [1; 32],
            },
        )
        .unwrap()
    }
}

fn samples(seed: u64, model: &Model) -> Vec<Vec<u8>> {
    let mut rng = StdRng::seed_from_u64(seed);
    (0..8)
        .map(|_| random::sample(&mut rng, model.plan()))
        .collect()
}

#[test]
fn back_ends_agree_on_comparisons_and_public_terms() {
    let shape = Shape::new(3, 2, 2);
    // Twelve inputs: a deep tree with splits of several, a lone leaf, and a stump.
    let paths = Map::Paths(vec![1, 3, 0, 2, 0, 1, 0, 0, 4, 0, 0, 0, 1, 0, 0]);
    for seed in 0..12 {
        let mut model = Growing::new(seed, Tensor { shape, largest: 3 });
        let shift = seed as u32 % 2;
        let bits = [0, 0, 2][seed as usize % 3];
        let compared = model.sum(shape, Some(0), None);
        model.clamp(compared, shift, 0);
        if seed % 4 == 0 {
            let axis = Axis {
                padding: 1,
                ..Axis::dense(2)
            };
            let max = Max {
                input: model.last(),
                along: Dimension::Rows,
                axis,
                length: 2,
            };
            model.push(Op::Max(max), Parameters::None);
        }
        let carried = model.sum(shape, Some(0), Some(Map::Identity));
        model.clamp(carried, 0, bits);
        let counted = model.sum(Shape::new(9, 1, 1), None, Some(paths.clone()));
        model.clamp(counted, shift, bits);
        let model = model.finish(Head::Classes, Scores::Logits, 0);
        agree(&model, &samples(seed, &model), Reveal::Scores);
    }
}

#[test]
fn back_ends_agree_on_the_confidence_of_votes() {
    for (head, scores) in [
        (Head::YesNo(0.5), 1),
        (Head::Classes, 3),
        (Head::Findings(vec![0.3; 2]), 2),
    ] {
        let input = Tensor {
            shape: Shape::new(scores, 1, 1),
            largest: 63,
        };
        let model = Growing::new(0, input).finish(head, Scores::Probabilities, 6);
        let votes = |first: u8| [first, 63 - first, 31][..scores].to_vec();
        agree(
            &model,
            &Vec::from_iter((0..64).map(votes)),
            Reveal::Confidence,
        );
    }
}

fn model_of_a_row(seed: u64) -> (StdRng, Row, Model) {
    let mut rng = StdRng::seed_from_u64(seed);
    let row = random::row(&mut rng);
    let model = random::model_reading(&mut rng, vec![Input::Row(row.clone())]);
    (rng, row, model)
}

#[test]
fn back_ends_agree_on_rows() {
    for seed in 0..10 {
        let (mut rng, row, model) = model_of_a_row(seed);
        let rows = Vec::from_iter((0..6).map(|_| row.encode(&random::entries(&mut rng, &row))));
        agree(&model, &rows, Reveal::Scores);
    }
}

/// Several categories at once, or a value that is both missing and not, would be a new way to probe a model.
#[test]
fn under_circuit_any_bits_get_the_answer_for_a_real_row() {
    for seed in 0..10 {
        let (mut rng, row, model) = model_of_a_row(seed);
        let mut forged = Vec::new();
        for tensor in model.plan().input_tensors() {
            // Words stay among the keys of finite floats, or say that the value is missing.
            let largest = tensor.largest as u16;
            let mut value = |_| {
                if rng.random_ratio(1, 4) {
                    0
                } else {
                    rng.random_range(largest / 4..=largest - largest / 4)
                }
            };
            forged.extend((0..tensor.shape.size()).map(&mut value));
        }
        let real = row.encode(&row.decode(&forged));
        assert_ne!(real, forged);
        let mut client = connect(&service(&model, Protocol::Circuit, Reveal::Scores, false));
        assert_eq!(
            classify(&mut client, &[forged]),
            reference(&model, &[real], Reveal::Scores)
        );
    }
}
