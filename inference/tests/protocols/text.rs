//! Look-ups and masks, and the choice among many classes.

use onn_inference::{Error, Protocol, cost};
use onn_model::limits::MANY_CLASSES;
use onn_model::{Coefficients, Model, Parameters, Reveal, Shape, Text, random};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use crate::harness::{PROTOCOLS, classify, connect, reference, service, traffic};

#[test]
fn both_protocols_give_the_reference_for_texts_of_any_length() {
    let mut rng = StdRng::seed_from_u64(1);
    for _ in 0..12 {
        let text = random::text(&mut rng);
        let model = random::model_of_text(&mut rng, text.clone(), Some(3));
        let samples: Vec<_> = (0..3)
            .map(|_| text.encode(&random::tokens(&mut rng, &text)))
            .collect();
        for (protocol, is_public) in PROTOCOLS.into_iter().zip([rng.random(), false]) {
            let mut client = connect(&service(&model, protocol, Reveal::Scores, is_public));
            assert_eq!(
                classify(&mut client, &samples),
                reference(&model, &samples, Reveal::Scores)
            );
        }
    }
}

#[test]
fn the_messages_of_a_short_text_are_those_of_a_long_one() {
    let mut rng = StdRng::seed_from_u64(2);
    let text = random::text(&mut rng);
    let model = random::model_of_text(&mut rng, text.clone(), None);
    for protocol in PROTOCOLS {
        let service = service(&model, protocol, Reveal::Label, false);
        let [short, long] = [1, text.tokens].map(|length| {
            let mut client = connect(&service);
            classify(&mut client, &[text.encode(&vec![1; length])]);
            (client.channel().sent.clone(), traffic(&client))
        });
        assert_eq!(short, long);
        if protocol == Protocol::Circuit {
            let counted = service.offer().cost().bytes as f64;
            assert!(
                (long.1 as f64 / counted - 1.0).abs() < 0.1,
                "{long:?} {counted}"
            );
        }
    }
}

#[test]
fn a_circuit_makes_a_valid_text_of_any_bits() {
    let mut rng = StdRng::seed_from_u64(3);
    for _ in 0..12 {
        let text = random::text(&mut rng);
        let model = random::model_of_text(&mut rng, text.clone(), Some(3));
        let given = random::sample(&mut rng, model.plan());
        let mask = model.plan().split(&given)[Text::MASK];
        let is_whole = |&length: &usize| {
            let forced = text.places(1).start;
            text.places(length)
                .all(|place| place == forced || mask[place] == 1)
        };
        let length = (1..=text.tokens).rfind(is_whole).unwrap();

        let mut unmasked = given.clone();
        unmasked[given.len() - text.tokens..].fill(1);
        let known = |&id: &u32| {
            if (id as usize) < text.vocabulary {
                id
            } else {
                text.pad_id
            }
        };
        let ids = Vec::from_iter(
            text.decode(&unmasked)[text.places(length)]
                .iter()
                .map(known),
        );

        let mut client = connect(&service(&model, Protocol::Circuit, Reveal::Scores, false));
        assert_eq!(
            classify(&mut client, &[given]),
            reference(&model, &[text.encode(&ids)], Reveal::Scores)
        );
    }
}

/// So many logits, each a weight of up to `largest` times one pixel.
fn many_classes(rng: &mut StdRng, classes: usize, largest: i32) -> Model {
    random::convolution(rng, Shape::new(1, 1, 1), 1, classes, largest)
}

#[test]
fn many_classes_are_ranked_on_shares_with_ties_to_the_first() {
    let mut rng = StdRng::seed_from_u64(5);
    // Small weights tie by the hundred, and a pixel of 0 ties them all.
    for (classes, largest) in [(MANY_CLASSES, 3), (MANY_CLASSES + 905, 2000)] {
        let model = many_classes(&mut rng, classes, largest);
        let samples = [vec![0u8], vec![1], vec![255]];
        for reveal in [Reveal::Label, Reveal::Top(3)] {
            let service = service(&model, Protocol::Layered, reveal, false);
            let mut client = connect(&service);
            assert_eq!(
                classify(&mut client, &samples),
                reference(&model, &samples, reveal)
            );
            let garbled = cost(model.plan(), Protocol::Layered, Reveal::Scores, false).unwrap();
            assert!(service.offer().cost().bytes < garbled.bytes);
        }
    }
}

#[test]
fn the_least_logit_that_there_can_be_is_ranked_once() {
    let model = many_classes(&mut StdRng::seed_from_u64(6), MANY_CLASSES, 0);
    let plan = model.plan().clone();
    let mut weights = model.weights().clone();
    let range = plan.output.sum.range();
    let mut bias = vec![range.start as i32; MANY_CLASSES];
    bias[MANY_CLASSES - 1] = range.end as i32 - 1;
    weights.stages[0] = Parameters::Sum(Coefficients::new(vec![vec![0; MANY_CLASSES]], bias));
    let model = Model::new(plan, weights).unwrap();
    let mut client = connect(&service(&model, Protocol::Layered, Reveal::Top(4), false));
    let answers = classify(&mut client, &[vec![9u8]]);
    assert_eq!(answers[0].classes, [MANY_CLASSES - 1, 0, 1, 2]);
}

#[test]
fn tokens_cannot_be_held_in_shares() {
    let mut rng = StdRng::seed_from_u64(4);
    let text = random::text(&mut rng);
    let model = random::model_of_text(&mut rng, text, Some(3));
    let mut client = connect(&service(&model, Protocol::Layered, Reveal::Label, false));
    let refused = client.query_shared(&[&vec![0; model.plan().sample_size()]]);
    assert!(matches!(refused, Err(Error::SharedInput)));
}
