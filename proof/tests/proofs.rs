//! Honest proofs say what the reference says, and nothing else passes for one.

use std::collections::HashSet;
use std::fs;

use onn_model::{
    Coefficients, Head, Input, Model, Noise, Output, Parameters, Plan, Reveal, Shape, Sum, Task,
    Tensor, Term, Weights, random,
};
use onn_proof::{Error, Proof, Proven, Prover, Question, Sample, Tally};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

const REVEALS: [Reveal; 5] = [
    Reveal::Label,
    Reveal::Confidence,
    Reveal::Scores,
    Reveal::Top(1),
    Reveal::Top(2),
];
const LABEL: Question = Question::Answers(Reveal::Label);

fn samples(rng: &mut StdRng, plan: &Plan, count: usize) -> Vec<Sample> {
    let draw = |_| match plan.text() {
        Some(text) => Sample::new(&text.encode(&random::tokens(rng, text))),
        None => Sample::new(&random::sample(rng, plan)),
    };
    (0..count).map(draw).collect()
}

/// Through the file.
fn proven(prover: &Prover<&Model>, question: Question, samples: &[Sample]) -> Proven {
    let file = prover.prove(question, samples).unwrap().to_bytes();
    Proof::from_bytes(&file).unwrap().verify(samples).unwrap()
}

fn check_answers(model: &Model, reveal: Reveal, samples: &[Sample]) {
    let output = &model.plan().output;
    let answers = samples
        .iter()
        .map(|sample| output.answer(&model.evaluate(&sample.values), reveal));
    let proven = proven(
        &Prover::new(model).unwrap(),
        Question::Answers(reveal),
        samples,
    );
    assert_eq!(
        proven,
        Proven::Answers(answers.collect()),
        "{reveal} of {model:?}"
    );
}

fn check_random(models: u64, make: fn(&mut StdRng) -> Model) {
    for seed in 0..models {
        let mut rng = StdRng::seed_from_u64(seed);
        let model = make(&mut rng);
        let samples = samples(&mut rng, model.plan(), 1 + seed as usize % 3);
        let asked = REVEALS[seed as usize % REVEALS.len()];
        let reveal = asked
            .check(&model.plan().output)
            .map_or(Reveal::Label, |()| asked);
        check_answers(&model, reveal, &samples);
    }
}

#[test]
fn random_networks() {
    check_random(100, random::model);
    check_random(10, random::model_of_several_inputs);
}

#[test]
fn random_products() {
    check_random(25, random::model_with_products);
}

#[test]
fn random_models_of_text() {
    check_random(10, |rng| {
        let text = random::text(rng);
        let classes = rng.random_bool(0.5).then_some(3);
        random::model_of_text(rng, text, classes)
    });
}

/// One dense layer, whose weights are 0 or ±1, so that logits tie.
fn dense(rng: &mut StdRng, inputs: usize, classes: usize, fraction_bits: i32) -> Model {
    let input = Tensor {
        shape: Shape::new(inputs, 1, 1),
        largest: 3,
    };
    let kernel = (0..inputs * classes)
        .map(|_| rng.random_range(-1..=1))
        .collect();
    let coefficients = Coefficients::new(vec![kernel], vec![0; classes]);
    let mut sum = Sum::new(
        Shape::new(classes, 1, 1),
        vec![Term::dense(0, 0..inputs, classes)],
    );
    coefficients.fit(&mut sum, &[input], None);
    let task = Task::new(Head::Classes, vec![String::new(); classes]);
    let plan = Plan {
        inputs: vec![Input::Integers(input)],
        ops: Vec::new(),
        output: Output {
            sum,
            fraction_bits,
            task,
        },
        approximate: false,
    };
    Model::new(
        plan,
        Weights {
            stages: vec![Parameters::Sum(coefficients)],
            seed: rng.random(),
        },
    )
    .unwrap()
}

#[test]
fn ties_and_confidence_at_every_scale() {
    let mut rng = StdRng::seed_from_u64(0);
    for fraction_bits in [-16, -1, 0, 3, 4, 5, 40] {
        let model = dense(&mut rng, 2, 7, fraction_bits);
        let samples = samples(&mut rng, model.plan(), 16);
        check_answers(&model, Reveal::Confidence, &samples);
        check_answers(&model, Reveal::Top(7), &samples);
    }
}

#[test]
fn lines_wider_than_a_row_and_more_samples_than_a_batch() {
    let mut rng = StdRng::seed_from_u64(0);
    for (inputs, classes, count) in [(20_000, 3, 2), (3, 1500, 1100)] {
        let model = dense(&mut rng, inputs, classes, 0);
        let samples = samples(&mut rng, model.plan(), count);
        check_answers(&model, Reveal::Label, &samples);
    }
}

#[test]
fn accuracy_counts_each_truth() {
    for seed in 0..20 {
        let mut rng = StdRng::seed_from_u64(seed);
        let model = random::model(&mut rng);
        let output = &model.plan().output;
        let labels = output.task.labels.len();
        let mut samples = samples(&mut rng, model.plan(), 11);
        let prover = Prover::new(&model).unwrap();
        let has_findings = match output.task.head {
            Head::Values(_) => {
                assert_eq!(
                    prover.prove(Question::Accuracy, &samples).err(),
                    Some(Error::NoAccuracy)
                );
                continue;
            }
            Head::Findings(_) => true,
            _ => false,
        };
        for sample in &mut samples {
            sample.truth = if has_findings {
                (0..labels).filter(|_| rng.random()).collect()
            } else {
                vec![rng.random_range(0..labels)]
            };
        }
        let tally = |label, is_present| {
            let own = samples
                .iter()
                .filter(|sample| sample.truth.contains(&label) == is_present);
            let found = |sample: &&Sample| {
                output
                    .answer(&model.evaluate(&sample.values), Reveal::Label)
                    .classes
            };
            let right = own
                .clone()
                .filter(|sample| found(sample).contains(&label) == is_present)
                .count();
            Tally {
                label,
                is_present,
                samples: own.count(),
                right,
            }
        };
        let tallies = (0..labels).flat_map(|label| [tally(label, false), tally(label, true)]);
        let expected = tallies.filter(|one| one.samples > 0 && (one.is_present || has_findings));
        assert_eq!(
            proven(&prover, Question::Accuracy, &samples),
            Proven::Accuracy(expected.collect())
        );
    }
}

#[test]
fn two_proofs_share_only_the_statement_and_the_commitment() {
    let mut rng = StdRng::seed_from_u64(0);
    let model = random::model_with_products(&mut rng);
    let samples = samples(&mut rng, model.plan(), 1);
    let prover = Prover::new(&model).unwrap();
    let [one, other] = [(); 2].map(|()| prover.prove(LABEL, &samples).unwrap().to_bytes());
    let statement = one
        .iter()
        .zip(&other)
        .take_while(|(one, other)| one == other)
        .count();
    assert!(statement < one.len() / 4);
    let pieces: HashSet<_> = one[statement..].windows(8).collect();
    assert!(
        !other[statement..]
            .windows(8)
            .any(|piece| pieces.contains(piece))
    );
}

#[test]
fn no_altered_proof_passes_for_the_same_model() {
    let mut rng = StdRng::seed_from_u64(1);
    let model = dense(&mut rng, 3, 2, 0);
    let samples = samples(&mut rng, model.plan(), 1);
    let file = Prover::new(&model)
        .unwrap()
        .prove(LABEL, &samples)
        .unwrap()
        .to_bytes();
    let passes = |file: &[u8]| {
        Proof::from_bytes(file)
            .and_then(|proof| proof.verify(&samples))
            .is_ok()
    };
    assert!(passes(&file));
    // Every byte of the statement, and one of every few items.
    for place in (0..400).chain((400..file.len()).step_by(97)) {
        let mut altered = file.clone();
        altered[place] ^= 1 << rng.random_range(0..8);
        assert!(!passes(&altered), "byte {place}");
        assert!(!passes(&file[..place]));
    }
    assert!(!passes(&[&file[..], &[0]].concat()));
}

#[test]
fn a_proof_is_of_its_own_samples() {
    let mut rng = StdRng::seed_from_u64(2);
    let model = dense(&mut rng, 30, 2, 0);
    let mut samples = samples(&mut rng, model.plan(), 2);
    let prover = Prover::new(&model).unwrap();
    let proof = prover.prove(LABEL, &samples).unwrap();
    assert_eq!(
        proof.verify(&samples[..1]),
        Err(Error::OtherCount {
            proved: 2,
            given: 1
        })
    );
    samples.reverse();
    assert_eq!(proof.verify(&samples), Err(Error::OtherSamples));
    assert_eq!(
        prover.prove(Question::Accuracy, &samples).err(),
        Some(Error::UnfitTruth(0))
    );
    samples[1].values[0] = 4;
    assert_eq!(
        prover.prove(LABEL, &samples).err(),
        Some(Error::UnfitSample(1))
    );
    assert_eq!(prover.prove(LABEL, &[]).err(), Some(Error::SampleCount));
}

#[test]
fn the_fingerprint_binds_weights_and_labels_and_hides_equal_weights() {
    let model = dense(&mut StdRng::seed_from_u64(3), 30, 2, 0);
    let changed = |change: fn(&mut Plan, &mut Weights)| {
        let mut plan = model.plan().clone();
        let mut weights = model.weights().clone();
        change(&mut plan, &mut weights);
        Prover::new(Model::new(plan, weights).unwrap())
            .unwrap()
            .commitment()
            .fingerprint()
    };
    let own = changed(|_, _| {});
    assert_eq!(own, changed(|_, _| {}));
    assert_eq!(own.to_string().to_uppercase().parse(), Ok(own));
    assert_ne!(own, changed(|plan, _| plan.output.task.labels[0].push('!')));
    assert_ne!(own, changed(|_, weights| weights.seed[0] ^= 1));
    assert_ne!(
        own,
        changed(|_, weights| {
            if let Parameters::Sum(coefficients) = &mut weights.stages[0] {
                coefficients.kernels[0].reverse();
            }
        })
    );
}

/// Owners publish fingerprints, and auditors keep proofs.
#[test]
fn a_version_1_model_keeps_its_fingerprint_and_its_proofs() {
    let model = Model::from_bytes(include_bytes!("../../model/tests/version-1.onn")).unwrap();
    let cache = tempfile::tempdir().unwrap();
    let commit = || Prover::with_cache(&model, Some(cache.path())).unwrap();
    let prover = commit();
    let commitment = prover.commitment();
    assert_eq!(
        commitment.fingerprint().to_string(),
        "98560a4100b60584781cefb51eb5eb07c3673c7c8a49c44953927aac246b44c2"
    );

    // The cache gives the same, whole or damaged.
    assert_eq!(
        commit().commitment().fingerprint(),
        commitment.fingerprint()
    );
    let cached = fs::read_dir(cache.path().join("commitments-v1"))
        .unwrap()
        .next()
        .unwrap()
        .unwrap()
        .path();
    let mut bytes = fs::read(&cached).unwrap();
    *bytes.iter_mut().nth_back(40).unwrap() ^= 1;
    fs::write(&cached, bytes).unwrap();
    assert_eq!(
        commit().commitment().fingerprint(),
        commitment.fingerprint()
    );

    let samples = [Sample::new(&vec![1u8; model.plan().sample_size()])];
    let stored = Proof::from_bytes(include_bytes!("version-1.proof")).unwrap();
    assert_eq!(stored.commitment().fingerprint(), commitment.fingerprint());
    assert_eq!(
        stored.verify(&samples),
        Ok(proven(&prover, stored.question(), &samples))
    );
}

#[test]
fn noise_is_proved_with_the_clients_coin() {
    let mut rng = StdRng::seed_from_u64(4);
    let model = dense(&mut rng, 30, 5, 0);
    let samples = samples(&mut rng, model.plan(), 203);
    let prover = Prover::new(&model).unwrap();
    for deviation in [3.0, 1e6] {
        let noise = Noise::new(&model, deviation).unwrap();
        let pledged = prover.pledge(Reveal::Scores, noise, &samples).unwrap();
        let pledge = pledged.message().to_vec();
        let file = pledged.prove([1; 32]).unwrap().to_bytes();
        let proof = Proof::from_bytes(&file).unwrap();
        assert!(proof.noise() == Some(noise) && proof.follows(&pledge, &[1; 32]));
        assert_eq!(proof.verify(&samples), Err(Error::Noisy(deviation)));
        let Ok(Proven::Answers(answers)) = proof.verify_noisy(&samples, Some(deviation)) else {
            panic!("it does not hold")
        };
        let errors = answers.iter().zip(&samples).flat_map(|(answer, sample)| {
            let exact = model.evaluate(&sample.values).into_iter().map(f64::from);
            answer
                .scores
                .iter()
                .flatten()
                .zip(exact)
                .map(|(noisy, exact)| noisy - exact)
        });
        // The prover's words are fresh, so this allows nine standard errors.
        let measured = (errors.map(|error| error * error).sum::<f64>() / 1015.0).sqrt();
        assert!((0.8..1.2).contains(&(measured / deviation)), "{measured}");

        let mut other_coin = file;
        *other_coin.last_mut().unwrap() = 2;
        assert_eq!(
            Proof::from_bytes(&other_coin)
                .unwrap()
                .verify_noisy(&samples, Some(deviation)),
            Err(Error::False)
        );
    }
}
