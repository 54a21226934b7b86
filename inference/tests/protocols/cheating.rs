//! What a party sees, and what happens when the other does not follow the protocol.

use std::collections::HashSet;
use std::sync::Arc;

use bytes::Bytes;
use onn_inference::{
    Channel, ClientSession, Error, Offer, Options, Protocol, ServerSession, Service, cost, pair,
};
use onn_model::{
    Coefficients, Head, Image, Input, Model, Op, Parameters, Plan, Pool, Reveal, Shape, Sum, Term,
    Weights, Window, random,
};
use rand::{RngExt, SeedableRng, rngs::StdRng};

use crate::harness::{PROTOCOLS, Tap, classify, connect, service};

/// A model with at least two clamps.
fn model() -> Model {
    let deep = |model: &Model| {
        model
            .plan()
            .ops
            .iter()
            .filter(|op| matches!(op, Op::Clamp(_)))
            .count()
            >= 2
    };
    (0..)
        .map(|seed| random::model(&mut StdRng::seed_from_u64(seed)))
        .find(deep)
        .unwrap()
}

fn image_of(shape: Shape) -> Input {
    Input::Image(Image::new(shape))
}

fn image(model: &Model, pixel: u8) -> Vec<u8> {
    vec![pixel; model.plan().sample_size()]
}

#[test]
fn two_runs_on_one_image_share_no_label() {
    let model = model();
    for protocol in PROTOCOLS {
        let mut client = connect(&service(&model, protocol, Reveal::Label, false));
        classify(&mut client, &[image(&model, 7), image(&model, 7)]);
        classify(&mut client, &[image(&model, 7)]);
        let blocks: Vec<&[u8]> = client
            .channel()
            .received
            .iter()
            .flat_map(|message| message.chunks_exact(16))
            .collect();
        assert!(blocks.len() > 500);
        assert_eq!(blocks.iter().collect::<HashSet<_>>().len(), blocks.len());
    }
}

/// What a client sends for an image of one `pixel`, and how it ends, if message `target` is garbage.
fn with_garbage(
    service: &Arc<Service>,
    target: usize,
    pixel: u8,
) -> (Vec<usize>, Result<(), Error>) {
    let mut client = connect(service);
    let mut index = 0..;
    let mut rng = StdRng::seed_from_u64(pixel.into());
    client.channel_mut().alter = Box::new(move |message| {
        if index.next() == Some(target) {
            rng.fill(message.as_mut_slice());
        }
    });
    let image = vec![pixel; service.offer().plan().sample_size()];
    let outcome = client.classify(&[&image]).map(drop);
    (client.channel().sent.clone(), outcome)
}

/// Garbage fails a check if it is part of a transfer that the server receives. Anywhere else it goes
/// unnoticed, and changes nothing that the server can see.
#[test]
fn what_the_client_does_with_garbage_does_not_depend_on_its_image() {
    let model = model();
    for (protocol, checked) in [(Protocol::Circuit, 0), (Protocol::Layered, 2)] {
        let service = service(&model, protocol, Reveal::Label, false);
        let mut honest = connect(&service);
        classify(&mut honest, &[image(&model, 0)]);
        for target in 0..honest.channel().received.len() {
            let [dark, light] = [0, 255].map(|pixel| with_garbage(&service, target, pixel));
            assert_eq!(dark.0, light.0);
            for (sent, outcome) in [dark, light] {
                if target < checked {
                    assert!(matches!(
                        outcome,
                        Err(Error::Transfer(onn_ot::Error::CheckFailed))
                    ));
                } else {
                    assert!(outcome.is_ok() && sent == honest.channel().sent);
                }
            }
        }
    }
}

/// A client's rows are garbage to a server in any case, so it must not tell them from true ones.
#[test]
fn the_server_sends_the_same_sizes_to_a_client_that_sends_garbage() {
    let model = model();
    let service = service(&model, Protocol::Layered, Reveal::Label, false);
    let sizes = |client: &ClientSession<Tap>| {
        Vec::from_iter(client.channel().received.iter().map(Bytes::len))
    };
    let mut honest = connect(&service);
    classify(&mut honest, &[image(&model, 0)]);
    let mut caught = 0;
    for target in 0..honest.channel().sent.len() - 1 {
        let mut client = connect(&service);
        let mut index = 0..;
        let mut rng = StdRng::seed_from_u64(1);
        // The first message is the request.
        client.channel_mut().alter_sent = Box::new(move |message| {
            if index.next() == Some(target + 1) {
                rng.fill(message.as_mut_slice());
            }
        });
        match client.classify(&[&image(&model, 0)]) {
            Ok(_) => assert_eq!(sizes(&client), sizes(&honest)),
            Err(_) => {
                assert_eq!(
                    target, caught,
                    "only the transfers are checked, and they come first"
                );
                caught += 1;
            }
        }
    }
    assert!((2..=3).contains(&caught));
}

#[test]
fn any_message_of_the_wrong_length_ends_the_session() {
    let model = model();
    for protocol in PROTOCOLS {
        let service = service(&model, protocol, Reveal::Label, false);
        let mut honest = connect(&service);
        classify(&mut honest, &[image(&model, 0)]);
        for (target, longer) in (0..honest.channel().received.len())
            .flat_map(|target| [(target, false), (target, true)])
        {
            let mut client = connect(&service);
            let mut index = 0..;
            client.channel_mut().alter = Box::new(move |message| {
                if index.next() == Some(target) {
                    message.resize(
                        if longer {
                            message.len() + 1
                        } else {
                            message.len() - 1
                        },
                        0,
                    );
                }
            });
            assert!(matches!(
                client.classify(&[&image(&model, 0)]),
                Err(Error::Malformed(_) | Error::Transfer(onn_ot::Error::Malformed(_)))
            ));
            assert!(matches!(
                client.classify(&[&image(&model, 0)]),
                Err(Error::Aborted)
            ));
        }
    }
}

#[test]
fn a_hostile_offer_is_refused() {
    let model = model();
    let (mut ours, theirs) = pair();
    let served = service(&model, Protocol::Layered, Reveal::Label, false);
    std::thread::spawn(move || ServerSession::accept(served, theirs).map(drop));
    let honest = ours.receive().unwrap();
    // An offer is an array, whose first item is the plan.
    let plan = model.plan();
    let (start, rest) = honest.split_at(1);
    let rest = rest
        .strip_prefix(&minicbor::to_vec(plan).unwrap()[..])
        .unwrap();
    let offer = |change: &dyn Fn(&mut Plan)| {
        let mut plan = plan.clone();
        change(&mut plan);
        Offer::from_bytes(&[start, &minicbor::to_vec(&plan).unwrap(), rest].concat())
    };
    assert!(offer(&|_| {}).is_ok());
    // Either of the first two would need a modulus too large for the ring to be secure.
    assert!(matches!(
        offer(&|plan| plan.output.sum.bits = 45),
        Err(Error::Plan(_))
    ));
    assert!(matches!(
        offer(&|plan| plan.output.sum.norm_bits = 43),
        Err(Error::Plan(_))
    ));
    assert!(matches!(
        offer(&|plan| plan.inputs = vec![image_of(Shape::new(1, usize::MAX, 1))]),
        Err(Error::Plan(_))
    ));
    assert!(matches!(
        offer(&|plan| plan.output.sum.terms[0].input = 99),
        Err(Error::Plan(_))
    ));
    assert!(matches!(
        offer(&|plan| plan.output.sum.terms[0].groups = 0),
        Err(Error::Plan(_))
    ));
    assert!(matches!(
        offer(&|plan| plan.output.task.labels[0] = "\x1b[2J".into()),
        Err(Error::Plan(_))
    ));
    let sprawling = |plan: &mut Plan| {
        let rows = &mut plan.output.sum.terms[0].window.rows;
        (rows.size, rows.stride, rows.dilation) = (64, 1, 60_000);
    };
    // Only what its taps read is sent.
    assert!(offer(&sprawling).unwrap().cost().bytes < 10_000_000);
}

#[test]
fn a_wrong_hint_or_batch_is_refused_and_the_session_goes_on() {
    let model = model();
    let service = service(&model, Protocol::Layered, Reveal::Label, false);
    let mut client = connect(&service);
    let mut hint = service.hint().unwrap().to_vec();
    hint[100] ^= 1;
    assert!(matches!(client.load_hint(hint), Err(Error::Hint)));
    assert!(matches!(
        client.classify::<u8>(&[]),
        Err(Error::Batch { .. })
    ));
    assert!(matches!(
        client.classify(&[&[0u8]]),
        Err(Error::ImageSize { .. })
    ));
    let too_large = vec![256u32; model.plan().sample_size()];
    assert!(matches!(
        client.classify(&[&too_large]),
        Err(Error::ValueRange)
    ));
    let replies = client
        .query(&[&too_large, &vec![255; too_large.len()]])
        .unwrap();
    assert_eq!(replies.are_in_range(), [false, true]);
    assert!(matches!(replies.open(model.plan())[..], [Err(_), Ok(_)]));
    assert_eq!(classify(&mut client, &[image(&model, 1)]).len(), 1);
}

#[test]
fn a_revision_cannot_be_worked_out_from_a_guess_of_the_weights() {
    let model = random::model(&mut StdRng::seed_from_u64(3));
    let mut guess = model.weights().clone();
    guess.seed[0] ^= 1;
    let guess = Model::new(model.plan().clone(), guess).unwrap();
    let revision = |model, protocol| service(model, protocol, Reveal::Label, false).revision();
    let [first, second] = PROTOCOLS;
    assert_eq!(revision(&model, first), revision(&model, second));
    assert_ne!(revision(&model, first), revision(&guess, first));
}

/// A plan with one sum, which reads one pixel through a pool with so many outputs on each side.
fn pooled_plan(side: usize, factor: u8, classes: usize) -> Plan {
    let term = Term {
        input: 0,
        channels: 0..1,
        pool: Some(Pool {
            window: Window::dense(1, 1),
            row_factors: vec![factor; side],
            column_factors: vec![1; side],
        }),
        window: Window::dense(1, 1),
        groups: 1,
        outputs: 0..classes,
        is_look_up: false,
    };
    let mut plan = model().plan().clone();
    plan.inputs = vec![image_of(Shape::new(1, 1, 1))];
    plan.ops.clear();
    plan.output.task.head = Head::Classes;
    plan.output.task.labels = vec![String::new(); classes];
    plan.output.sum = Sum {
        shape: Shape::new(classes, 1, 1),
        terms: vec![term],
        bits: 12,
        norm_bits: 2,
        public_terms: Vec::new(),
        products: Vec::new(),
    };
    plan
}

fn offer_of(plan: Plan, protocol: Protocol, public_weights: bool) -> Result<(), Error> {
    let classes = plan.output.task.labels.len();
    let coefficients = Coefficients {
        kernels: vec![vec![1; classes]],
        bias: vec![0; classes],
        zeros: Vec::new(),
    };
    let weights = Weights {
        stages: vec![Parameters::Sum(coefficients)],
        seed: [0; 32],
    };
    let options = Options {
        protocol: Some(protocol),
        reveal: Reveal::Label,
        public_weights,
        noise: None,
    };
    Service::new(Model::new(plan, weights)?, options).map(drop)
}

#[test]
fn a_pool_without_gain_is_refused() {
    offer_of(pooled_plan(1, 1, 2), Protocol::Layered, false).unwrap();
    let refusal = offer_of(pooled_plan(1, 0, 2), Protocol::Layered, false).unwrap_err();
    assert!(refusal.to_string().contains("by zero"), "{refusal}");
}

#[test]
fn a_pool_that_makes_many_values_from_few_counts_towards_memory() {
    offer_of(pooled_plan(8, 1, 2), Protocol::Circuit, true).unwrap();
    assert!(matches!(
        offer_of(pooled_plan(8000, 1, 2), Protocol::Circuit, true),
        Err(Error::Memory { .. })
    ));
}

#[test]
fn the_state_made_from_a_hint_counts_towards_memory() {
    let plan = pooled_plan(1, 1, 30_000);
    let cost = cost(&plan, Protocol::Layered, Reveal::Label, false).unwrap();
    // The client keeps a copy of the hint, which it is given whole.
    assert!(cost.client_memory > 2 * cost.hint_bytes);
}
