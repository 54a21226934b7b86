//! Noise on answers. The server's draws are fresh, so each bound allows many standard errors.

use std::collections::HashSet;
use std::sync::Arc;

use onn_inference::{Error, Options, Protocol, Service};
use onn_model::{Model, Reveal, UnfitNoise, limits, random};
use rand::SeedableRng;
use rand::rngs::StdRng;

use crate::harness::{PROTOCOLS, classify, connect, reference};

fn noisy(
    model: &Model,
    protocol: Protocol,
    reveal: Reveal,
    deviation: f64,
) -> Result<Arc<Service>, Error> {
    let options = Options {
        protocol: Some(protocol),
        reveal,
        public_weights: false,
        noise: Some(deviation),
    };
    Service::new(model.clone(), options).map(Arc::new)
}

/// A linear model with so many `classes`, and one sample of it.
fn linear(classes: usize) -> (Model, Vec<u32>) {
    let mut rng = StdRng::seed_from_u64(0);
    let text = random::text(&mut rng);
    let sample = Vec::from_iter(
        text.encode(&random::tokens(&mut rng, &text))
            .into_iter()
            .map(u32::from),
    );
    (random::model_of_text(&mut rng, text, Some(classes)), sample)
}

#[test]
fn scores_get_fresh_noise_of_the_stated_deviation() {
    let (model, sample) = linear(100);
    let samples = vec![sample; 10];
    let exact = reference(&model, &samples[..1], Reveal::Scores)
        .remove(0)
        .scores
        .unwrap();
    // The second is wider than the model's own sums.
    for (protocol, deviation) in PROTOCOLS
        .into_iter()
        .flat_map(|protocol| [(protocol, 0.5), (protocol, 50.0)])
    {
        let service = noisy(&model, protocol, Reveal::Scores, deviation).unwrap();
        let mut client = connect(&service);
        assert_eq!(
            client.offer().noise().map(|noise| noise.deviation),
            Some(deviation)
        );
        assert_eq!(client.offer().plan_without_noise(), *model.plan());
        assert_eq!(service.model().revision(), model.revision());
        assert_ne!(service.revision(), model.revision());
        while client.fetch_ahead().unwrap() {}

        let answers = classify(&mut client, &samples);
        let scores = answers.iter().map(|answer| answer.scores.as_ref().unwrap());
        assert_eq!(
            HashSet::<String>::from_iter(scores.clone().map(|own| format!("{own:?}"))).len(),
            10
        );
        let errors = Vec::from_iter(scores.flat_map(|own| {
            own.iter()
                .zip(&exact)
                .map(|(own, exact)| (own - exact) / deviation)
        }));
        let moment = |power| errors.iter().map(|error| error.powi(power)).sum::<f64>() / 1000.0;
        assert!(
            moment(1).abs() < 0.25 && (0.7..1.4).contains(&moment(2)),
            "{protocol}: {deviation}"
        );
    }
}

#[test]
fn a_class_is_chosen_after_the_noise() {
    for (protocol, classes) in [
        (Protocol::Circuit, 50),
        (Protocol::Layered, 50),
        (Protocol::Layered, limits::MANY_CLASSES),
    ] {
        let (model, sample) = linear(classes);
        let mut client = connect(&noisy(&model, protocol, Reveal::Label, 100.0).unwrap());
        let answers = classify(&mut client, &vec![sample; 8]);
        assert!(
            answers.iter().any(|answer| *answer != answers[0]),
            "{protocol}"
        );
    }
}

#[test]
fn noise_that_would_hide_nothing_or_overflow_is_refused() {
    let (model, _) = linear(2);
    let refusal = |deviation| match noisy(&model, Protocol::Layered, Reveal::Label, deviation) {
        Err(Error::Noise(unfit)) => unfit,
        _ => panic!("{deviation} is not refused"),
    };
    for deviation in [0.0, -1.0, 1e-12, f64::NAN] {
        assert!(matches!(refusal(deviation), UnfitNoise::TooFine(_)));
    }
    for deviation in [1e7, f64::INFINITY] {
        assert!(matches!(refusal(deviation), UnfitNoise::Above(_)));
    }
}
