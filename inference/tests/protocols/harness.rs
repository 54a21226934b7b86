//! A server on a thread, and a client whose messages are recorded and can be altered.

use std::sync::Arc;

use bytes::Bytes;
use onn_inference::{
    Channel, ClientSession, Closed, Options, Protocol, ServerSession, Service, pair,
};
use onn_model::{Answer, Model, Reveal};
use onn_ot::MemoryChannel;

pub const PROTOCOLS: [Protocol; 2] = [Protocol::Circuit, Protocol::Layered];

/// Alters each message on its way.
type Alteration = Box<dyn FnMut(&mut Vec<u8>)>;

pub struct Tap {
    channel: MemoryChannel,
    pub sent: Vec<usize>,
    pub received: Vec<Bytes>,
    pub alter: Alteration,
    pub alter_sent: Alteration,
}

impl Channel for Tap {
    fn send(&mut self, mut message: Vec<u8>) -> Result<(), Closed> {
        (self.alter_sent)(&mut message);
        self.sent.push(message.len());
        self.channel.send(message)
    }

    fn receive(&mut self) -> Result<Bytes, Closed> {
        let mut message = self.channel.receive()?.to_vec();
        (self.alter)(&mut message);
        self.received.push(message.clone().into());
        Ok(message.into())
    }
}

pub fn service(
    model: &Model,
    protocol: Protocol,
    reveal: Reveal,
    public_weights: bool,
) -> Arc<Service> {
    Service::new(
        model.clone(),
        Options {
            protocol: Some(protocol),
            reveal,
            public_weights,
            noise: None,
        },
    )
    .unwrap()
    .into()
}

/// A client of `service`, with its record cleared of the set-up.
pub fn connect(service: &Arc<Service>) -> ClientSession<Tap> {
    let (channel, other) = pair();
    let served = service.clone();
    std::thread::spawn(move || ServerSession::accept(served, other)?.serve_all());
    let mut client = ClientSession::open(Tap {
        channel,
        sent: Vec::new(),
        received: Vec::new(),
        alter: Box::new(|_| {}),
        alter_sent: Box::new(|_| {}),
    })
    .unwrap();
    if let Some(hint) = service.hint() {
        client.load_hint(hint).unwrap();
    }
    client.channel_mut().sent.clear();
    client.channel_mut().received.clear();
    client
}

pub fn classify<T: Copy + Into<u32>>(
    client: &mut ClientSession<Tap>,
    images: &[Vec<T>],
) -> Vec<Answer> {
    let images: Vec<&[T]> = images.iter().map(Vec::as_slice).collect();
    client
        .classify(&images)
        .unwrap()
        .into_iter()
        .map(Result::unwrap)
        .collect()
}

pub fn reference<T: Copy + Into<u32>>(
    model: &Model,
    images: &[Vec<T>],
    reveal: Reveal,
) -> Vec<Answer> {
    images
        .iter()
        .map(|image| model.plan().output.answer(&model.evaluate(image), reveal))
        .collect()
}

pub fn traffic(client: &ClientSession<Tap>) -> usize {
    client.channel().sent.iter().sum::<usize>()
        + client
            .channel()
            .received
            .iter()
            .map(Bytes::len)
            .sum::<usize>()
}
