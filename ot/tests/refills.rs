//! Refills step by step, claims, and the second direction, with honest and with cheating peers.
//!
//! Both parties run on one thread, over a channel that refuses a party who speaks out of turn.

use std::collections::{HashSet, VecDeque};

use bytes::Bytes;
use garble_core::Block;
use onn_ot::{
    Channel, Claim, Closed, Error, Extension, MAX_MESSAGE, Receiver, Refill, Role, Sender,
};

const SOFT: Extension = Extension::SoftSpoken { k: 4 };
const SILENT: Extension = Extension::Silent;
const FAST: Extension = Extension::SilentFast;

#[test]
fn a_refill_makes_what_it_plans() {
    use Role::{Receiver as R, Sender as S};
    let mut wire = Wire::default();
    let mut soft = Direction::open(SOFT, &mut wire);
    for (wanted, ots) in [(0, 0), (1, 128), (70_000, 70_016)] {
        let refill = soft.refill(wanted, &mut wire).unwrap();
        assert_eq!((refill.ots, refill.speakers), (ots, &[R][..]));
        soft.assert_correlated(ots);
    }
    let mut silent = Direction::open(SILENT, &mut wire);
    for speakers in [&[R, S, R, S][..], &[S, R, S], &[S, R, S]] {
        let refill = silent.refill(1, &mut wire).unwrap();
        assert_eq!(refill.speakers, speakers);
        silent.assert_correlated(refill.ots);
        assert_eq!((silent.sender.ready(), silent.receiver.ready()), (0, 0));
    }
}

#[test]
fn a_long_session_reaches_the_stated_rate() {
    for extension in [SOFT, SILENT, FAST] {
        let mut wire = Wire::default();
        let mut direction = Direction::open(extension, &mut wire);
        let mut rate = 0.0;
        for _ in 0..7 {
            let before = wire.bytes;
            let refill = direction.refill(32_640, &mut wire).unwrap();
            rate = (wire.bytes - before) as f64 / refill.ots as f64;
        }
        assert_eq!(rate, extension.bytes_per_ot());
    }
    assert!(SILENT.bytes_per_ot() < 0.17);
}

#[test]
fn instances_that_share_a_code_correlate_and_have_their_own_secrets() {
    for extension in [SILENT, FAST] {
        let mut wire = Wire::default();
        let mut direction = Direction::open(extension, &mut wire);
        let ots = (0..3)
            .map(|_| direction.refill(usize::MAX, &mut wire).unwrap().ots)
            .sum::<usize>();
        direction.assert_correlated(ots - 100_000);
        // Under one secret, the outputs of a row would have the same choice but for the noise.
        let chosen = draw(direction.receiver.claim(100_000), &[2048]);
        for distance in 1..4 {
            let pairs = chosen.iter().zip(&chosen[distance..]);
            let equal = pairs.filter(|(a, b)| a.colour() == b.colour()).count();
            assert!(equal.abs_diff(50_000) < 1500);
        }
    }
}

#[test]
fn direct_refills_mix_with_silent_ones() {
    let mut wire = Wire::default();
    let mut direction = Direction::open(SILENT, &mut wire);
    for _ in 0..2 {
        let refill = direction.receiver.begin_direct_refill(1000);
        assert_eq!(direction.sender.begin_direct_refill(1000), refill);
        assert_eq!((refill.ots, refill.speakers.len()), (1024, 1));
        direction.receiver.step(&mut Speaking(&mut wire)).unwrap();
        direction.sender.step(&mut Listening(&mut wire)).unwrap();
        let silent = direction.refill(1, &mut wire).unwrap();
        direction.assert_correlated(refill.ots + silent.ots);
    }
}

#[test]
fn a_lie_in_a_tree_of_any_instance_is_caught() {
    // These trees take two messages, and each run of four blocks has one of every instance.
    for (part, block) in [(0, 0), (0, 5), (0, 65_534), (1, 20_863)] {
        let mut wire = Wire::default();
        let mut direction = Direction::open(FAST, &mut wire);
        direction.refill(1, &mut wire).unwrap();
        let flip = move |message: &mut Vec<u8>| message[16 * block] ^= 1;
        wire.edit = Some((wire.messages + part, Box::new(flip)));
        let result = direction.refill(usize::MAX, &mut wire);
        assert!(matches!(result, Err(Error::CheckFailed)));
        assert_eq!(direction.receiver.ready(), 0);
    }
}

#[test]
fn refills_do_not_depend_on_when_claims_are_made() {
    for extension in [SOFT, SILENT] {
        let mut wire = Wire::default();
        let mut direction = Direction::open(extension, &mut wire);
        // The sender claims all that it can before each refill, and the receiver only at the end.
        let mut claims = Vec::new();
        for wanted in [1000, 1, 200_000, 5] {
            direction.refill(wanted, &mut wire).unwrap();
            while direction.sender.ready() >= 100_003 {
                claims.push(direction.sender.claim(100_003));
            }
        }
        for zeros in claims {
            let chosen = direction.receiver.claim(zeros.len());
            assert_correlated(direction.sender.delta(), zeros, chosen);
        }
    }
}

#[test]
fn earlier_ots_can_be_claimed_between_steps_and_later_ones_cannot() {
    let mut wire = Wire::default();
    let mut direction = Direction::open(SILENT, &mut wire);
    let mut ready = direction.refill(1, &mut wire).unwrap().ots;
    for &speaker in direction.begin(1).speakers {
        assert_eq!(direction.sender.ready(), ready);
        assert_eq!(direction.receiver.ready(), ready);
        direction.assert_correlated(777);
        ready -= 777;
        direction.step(speaker, &mut wire).unwrap();
    }
}

#[test]
fn claims_are_disjoint_and_outlive_their_party() {
    for extension in [SOFT, SILENT] {
        let mut wire = Wire::default();
        let mut direction = Direction::open(extension, &mut wire);
        direction.refill(20_000, &mut wire).unwrap();
        let claims = [1, 0, 510, 3, 9000, 486].map(|count| direction.receiver.claim(count));
        drop(direction);
        let worker = std::thread::spawn(|| claims.map(|claim| draw(claim, &[97])).concat());
        assert_eq!(
            HashSet::<Block>::from_iter(worker.join().unwrap()).len(),
            10_000
        );
    }
}

#[test]
#[should_panic(expected = "more OTs than were ready")]
fn an_unchecked_ot_cannot_be_claimed() {
    let mut wire = Wire::default();
    let mut direction = Direction::open(SILENT, &mut wire);
    for &speaker in &direction.begin(1).speakers[..3] {
        direction.step(speaker, &mut wire).unwrap();
    }
    direction.receiver.claim(1);
}

#[test]
fn a_pool_of_one_thread_runs_a_refill() {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(1).build();
    pool.unwrap().install(|| {
        let mut wire = Wire::default();
        Direction::open(SILENT, &mut wire)
            .refill(1, &mut wire)
            .unwrap();
    });
}

#[test]
fn the_second_direction_correlates_under_its_own_keys() {
    let small = Extension::SoftSpoken { k: 1 };
    for (forward, backward) in [
        (SOFT, small),
        (SOFT, SILENT),
        (SILENT, SOFT),
        (SILENT, SILENT),
    ] {
        let mut wire = Wire::default();
        let mut first = Direction::open(forward, &mut wire);
        // It can be opened while a refill of the first is under way.
        let speakers = first.begin(5000).speakers;
        let mut second = first.reverse(backward, &mut wire).unwrap();
        for &speaker in speakers {
            first.step(speaker, &mut wire).unwrap();
        }
        second.refill(5000, &mut wire).unwrap();
        for direction in [&mut first, &mut second] {
            direction.assert_correlated(5000);
            assert_eq!(direction.sender.delta().colour(), 1);
            assert_eq!(direction.sender.hash_key(), direction.receiver.hash_key());
        }
        assert_ne!(first.sender.delta(), second.sender.delta());
        assert_ne!(first.sender.hash_key(), second.sender.hash_key());
    }
}

// The second direction's messages, in order.
const BASE_BATCH: usize = 0;
const NONCE: usize = 1;
const SEED_TREE: usize = 2;
const BATCH: usize = 3;
const TREES: usize = 6;
const CHALLENGE: usize = 7;
const RESPONSE: usize = 8;

#[test]
fn a_lie_in_the_second_direction_is_caught() {
    let lies: [(usize, &[usize]); 17] = [
        (BASE_BATCH, &[0]),
        (BASE_BATCH, &[64]),
        (NONCE, &[0]),
        (NONCE, &[1]),
        (NONCE, &[2]),
        // Both sums of one level, so that the sender meets the lie whatever its bit.
        (SEED_TREE, &[10, 11]),
        (SEED_TREE, &[256]),
        (SEED_TREE, &[289]),
        (BATCH, &[0]),
        (BATCH + 1, &[3840]),
        (BATCH + 2, &[100]),
        (TREES, &[0]),
        (TREES, &[21_599]),
        (CHALLENGE, &[0]),
        (CHALLENGE, &[1]),
        (RESPONSE, &[0]),
        (RESPONSE, &[1]),
    ];
    for (index, blocks) in lies {
        let flip =
            move |message: &mut Vec<u8>| blocks.iter().for_each(|b| message[16 * b + 3] ^= 1);
        assert!(matches!(tampered(SILENT, index, flip), Error::CheckFailed));
        if index <= BATCH && blocks != [289] {
            assert!(matches!(tampered(SOFT, index, flip), Error::CheckFailed));
        }
    }
}

#[test]
fn every_message_of_the_second_direction_is_refused_at_the_wrong_length() {
    let edits: [fn(&mut Vec<u8>); 3] = [Vec::clear, |m| m.push(0), |m| m.truncate(m.len() - 16)];
    for edit in edits {
        for index in BASE_BATCH..=RESPONSE {
            assert!(matches!(tampered(SILENT, index, edit), Error::Malformed(_)));
        }
    }
}

#[test]
fn parties_that_disagree_on_the_second_extension_fail() {
    let mut wire = Wire::default();
    let mut first = Direction::open(SOFT, &mut wire);
    let mut second = Direction {
        sender: first
            .receiver
            .reverse(SILENT, &mut Speaking(&mut wire))
            .unwrap(),
        receiver: first
            .sender
            .reverse(SILENT.direct(), &mut Listening(&mut wire))
            .unwrap(),
    };
    second.sender.begin_refill(1);
    second.receiver.begin_refill(1);
    let result = second.step(Role::Receiver, &mut wire);
    assert!(matches!(result, Err(Error::CheckFailed)));
}

/// Opens and refills a second direction while `edit` changes its message `index`. Returns the
/// error, having made sure that the party that met it can do nothing more.
fn tampered(extension: Extension, index: usize, edit: impl Fn(&mut Vec<u8>) + 'static) -> Error {
    let mut wire = Wire::default();
    let mut first = Direction::open(SOFT, &mut wire);
    first.refill(1, &mut wire).unwrap();
    wire.edit = Some((wire.messages + index, Box::new(edit)));
    let (mut failed, error) = match first.reverse(extension, &mut wire) {
        Err(error) => (first, error),
        Ok(mut second) => {
            let error = second.refill(1000, &mut wire).unwrap_err();
            (second, error)
        }
    };
    let channel = &mut Listening(&mut wire);
    let retries = if failed.sender.reserve(0, channel).is_err() {
        assert_eq!(failed.sender.ready(), 0);
        failed.sender.begin_refill(1);
        [
            failed.sender.step(channel).err(),
            failed.sender.reverse(SOFT, channel).err(),
        ]
    } else {
        assert_eq!(failed.receiver.ready(), 0);
        failed.receiver.begin_refill(1);
        [
            failed.receiver.step(channel).err(),
            failed.receiver.reverse(SOFT, channel).err(),
        ]
    };
    assert!(matches!(
        retries,
        [Some(Error::Aborted), Some(Error::Aborted)]
    ));
    error
}

struct Direction {
    sender: Sender,
    receiver: Receiver,
}

impl Direction {
    fn open(extension: Extension, wire: &mut Wire) -> Self {
        let greeting = Receiver::greet(wire).unwrap();
        let reply = Sender::greet(wire).unwrap();
        Self {
            receiver: greeting.finish(extension, wire).unwrap(),
            sender: reply.finish(extension, wire).unwrap(),
        }
    }

    fn reverse(&mut self, extension: Extension, wire: &mut Wire) -> Result<Self, Error> {
        Ok(Self {
            sender: self.receiver.reverse(extension, &mut Speaking(wire))?,
            receiver: self.sender.reverse(extension, &mut Listening(wire))?,
        })
    }

    fn begin(&mut self, wanted: usize) -> Refill {
        let refill = self.sender.begin_refill(wanted);
        assert_eq!(self.receiver.begin_refill(wanted), refill);
        refill
    }

    fn step(&mut self, speaker: Role, wire: &mut Wire) -> Result<(), Error> {
        if speaker == Role::Sender {
            self.sender.step(&mut Speaking(wire))?;
            self.receiver.step(&mut Listening(wire))?;
        } else {
            self.receiver.step(&mut Speaking(wire))?;
            self.sender.step(&mut Listening(wire))?;
        }
        assert!(wire.queue.is_empty());
        Ok(())
    }

    fn refill(&mut self, wanted: usize, wire: &mut Wire) -> Result<Refill, Error> {
        let refill = self.begin(wanted);
        for &speaker in refill.speakers {
            self.step(speaker, wire)?;
        }
        Ok(refill)
    }

    fn assert_correlated(&mut self, count: usize) {
        let zeros = self.sender.claim(count);
        assert_correlated(self.sender.delta(), zeros, self.receiver.claim(count));
    }
}

/// The parties draw in different lengths.
fn assert_correlated(delta: Block, zeros: Claim, chosen: Claim) {
    let zeros = draw(zeros, &[1, 0, 2, 33, 900, 2048, 5001]);
    let chosen = draw(chosen, &[2048]);
    assert_eq!(zeros.len(), chosen.len());
    for (&q, &t) in zeros.iter().zip(&chosen) {
        assert!(q.colour() == 0 && t == q ^ delta.times(t.colour()));
    }
    // Eight standard deviations.
    let ones = chosen.iter().filter(|t| t.colour() == 1).count();
    assert!((2 * ones).abs_diff(chosen.len()) <= 8 * chosen.len().isqrt());
}

fn draw(mut claim: Claim, lengths: &[usize]) -> Vec<Block> {
    let mut ots = vec![Block::ONE; claim.len()];
    let mut rest = &mut ots[..];
    for &length in lengths.iter().cycle() {
        if claim.is_empty() {
            break;
        }
        claim.draw(rest.split_off_mut(..length.min(rest.len())).unwrap());
    }
    ots
}

type Edit = Box<dyn Fn(&mut Vec<u8>)>;

/// One queue for both ways, which may change the message of a given number.
#[derive(Default)]
struct Wire {
    queue: VecDeque<Vec<u8>>,
    messages: usize,
    bytes: usize,
    edit: Option<(usize, Edit)>,
}

impl Channel for Wire {
    fn send(&mut self, mut message: Vec<u8>) -> Result<(), Closed> {
        assert!(message.len() <= MAX_MESSAGE);
        if let Some((index, edit)) = &self.edit
            && *index == self.messages
        {
            edit(&mut message);
        }
        self.messages += 1;
        self.bytes += message.len();
        self.queue.push_back(message);
        Ok(())
    }

    fn receive(&mut self) -> Result<Bytes, Closed> {
        self.queue.pop_front().map(Bytes::from).ok_or(Closed)
    }
}

struct Speaking<'a>(&'a mut Wire);

impl Channel for Speaking<'_> {
    fn send(&mut self, message: Vec<u8>) -> Result<(), Closed> {
        self.0.send(message)
    }

    fn receive(&mut self) -> Result<Bytes, Closed> {
        panic!("the speaker waited for a message")
    }
}

struct Listening<'a>(&'a mut Wire);

impl Channel for Listening<'_> {
    fn send(&mut self, _: Vec<u8>) -> Result<(), Closed> {
        panic!("a party spoke out of turn")
    }

    fn receive(&mut self) -> Result<Bytes, Closed> {
        self.0.receive()
    }
}
