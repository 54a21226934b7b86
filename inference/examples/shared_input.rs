//! A public spam filter, run on a message that neither party can read.
//!
//! Two mail servers hold a message's word counts in additive shares. One plays the server, and the
//! other the client, which learns the verdict and nothing else.
//!
//! Run it with `cargo run --release -p onn-inference --example shared_input`.

use std::error::Error;
use std::sync::Arc;

use onn_inference::{ClientSession, Options, Protocol, ServerSession, Service, pair};
use onn_model::{
    Coefficients, Head, Input, Model, Output, Parameters, Plan, Shape, Sum, Task, Tensor, Term,
    Weights, Window,
};

/// The weight of each word. They are made up for this example.
const WORDS: [(&str, i32); 6] = [
    ("prize", 9),
    ("free", 6),
    ("urgent", 4),
    ("meeting", -5),
    ("results", -4),
    ("thanks", -3),
];

fn filter() -> Result<Model, Box<dyn Error>> {
    let input = Input::Integers(Tensor {
        shape: Shape::new(1, 1, WORDS.len()),
        largest: 255,
    });
    let term = Term {
        input: 0,
        channels: 0..1,
        pool: None,
        window: Window::dense(1, WORDS.len()),
        groups: 1,
        outputs: 0..1,
        is_look_up: false,
    };
    let mut sum = Sum::new(Shape::new(1, 1, 1), vec![term]);
    let coefficients = Coefficients {
        kernels: vec![WORDS.map(|(_, weight)| weight).to_vec()],
        bias: vec![-8],
        zeros: Vec::new(),
    };
    coefficients.fit(&mut sum, &input.tensors(), None);
    let output = Output {
        sum,
        fraction_bits: 2,
        task: Task::new(Head::YesNo(0.0), vec!["not spam".into(), "spam".into()]),
    };
    let weights = Weights {
        stages: vec![Parameters::Sum(coefficients)],
        seed: rand::random(),
    };
    Ok(Model::new(
        Plan {
            inputs: vec![input],
            ops: Vec::new(),
            output,
            approximate: false,
        },
        weights,
    )?)
}

/// The verdict on `message`, which is split into shares first.
fn verdict(service: &Arc<Service>, message: &str) -> Result<String, Box<dyn Error>> {
    let counts = WORDS.map(|(word, _)| message.matches(word).count().min(255) as u32);
    let first: [u32; WORDS.len()] = rand::random();
    let second: Vec<u32> = counts
        .iter()
        .zip(first)
        .map(|(count, share)| count.wrapping_sub(share))
        .collect();

    let (left, right) = pair();
    let served = service.clone();
    let server = std::thread::spawn(move || {
        let mut session = ServerSession::accept(served, left)?;
        session
            .next_request()?
            .map_or(Ok(()), |request| session.serve_shared(request, &second))
    });
    let mut client = ClientSession::open(right)?;
    client.load_hint(service.hint().ok_or("layered has a hint")?)?;
    let answer = client
        .query_shared(&[&first])?
        .open(client.offer().plan())
        .remove(0)?;
    server.join().map_err(|_| "the server panicked")??;
    Ok(client.offer().plan().output.task.labels[answer.classes[0]].clone())
}

fn service() -> Result<Arc<Service>, Box<dyn Error>> {
    Ok(Service::new(
        filter()?,
        Options {
            protocol: Some(Protocol::Layered),
            ..Options::default()
        },
    )?
    .into())
}

const MESSAGES: [&str; 2] = [
    "urgent: claim your free prize",
    "thanks, the results are free to share at the meeting",
];

fn main() -> Result<(), Box<dyn Error>> {
    let service = service()?;
    for message in MESSAGES {
        println!("{message:?} is {}", verdict(&service, message)?);
    }
    Ok(())
}

#[test]
fn tells_spam_from_mail() {
    assert_eq!(
        MESSAGES.map(|message| verdict(&service().unwrap(), message).unwrap()),
        ["spam", "not spam"]
    );
}
