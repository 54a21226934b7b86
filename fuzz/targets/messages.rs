//! Protocol messages. Each input alters one message of a real session, in either direction. Neither
//! party may panic or hang.
#![no_main]

use std::sync::{Arc, LazyLock};

use bytes::Bytes;
use onn_fuzz::{PROTOCOLS, model, query, seed_corpus, service};
use onn_inference::{Channel, Closed, Service};
use onn_ot::MemoryChannel;

static SERVICES: LazyLock<[Arc<Service>; 2]> = LazyLock::new(|| {
    let deep = (0..)
        .map(model)
        .find(|model| model.plan().ops.len() == 4)
        .unwrap();
    PROTOCOLS.map(|protocol| service(deep.clone(), protocol).unwrap())
});

libfuzzer_sys::fuzz_target!(init: seed_corpus(|seed| vec![seed as u8, seed as u8 / 4, 0, 0, 0, 1]), |input: &[u8]| {
    let &[choice, index, kind, low, high, ref patch @ ..] = input else { return };
    let service = &SERVICES[usize::from(choice & 1)];
    let to_server = choice & 2 != 0;
    // The offer has its own target, and a valid but different one would leave both parties waiting.
    let skip = usize::from(index % 32) + usize::from(!to_server);
    let change = Change { skip, kind, offset: u16::from_le_bytes([low, high]).into(), patch };
    let (client, server) = onn_inference::pair();
    let client = Altered { channel: client, change: Some(change).filter(|_| !to_server) };
    let server = Altered { channel: server, change: Some(change).filter(|_| to_server) };
    _ = query(service, client, server, &vec![7; service.offer().plan().sample_size()]);
});

#[derive(Clone, Copy)]
struct Change<'a> {
    /// Messages to let through first.
    skip: usize,
    kind: u8,
    offset: usize,
    patch: &'a [u8],
}

struct Altered<'a> {
    channel: MemoryChannel,
    change: Option<Change<'a>>,
}

impl Channel for Altered<'_> {
    fn send(&mut self, message: Vec<u8>) -> Result<(), Closed> {
        self.channel.send(message)
    }

    fn receive(&mut self) -> Result<Bytes, Closed> {
        let mut message = self.channel.receive()?.to_vec();
        match self.change.take() {
            Some(Change {
                skip: 0,
                kind,
                offset,
                patch,
            }) => {
                let offset = offset % (message.len() + 1);
                match kind % 3 {
                    0 => message[offset..]
                        .iter_mut()
                        .zip(patch)
                        .for_each(|(byte, patch)| *byte ^= patch),
                    1 => drop(message.splice(offset.., patch.iter().copied())),
                    _ => message.extend_from_slice(patch),
                }
            }
            later => {
                self.change = later.map(|change| Change {
                    skip: change.skip - 1,
                    ..change
                })
            }
        }
        Ok(message.into())
    }
}
