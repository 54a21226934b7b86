use std::cell::Cell;
use std::collections::HashSet;
use std::sync::Barrier;
use std::time::Instant;

use garble_core::chain::Keys;
use garble_core::{Block, Hash};
use onn_model::{Factor, Product, Shape, Term, View, random};
use onn_ot::{MemoryChannel, Receiver, Sender};
use rand::{RngExt, SeedableRng, rngs::StdRng};

use super::scaling::Scaling;
use super::trees::Ots;
use super::*;
use crate::layered::linear::{Client, Server, Stages};
use crate::layered::supply::{End, Stock, Supply};

fn form([groups, rows, columns, depth]: [usize; 4], bits: u32) -> Form {
    let sizes = Sizes {
        groups,
        rows,
        columns,
        depth,
    };
    Form {
        sizes,
        bits,
        is_square: false,
    }
}

fn square(groups: usize, depth: usize, bits: u32) -> Form {
    Form {
        is_square: true,
        ..form([groups, 1, 1, depth], bits)
    }
}

/// One party's shares of both factors of some samples. Half are at the ends of a range of some width.
fn shares(rng: &mut StdRng, form: Form, samples: usize) -> [Vec<u32>; 2] {
    let mut share = || match rng.random_range(0..4) {
        0 => 1 << rng.random_range(0..form.bits),
        1 => u32::MAX >> rng.random_range(0..32),
        _ => rng.random(),
    };
    let [left, right] = form
        .sizes
        .factors()
        .map(|size| Vec::from_iter((0..samples * size).map(|_| share())));
    [left.clone(), if form.is_square { left } else { right }]
}

/// One party's shares of the results, and the bytes and seconds that they took once both were `ready`.
fn take_part(
    side: Side,
    mut channel: MemoryChannel,
    method: &Method,
    party: RingParty,
    factors: &[Vec<u32>; 2],
    ready: &Barrier,
) -> (Vec<u32>, usize, f64) {
    let extension = Extension::Silent;
    let mut forward: Box<dyn End> = match side {
        Side::Client => Box::new(
            Receiver::greet(&mut channel)
                .unwrap()
                .finish(extension, &mut channel)
                .unwrap(),
        ),
        Side::Server => Box::new(
            Sender::greet(&mut channel)
                .unwrap()
                .finish(extension, &mut channel)
                .unwrap(),
        ),
    };
    let mut reverse = forward.reverse(extension, &mut channel).unwrap();
    let samples = factors[0].len() / method.sizes.factors()[0];
    let demand = method.transfers().0.map(|transfers| samples * transfers);
    let [mut forward_stock, mut reverse_stock]: [Stock; 2] = Default::default();
    let supplies = Both([
        Supply::new(
            forward.as_mut(),
            &mut forward_stock,
            [side, Side::Client],
            demand[0],
        ),
        Supply::new(
            reverse.as_mut(),
            &mut reverse_stock,
            [side, Side::Server],
            demand[1],
        ),
    ]);
    let sent = Cell::new(0);
    let mut channel = Counting(channel, &sent);
    let mut conveyor = Conveyor::start(side, &mut channel, supplies).unwrap();
    conveyor.stock_up().unwrap();
    sent.set(0);
    ready.wait();
    let start = Instant::now();
    let factors = factors.each_ref().map(Vec::as_slice);
    (
        method.multiply(&mut conveyor, party, factors).unwrap(),
        sent.get(),
        start.elapsed().as_secs_f64(),
    )
}

struct Counting<'a>(MemoryChannel, &'a Cell<usize>);

impl onn_ot::Channel for Counting<'_> {
    fn send(&mut self, message: Vec<u8>) -> Result<(), onn_ot::Closed> {
        self.1.set(self.1.get() + message.len());
        self.0.send(message)
    }

    fn receive(&mut self) -> Result<bytes::Bytes, onn_ot::Closed> {
        self.0.receive()
    }
}

/// Multiplies random shares, checks the results, and gives the bytes that each party sent and the seconds.
fn run(rng: &mut StdRng, form: Form, method: &Method, samples: usize) -> (Both<usize>, f64) {
    let mut stages = Stages::default();
    for (term, times) in method.ring_terms() {
        stages.admit(term, times).unwrap();
    }
    let (server, setup, hint) = Server::new(&random::model(rng), &stages);
    let client = Client::new(&stages, &setup, hint).unwrap();
    let [own, other] = [(); 2].map(|()| shares(rng, form, samples));
    let (near, far) = onn_ot::pair();
    let ready = Barrier::new(2);
    let (first, second) = std::thread::scope(|scope| {
        let serving = scope.spawn(|| {
            take_part(
                Side::Server,
                far,
                method,
                RingParty::Server(&server),
                &other,
                &ready,
            )
        });
        let first = take_part(
            Side::Client,
            near,
            method,
            RingParty::Client(&client),
            &own,
            &ready,
        );
        (first, serving.join().unwrap())
    });

    let [left, right] = [0, 1].map(|factor| {
        let pairs = own[factor].iter().zip(&other[factor]);
        Vec::from_iter(pairs.map(|(own, other)| std::num::Wrapping(own.wrapping_add(*other))))
    });
    let sizes = Sizes {
        groups: samples * form.sizes.groups,
        ..form.sizes
    };
    let mask = u32::MAX >> (32 - form.bits);
    let expected = sizes
        .multiply(&left, &right)
        .into_iter()
        .map(|sum| sum.0 & mask);
    let results = first
        .0
        .iter()
        .zip(&second.0)
        .map(|(own, other)| own.wrapping_add(*other) >> 1 & mask);
    assert!(results.eq(expected), "{form:?}");
    (Both([first.1, second.1]), first.2.max(second.2))
}

fn assert_exact_and_costed(rng: &mut StdRng, form: Form, method: &Method) {
    assert_eq!(run(rng, form, method, 1).0, method.load.sent, "{form:?}");
}

fn random_form(rng: &mut StdRng) -> Form {
    let sides = [(); 4].map(|()| [1, 1, 2, 3, 5, 17, 40][rng.random_range(0..7)]);
    let bits = [2, 31, rng.random_range(2..=31)][rng.random_range(0..3)];
    if rng.random_ratio(1, 4) {
        square(sides[0], sides[3], bits)
    } else {
        form([sides[0].min(3), sides[1], sides[2], sides[3].min(5)], bits)
    }
}

#[test]
fn the_ring_is_exact_and_sends_what_it_counts() {
    let mut rng = StdRng::seed_from_u64(1);
    let large = [
        form([5, 33, 70, 64], 24),
        form([1, 2, 5000, 3], 20),
        square(101, 768, 31),
    ];
    for form in Vec::from_iter((0..40).map(|_| random_form(&mut rng)).chain(large)) {
        assert_exact_and_costed(&mut rng, form, &Method::by_ring(form).unwrap());
    }
}

#[test]
fn transfers_are_exact_and_send_what_they_count_for_every_width_of_digit() {
    let mut rng = StdRng::seed_from_u64(2);
    let long = [
        form([2, 1, 1100, 1], 31),
        form([2, 2 * Scaling::LONGEST + 2, 1, 1], 9),
    ];
    let forms = Vec::from_iter((0..48).map(|_| random_form(&mut rng)).chain(long));
    for (form, digit_bits) in forms.into_iter().zip((1..=8).rev().cycle()) {
        let way = ByTransfers::new(form, |length| Scaling {
            bits: form.cross_bits(),
            digit_bits,
            length,
        });
        assert_exact_and_costed(&mut rng, form, &Method::by_transfers(way));
    }
}

#[test]
fn batches_of_more_waves_than_are_in_flight_are_exact() {
    let mut rng = StdRng::seed_from_u64(3);
    for (form, may_round) in [
        (form([30_000, 1, 1, 1], 20), false),
        (square(60, 768, 28), true),
    ] {
        let method = Method::cheapest(form, may_round);
        let samples = method.pace().tiles_in_flight() / method.load.tiles + 2;
        run(&mut rng, form, &method, samples);
    }
}

#[test]
fn no_two_values_of_an_offer_share_a_pad() {
    let mut rng = StdRng::seed_from_u64(5);
    for (lanes, length) in [(600, 2), (20, 30), (20, 64), (2, 3000)] {
        let scaling = Scaling {
            bits: 31,
            digit_bits: 3,
            length,
        };
        let keys = Keys {
            hash: Hash::new(Block::random(&mut rng)),
            spent: 0,
            delta: Some(Block::random(&mut rng).with_colour(1)),
            // With one key for all, only the tweaks keep the pads apart.
            draw: |keys: &mut [Block]| keys.fill(Block::ZERO),
        };
        let zeros = vec![0; lanes * length];
        let mut offer = Vec::new();
        scaling.offer(
            Ots::draw(keys, lanes, 31),
            &[],
            &zeros,
            &mut zeros.clone(),
            &mut offer,
        );
        let runs = offer.windows(7);
        assert_eq!(runs.len(), runs.collect::<HashSet<_>>().len());
    }
}

/// A sum of so many products of these sides. Their methods do not depend on the views.
fn sum_of(products: usize, sides: [usize; 4]) -> Sum {
    let product = Product {
        factors: [0, 1].map(|input| Factor {
            input,
            view: View::identity(1),
        }),
        sizes: form(sides, 24).sizes,
        result: View::identity(1),
    };
    Sum {
        bits: 24,
        products: vec![product; products],
        ..Sum::new(Shape::new(1, 1, 1), Vec::new())
    }
}

#[test]
fn at_most_one_part_of_a_sum_is_rounded() {
    let rounded = |sum: &Sum| {
        let methods = choose(&[Some(sum)]).unwrap().concat();
        methods
            .iter()
            .filter(|method| matches!(method.way, Way::Ring(_)))
            .count()
    };
    let mut sum = sum_of(3, [2, 40, 40, 40]);
    assert_eq!(rounded(&sum), 1);
    sum.terms.push(Term::dense(0, 0..1, 1));
    assert_eq!(rounded(&sum), 0);
}

#[test]
fn products_of_too_many_bytes_or_transfers_are_refused() {
    for sum in [
        sum_of(2, [1, 2048, 2048, 2048]),
        sum_of(1, [1 << 27, 1, 1, 1]),
        sum_of(8, [1, 1 << 28, 1, 1]),
    ] {
        assert!(matches!(
            choose(&[Some(&sum)]),
            Err(Error::ProductsTooLarge)
        ));
    }
}

/// The shapes of a vision transformer and of squeeze-and-excitation, and whether each takes the ring.
fn usual_forms() -> [(Form, bool); 10] {
    [
        (form([12, 197, 197, 64], 24), true),
        (form([12, 64, 197, 197], 24), true),
        (square(197, 768, 31), true),
        (square(197, 192, 28), true),
        (form([197, 768, 1, 1], 24), false),
        (form([2364, 64, 1, 1], 24), false),
        (form([96, 12544, 1, 1], 18), false),
        (form([1152, 1, 49, 1], 18), false),
        (form([240, 1, 784, 1], 18), false),
        (form([600_000, 1, 1, 1], 22), false),
    ]
}

#[test]
fn deep_products_take_the_ring_and_broadcasts_take_transfers() {
    for (form, takes_ring) in usual_forms() {
        let method = Method::cheapest(form, true);
        assert_eq!(matches!(method.way, Way::Ring(_)), takes_ring, "{form:?}");
    }
}

#[test]
#[ignore = "prints the table of docs/layered-products.md"]
fn usual_shapes_are_measured() {
    let mut rng = StdRng::seed_from_u64(4);
    for (form, _) in usual_forms() {
        let method = Method::cheapest(form, true);
        let seconds = (0..5)
            .map(|_| run(&mut rng, form, &method, 1).1)
            .fold(f64::MAX, f64::min);
        let bytes = method.silent_bytes();
        let trips = method.round_trips();
        let memory = method.memory();
        println!("{form:?}: {bytes} B, {trips} round trips, {memory} B of memory, {seconds:.3} s");
    }
}
