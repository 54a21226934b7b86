//! A proof's file. If it is accepted for a known fingerprint, it says what that model says.
#![no_main]

use std::sync::LazyLock;

use onn_fuzz::{model, seed_corpus};
use onn_model::{Model, Noise, Plan, Reveal};
use onn_proof::{Proof, Proven, Prover, Question, Sample};

static PROVERS: LazyLock<Vec<(Model, Prover<Model>)>> = LazyLock::new(|| {
    let prover = |seed| (model(seed), Prover::new(model(seed)).unwrap());
    (0..24).map(prover).collect()
});

libfuzzer_sys::fuzz_target!(init: seed_corpus(proof), |file: &[u8]| check(file));

/// The digest of zeros stays right while most of a plan changes, so the verifier gets past it.
fn samples(plan: &Plan) -> [Sample; 1] {
    [Sample {
        values: vec![0; plan.sample_size()],
        truth: vec![0],
    }]
}

fn proof(seed: u64) -> Vec<u8> {
    let (model, prover) = &PROVERS[seed as usize];
    if let (0, Ok(noise)) = (seed % 6, Noise::new(model, 1.0)) {
        let samples = samples(model.plan());
        let pledged = prover.pledge(Reveal::Label, noise, &samples).unwrap();
        return pledged.prove([0; 32]).unwrap().to_bytes();
    }
    let forms = [Reveal::Confidence, Reveal::Top(2), Reveal::Scores].map(Question::Answers);
    let asked = forms
        .get(seed as usize % 4)
        .copied()
        .unwrap_or(Question::Accuracy);
    let question = asked
        .check(model.plan())
        .map_or(Question::Answers(Reveal::Label), |()| asked);
    prover
        .prove(question, &samples(model.plan()))
        .unwrap()
        .to_bytes()
}

fn check(file: &[u8]) {
    let Ok(proof) = Proof::from_bytes(file) else {
        return;
    };
    assert_eq!(proof.to_bytes(), file);
    let samples = samples(proof.commitment().plan());
    let Ok(proven) = proof.verify_noisy(&samples, proof.noise().map(|noise| noise.deviation))
    else {
        return;
    };
    let fingerprint = proof.commitment().fingerprint();
    let (model, _) = (PROVERS.iter())
        .find(|(_, prover)| prover.commitment().fingerprint() == fingerprint)
        .expect("a changed model has no proof");
    if let (Question::Answers(reveal), None) = (proof.question(), proof.noise()) {
        let answer = model
            .plan()
            .output
            .answer(&model.evaluate(&samples[0].values), reveal);
        assert_eq!(proven, Proven::Answers(vec![answer]));
    }
}
