//! The `.onn` file. A model that loads must run, and both protocols must agree with the reference.
#![no_main]

use onn_fuzz::{PROTOCOLS, model, query, seed_corpus, service};
use onn_model::{Model, Reveal};

libfuzzer_sys::fuzz_target!(
    init: seed_corpus(|seed| model(seed).to_bytes().split_last_chunk::<32>().unwrap().0.to_vec()),
    |body: &[u8]| check(body)
);

fn check(body: &[u8]) {
    let digest = blake3::hash(body);
    let Ok(model) = Model::from_bytes(&[body, digest.as_bytes()].concat()) else {
        return;
    };
    let plan = model.plan();
    if plan
        .tensors()
        .iter()
        .any(|tensor| tensor.shape.size() > 4096)
        || plan.sums().any(|(_, sum)| sum.multiplications() > 100_000)
    {
        return;
    }
    let image: Vec<u8> = digest
        .as_bytes()
        .iter()
        .copied()
        .cycle()
        .take(plan.sample_size())
        .collect();
    let expected = plan.output.answer(&model.evaluate(&image), Reveal::Scores);
    // A session takes a thousand times longer than loading, so only some inputs get one.
    let protocol = PROTOCOLS
        .get(usize::from(digest.as_bytes()[0] % 64))
        .filter(|_| !plan.approximate);
    if let Some(Ok(service)) = protocol.map(|&protocol| service(model.clone(), protocol)) {
        let (client, server) = onn_inference::pair();
        assert_eq!(
            query(&service, client, server, &image).unwrap(),
            Some(expected)
        );
    }
}
