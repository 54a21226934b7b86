//! Provers that cheat. Each gives a false answer, is refused, and is accepted once its constraint is taken out.

use std::sync::Arc;

use onn_model::{
    Axis, Clamp, Coefficients, Dimension, Head, Input, Max, Model, Op, Output, Parameters, Plan,
    Reveal, Shape, Sum, Table, Task, Tensor, Term, Weights, Window,
};

use crate::argument::{Constraint, Field};
use crate::cheat::Cheat;
use crate::program::{Gadget, Program};
use crate::{Error, Proven, Prover, Question, Sample};

const SCORES: Question = Question::Answers(Reveal::Scores);
const LABEL: Question = Question::Answers(Reveal::Label);
const CLAMP_SHIFT: u32 = 12;

/// Four values go through a padded convolution, a clamp, maxima of pairs and a table, and give two logits.
fn model(change: impl FnOnce(&mut [Parameters])) -> Model {
    let input = Tensor {
        shape: Shape::new(1, 1, 4),
        largest: 255,
    };
    let columns = Axis {
        padding: 1,
        ..Axis::dense(3)
    };
    let window = Window {
        columns,
        ..Window::dense(1, 1)
    };
    let mut sum = Sum::new(
        input.shape,
        vec![Term {
            window,
            ..Term::dense(0, 0..1, 1)
        }],
    );
    let first = Coefficients::new(vec![vec![-4000, 4096, 0]], vec![0; 4]);
    first.fit(&mut sum, &[input], Some(CLAMP_SHIFT + 4));
    let pairs = Axis {
        stride: 2,
        ..Axis::dense(2)
    };
    let ops = vec![
        Op::Clamp(Clamp {
            sum,
            shift: CLAMP_SHIFT,
            bits: 4,
        }),
        Op::Max(Max {
            input: 1,
            along: Dimension::Columns,
            axis: pairs,
            length: 2,
        }),
        Op::Table(Table {
            input: 2,
            bits: 6,
            straight_bits: None,
        }),
    ];
    let dense = Term {
        window: Window::dense(1, 2),
        ..Term::dense(3, 0..1, 2)
    };
    let sum = Sum {
        bits: 10,
        norm_bits: 2,
        ..Sum::new(Shape::new(2, 1, 1), vec![dense])
    };
    let task = Task::new(Head::Classes, vec!["left".into(), "right".into()]);
    let plan = Plan {
        inputs: vec![Input::Integers(input)],
        ops,
        output: Output {
            sum,
            fraction_bits: 0,
            task,
        },
        approximate: false,
    };
    let mut stages = vec![
        Parameters::Sum(first),
        Parameters::None,
        Parameters::Table((0..=16).map(|value| 3 * value).collect()),
        Parameters::Sum(Coefficients::new(vec![vec![1, 0, 0, 1]], vec![0; 2])),
    ];
    change(&mut stages);
    Model::new(
        plan,
        Weights {
            stages,
            seed: [7; 32],
        },
    )
    .unwrap()
}

/// Its clamp gives 2, 7, 0 and 7, so both logits are 21.
fn sample() -> Sample {
    Sample {
        values: vec![2, 9, 1, 8],
        truth: vec![1],
    }
}

/// The node of the gadget with that `number`, and what `read` makes of it.
fn gadget<T>(question: Question, number: usize, read: impl FnOnce(&Gadget) -> T) -> (usize, T) {
    let model = model(|_| {});
    let program = Program::new(model.plan(), question).unwrap();
    let (node, gadget) = program.gadgets().nth(number).unwrap();
    (node, read(gadget))
}

const CLAMP: usize = 0;
const MAXIMUM: usize = 1;
const TABLE: usize = 2;
const LOGITS: usize = 3;
const BEST_CLASS: usize = 4;

fn with_input(question: Question, number: usize, change: fn(&mut [i64])) -> Cheat {
    let (node, ()) = gadget(question, number, |_| ());
    let input = move |own, input: &mut [i64]| {
        if own == node {
            change(input);
        }
    };
    Cheat {
        input: Some(Arc::new(input)),
        ..Cheat::default()
    }
}

fn with_columns(node: usize, change: impl Fn(&mut [Vec<u16>]) + Send + Sync + 'static) -> Cheat {
    let columns = move |own, columns: &mut [Vec<u16>]| {
        if own == node {
            change(columns);
        }
    };
    Cheat {
        columns: Some(Arc::new(columns)),
        ..Cheat::default()
    }
}

/// The prover runs the model that is `used`, and shows the commitment of the unchanged one.
fn caught_with(used: Model, question: Question, cheat: Cheat, constraints: &[Constraint]) {
    let samples = [sample()];
    let honest = Prover::new(model(|_| {})).unwrap();
    let truth = honest
        .prove(question, &samples)
        .unwrap()
        .verify(&samples)
        .unwrap();
    let prover = Prover {
        model: used,
        ..honest
    };
    let verdict = |waived: &[Constraint]| -> Result<Proven, Error> {
        let waived = waived.to_vec();
        let proof = prover
            .prove_with(
                question,
                &samples,
                Cheat {
                    waived: waived.clone(),
                    ..cheat.clone()
                },
                &|_| {},
            )
            .unwrap();
        proof.verify_with(
            &samples,
            Cheat {
                waived,
                ..Cheat::default()
            },
        )
    };
    assert_eq!(verdict(&[]), Err(Error::False));
    assert_ne!(verdict(constraints).unwrap(), truth);
}

fn caught(question: Question, cheat: Cheat, constraint: Constraint) {
    caught_with(model(|_| {}), question, cheat, &[constraint]);
}

#[test]
fn a_digit_out_of_range() {
    // The digits keep their total: a dropped one takes a unit from those that are kept.
    let (node, (top, [middle, low], low_bits, output)) = gadget(SCORES, CLAMP, |gadget| {
        let [top, middle, low] = &gadget.digits[..] else {
            panic!("the sum has three digits")
        };
        (
            top.low_bit,
            [middle.column(), low.column()],
            middle.low_bit,
            middle.columns.output.unwrap(),
        )
    });
    assert!((low_bits..top).contains(&CLAMP_SHIFT));
    let borrow = move |columns: &mut [Vec<u16>]| {
        columns[middle][1] -= 1 << (CLAMP_SHIFT - low_bits);
        columns[output][1] -= 1;
        columns[low][1] += 1 << CLAMP_SHIFT;
    };
    caught(SCORES, with_columns(node, borrow), Constraint::Rows);
}

#[test]
fn a_false_sign() {
    let (node, (state, outputs)) = gadget(SCORES, CLAMP, |gadget| {
        (
            gadget.digits[0].columns.state_after.unwrap(),
            gadget.output.clone(),
        )
    });
    // The next digit's row is one of its table, so only the sign's own is false.
    let negative = move |columns: &mut [Vec<u16>]| {
        columns[state][1] = 0;
        outputs
            .iter()
            .for_each(|&(column, _)| columns[column][1] = 0);
    };
    caught(SCORES, with_columns(node, negative), Constraint::Rows);
}

#[test]
fn the_digits_of_another_sum() {
    caught(
        SCORES,
        with_input(SCORES, CLAMP, |sums| sums[1] += 1 << CLAMP_SHIFT),
        Constraint::Digits,
    );
    caught(
        SCORES,
        with_input(SCORES, LOGITS, |sums| sums[0] += 1),
        Constraint::Digits,
    );
}

#[test]
fn a_wrong_maximum() {
    caught(
        SCORES,
        with_input(SCORES, MAXIMUM, |leads| leads[0] = -1),
        Constraint::Digits,
    );
    let (node, gain) = gadget(SCORES, MAXIMUM, |gadget| gadget.output[0].0);
    let above_both = with_columns(node, move |columns| columns[gain][0] += 1);
    caught(SCORES, above_both, Constraint::Rows);
}

#[test]
fn a_broken_tie() {
    // The second class's key is one less than the first's.
    let second_wins = |leads: &mut [i64]| {
        assert_eq!(leads, [-1]);
        leads[0] = 1;
    };
    caught(
        LABEL,
        with_input(LABEL, BEST_CLASS, second_wins),
        Constraint::Digits,
    );
    caught(
        LABEL,
        Cheat {
            claims: Some(|class| class[0] = 1),
            ..Cheat::default()
        },
        Constraint::Claims,
    );
}

#[test]
fn another_weight() {
    let other = model(|stages| {
        stages[3] = Parameters::Sum(Coefficients::new(vec![vec![1, 0, 0, 2]], vec![0; 2]))
    });
    caught_with(other, LABEL, Cheat::default(), &[Constraint::Weights]);
}

#[test]
fn another_bias() {
    let other = model(|stages| {
        stages[3] = Parameters::Sum(Coefficients::new(vec![vec![1, 0, 0, 1]], vec![0, 1]))
    });
    caught_with(other, LABEL, Cheat::default(), &[Constraint::Digits]);
}

#[test]
fn another_table_entry() {
    let other = model(|stages| {
        stages[2] = Parameters::Table(
            (0..=16)
                .map(|value| 3 * value + u32::from(value == 7))
                .collect(),
        )
    });
    caught_with(other, SCORES, Cheat::default(), &[Constraint::Entries]);
    let (node, entry) = gadget(SCORES, TABLE, |gadget| gadget.output[0].0);
    caught(
        SCORES,
        with_columns(node, move |columns| columns[entry][0] += 3),
        Constraint::Rows,
    );
    // The row of zeros is in the range tables, and is what pads the look-ups.
    caught(
        SCORES,
        with_columns(node, move |columns| columns[entry][0] = 0),
        Constraint::Rows,
    );
}

#[test]
fn used_padding() {
    // The first sum is weighted by 1. So this adds to it alone, as a value left of the input would.
    const ADDED: i64 = 8 << CLAMP_SHIFT;
    let read_padding = |[kernel, source]: &mut [Vec<Field>; 2]| {
        if kernel.len() > 2 {
            source[0] += Field::from(ADDED) * kernel[0].inverse();
        }
    };
    let raised = with_input(SCORES, CLAMP, |sums| sums[0] += ADDED);
    caught(
        SCORES,
        Cheat {
            term: Some(read_padding),
            ..raised.clone()
        },
        Constraint::Source,
    );

    // The sumcheck pads three taps to four.
    let fourth_tap = |[kernel, source]: &mut [Vec<Field>; 2]| {
        if kernel.len() > 2 {
            kernel[3] = Field::ONE;
            source[3] = Field::from(ADDED);
        }
    };
    let cheat = Cheat {
        term: Some(fourth_tap),
        ..raised
    };
    caught_with(
        model(|_| {}),
        SCORES,
        cheat,
        &[Constraint::Source, Constraint::Weights],
    );
}

#[test]
fn a_better_score() {
    caught(
        Question::Accuracy,
        Cheat {
            claims: Some(|right| right[0] += 1),
            ..Cheat::default()
        },
        Constraint::Claims,
    );
}

#[test]
fn noise_of_the_servers_own_choice() {
    let prover = Prover::new(model(|_| {})).unwrap();
    let noise = onn_model::Noise::new(&prover.model, 4.0).unwrap();
    let samples = [sample()];
    let verdict = |cheat: &Cheat, waived: &[Constraint]| {
        let cheat = Cheat {
            waived: waived.to_vec(),
            ..cheat.clone()
        };
        let pledged = prover.pledge(Reveal::Scores, noise, &samples).unwrap();
        pledged
            .prove_with([0; 32], cheat.clone())
            .unwrap()
            .verify_with(&samples, cheat)
    };
    let picked = Cheat {
        word: Some(0),
        ..Cheat::default()
    };
    let left_out = with_input(SCORES, LOGITS, |sums| sums.fill(99));
    for (cheat, constraint) in [(picked, Constraint::Rows), (left_out, Constraint::Digits)] {
        assert_eq!(verdict(&cheat, &[]), Err(Error::False));
        assert!(verdict(&cheat, &[constraint]).is_ok());
    }
}
