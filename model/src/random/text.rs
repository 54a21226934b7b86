//! Random models of text.

use onn_encoding::text::Padding;
use rand::{Rng, RngExt};

use crate::{
    Clamp, Coefficients, Head, Input, Map, Model, Op, Output, Parameters, PublicTerm, Shape, Sum,
    Task, Tensor, Term, Text, View, Window,
};

const CHANNELS: usize = 4;

/// A few places, and a vocabulary whose numbers take one byte or two. It names no tokenizer.
pub fn text(rng: &mut impl Rng) -> Text {
    let vocabulary = [2, 11, 256, 257, 300][rng.random_range(0..5)];
    Text {
        tokens: rng.random_range(2..7),
        vocabulary,
        pad_id: rng.random_range(0..vocabulary as u32),
        padding: [Padding::Left, Padding::Right][rng.random_range(0..2)],
        tokenizer_digest: [0; 32],
    }
}

/// The ids of a text of any length that `text` takes.
pub fn tokens(rng: &mut impl Rng, text: &Text) -> Vec<u32> {
    let places = 0..rng.random_range(1..=text.tokens);
    places
        .map(|_| rng.random_range(0..text.vocabulary as u32))
        .collect()
}

/// Embeddings of the tokens and their ranks, which are masked and then give so many `classes`.
/// With no `classes`, it gives the next token.
///
/// # Panics
///
/// If the `text` is not valid, or the model would be past the [limits](crate::limits).
pub fn model_of_text(rng: &mut impl Rng, text: Text, classes: Option<usize>) -> Model {
    let mut tensors = text.tensors().to_vec();
    let (embedding, embeddings) = embedding(rng, &text, &tensors);
    let embedding = Op::Clamp(embedding);
    tensors.push(embedding.tensor(&tensors));

    let logits = classes.unwrap_or(text.vocabulary);
    let terms = vec![Term {
        window: Window::dense(1, text.tokens),
        ..Term::dense(tensors.len() - 1, 0..CHANNELS, logits)
    }];
    let coefficients = Coefficients::new(super::kernels(rng, &terms), vec![0; logits]);
    let mut sum = Sum::new(Shape::new(logits, 1, 1), terms);
    coefficients.fit(&mut sum, &tensors, None);
    let label = |class| classes.map_or(String::new(), |_| format!("class {class}"));
    let output = Output {
        fraction_bits: sum.bits as i32 - 4,
        sum,
        task: Task {
            is_next_token: classes.is_none(),
            ..Task::new(Head::Classes, (0..logits).map(label).collect())
        },
    };
    let stages = vec![Parameters::Sum(embeddings), Parameters::Sum(coefficients)];
    super::assemble(
        rng,
        vec![Input::Text(text)],
        vec![embedding],
        output,
        stages,
    )
}

fn embedding(rng: &mut impl Rng, text: &Text, tensors: &[Tensor]) -> (Clamp, Coefficients) {
    let shift = 2;
    let bits = 6;
    let terms = vec![
        Term::look_up(Text::IDS, text.vocabulary, CHANNELS),
        // The last rank has no entry, and so adds nothing.
        Term::look_up(Text::RANKS, text.tokens, CHANNELS),
    ];
    let weights =
        |term: &Term| Vec::from_iter((0..term.weights()).map(|_| rng.random_range(-100..100)));
    let kernels = terms.iter().map(weights).collect();
    let mut sum = Sum::new(Shape::new(CHANNELS, 1, text.tokens), terms);
    let places = (0..sum.shape.size()).map(|index| Some((index % text.tokens) as u32));
    sum.public_terms.push(PublicTerm {
        input: Text::MASK,
        map: Map::Spread {
            view: View::of(&Vec::from_iter(places)),
            shift: shift + bits + 1,
        },
    });
    let coefficients = Coefficients::new(kernels, vec![-400; sum.shape.size()]);
    coefficients.fit(&mut sum, tensors, Some(shift + bits));
    (Clamp { sum, shift, bits }, coefficients)
}
