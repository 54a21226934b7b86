//! What the fuzz targets share.

use std::sync::Arc;

use onn_inference::{Channel, ClientSession, Error, Options, Protocol, ServerSession, Service};
use onn_model::{Answer, Model, Reveal, random};
use rand::{SeedableRng, rngs::StdRng};

/// Both protocols.
pub const PROTOCOLS: [Protocol; 2] = [Protocol::Circuit, Protocol::Layered];

/// A small model, the same for the same `seed`.
pub fn model(seed: u64) -> Model {
    random::model(&mut StdRng::seed_from_u64(seed))
}

/// `model`, ready to reveal its scores.
pub fn service(model: Model, protocol: Protocol) -> Result<Arc<Service>, Error> {
    let options = Options {
        protocol: Some(protocol),
        reveal: Reveal::Scores,
        public_weights: false,
        noise: None,
    };
    Service::new(model, options).map(Arc::new)
}

/// Puts valid inputs in the corpus, since random bytes would never reach past the first check.
pub fn seed_corpus(input: impl Fn(u64) -> Vec<u8>) {
    for seed in 0..24 {
        std::fs::write(format!("corpus/seed-{seed}"), input(seed))
            .expect("run this through fuzz/run");
    }
}

/// One query between the two ends of a channel.
pub fn query(
    service: &Arc<Service>,
    client: impl Channel,
    server: impl Channel + Send,
    image: &[u8],
) -> Result<Option<Answer>, Error> {
    std::thread::scope(|scope| {
        scope.spawn(|| ServerSession::accept(service.clone(), server)?.serve_all());
        let mut session = ClientSession::open(client)?;
        if let Some(hint) = service.hint() {
            session.load_hint(hint)?;
        }
        Ok(session.classify(&[image])?.remove(0).ok())
    })
}
