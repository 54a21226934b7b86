//! The offer, which holds the plan: the first thing that a client reads from a server.
#![no_main]

use onn_fuzz::{PROTOCOLS, model, seed_corpus, service};
use onn_inference::{Channel, Offer, ServerSession};

libfuzzer_sys::fuzz_target!(init: seed_corpus(honest_offer), |bytes: &[u8]| {
    if let Ok(offer) = Offer::from_bytes(bytes) {
        assert!((1..=offer.batch_limit()).contains(&offer.default_batch()));
    }
});

fn honest_offer(seed: u64) -> Vec<u8> {
    let service = service(model(seed), PROTOCOLS[seed as usize % 2]).unwrap();
    let (mut client, server) = onn_inference::pair();
    std::thread::spawn(move || ServerSession::accept(service, server).map(drop));
    client.receive().unwrap().to_vec()
}
