//! Whole sessions through the public interface, with honest and with tampered messages.

use std::collections::HashSet;
use std::thread;

use bytes::Bytes;
use garble_core::Block;
use onn_ot::{Channel, Closed, Error, Extension, MemoryChannel, Receiver, Sender, pair};

const SOFT: Extension = Extension::SoftSpoken { k: 4 };

#[test]
fn softspoken_correlates_at_every_k() {
    for k in 1..=8 {
        let steps = [1, 0, 127, 500, 6000, 32_640, 70_000, 3];
        assert_correlated(Extension::SoftSpoken { k }, &steps);
    }
    assert_correlated(SOFT, &[3_000_000]);
}

#[test]
fn silent_correlates_on_every_rung() {
    assert_correlated(Extension::Silent, &[0, 1, 5000, 300_000, 7]);
    // Small steps climb slowly, and cross from each iteration into the next.
    assert_correlated(Extension::Silent, &[700_001; 15]);
    // A large step climbs a rung with every iteration.
    assert_correlated(Extension::Silent, &[7_000_000, 12_345]);
}

#[test]
fn no_ot_is_handed_out_twice() {
    for extension in [SOFT, Extension::Silent] {
        let (_, mut receiver) = reserved(extension, 900_000);
        let counts = [100, 1, 500_000, 1024, 300_000, 98_875];
        let ots = counts.into_iter().flat_map(|count| receiver.0.take(count));
        assert_eq!(ots.collect::<HashSet<_>>().len(), 900_000);
    }
}

#[test]
fn sessions_share_nothing() {
    let [(mut a, _), (mut b, _)] = [(); 2].map(|()| reserved(SOFT, 1));
    assert_ne!(a.0.delta(), b.0.delta());
    assert_ne!(a.0.take(1), b.0.take(1));
}

#[test]
fn the_cost_model_counts_every_byte() {
    let soft = [2, 5, 8].map(|k| Extension::SoftSpoken { k });
    let soft = soft.map(|extension| (extension, &[0, 1, 500, 32_640, 100_000][..]));
    let silent = [Extension::Silent, Extension::SilentFast];
    let silent = silent.map(|extension| (extension, &[0, 1, 2_000_000, 4_000_000, 20_000_000][..]));
    for (extension, counts) in soft.into_iter().chain(silent) {
        let set_up = traffic(extension, 0);
        for &count in counts {
            assert_eq!(traffic(extension, count) - set_up, extension.bytes(count));
        }
    }
    assert!(Extension::Silent.bytes(70_000_000) < 70_000_000 / 5);
}

#[test]
fn an_inconsistent_seed_tree_is_caught() {
    // Both sums of one level, so that the sender meets the lie whatever its bit; a tag; the digest.
    for blocks in [&[10, 11][..], &[256], &[321]] {
        let (sender, _) = tampered(SOFT, Party::Receiver, 1, |message| flip(message, blocks));
        assert!(matches!(sender, Err(Error::CheckFailed)));
    }
}

#[test]
fn an_inconsistent_batch_is_caught() {
    // 1000 OTs are 31 corrections of 9 blocks, the hash of the choices, and the digest.
    for block in [0, 8, 150, 278, 279, 280, 281] {
        let (sender, _) = tampered(SOFT, Party::Receiver, 2, |message| flip(message, &[block]));
        assert!(matches!(sender, Err(Error::CheckFailed)));
    }
}

#[test]
fn an_inconsistent_noise_tree_is_caught() {
    // The first, a middle and the last level of a tree, the last tree, and then the digest.
    for (index, block) in [(1, 0), (1, 4), (1, 9), (1, 8499), (2, 1)] {
        let (_, receiver) = tampered(Extension::Silent, Party::Sender, index, |message| {
            flip(message, &[block]);
        });
        assert!(matches!(receiver, Err(Error::CheckFailed)));
    }
}

#[test]
fn every_message_of_the_wrong_length_is_refused() {
    let edits: [fn(&mut Vec<u8>); 3] = [Vec::clear, |m| m.push(0), |m| m.truncate(m.len() - 16)];
    for edit in edits {
        for index in 0..6 {
            let (sender, _) = tampered(Extension::Silent, Party::Receiver, index, edit);
            assert!(matches!(sender, Err(Error::Malformed(_))));
        }
        for index in 0..3 {
            let (_, receiver) = tampered(Extension::Silent, Party::Sender, index, edit);
            assert!(matches!(receiver, Err(Error::Malformed(_))));
        }
    }
}

#[test]
fn a_point_off_the_curve_is_refused() {
    let (sender, receiver) = tampered(SOFT, Party::Receiver, 0, |message| message.fill(0xff));
    assert!(matches!(sender, Err(Error::Malformed("curve point"))));
    assert!(matches!(receiver, Err(Error::Closed(_))));
    let (_, receiver) = tampered(SOFT, Party::Sender, 0, |message| message.fill(0xff));
    assert!(matches!(receiver, Err(Error::Malformed("curve point"))));
}

#[test]
fn an_unsupported_k_is_refused() {
    for k in [0, 9, u32::MAX] {
        let (mut channel, _other) = pair();
        let greeting = Receiver::greet(&mut channel).unwrap();
        let result = greeting.finish(Extension::SoftSpoken { k }, &mut channel);
        assert!(matches!(result, Err(Error::Unsupported(_))));
    }
}

#[test]
fn a_failed_check_is_final() {
    let ((mut sender, mut left), (mut receiver, mut right)) = reserved(SOFT, 0);
    receiver.reserve(128, &mut right).unwrap();
    let batch = left.receive().unwrap().to_vec();
    for _ in 0..3 {
        right.send(batch.clone()).unwrap();
    }
    sender.reserve(128, &mut left).unwrap();
    let replayed = sender.reserve(256, &mut left);
    assert!(matches!(replayed, Err(Error::CheckFailed)));
    assert!(matches!(sender.reserve(1, &mut left), Err(Error::Aborted)));
}

fn assert_correlated(extension: Extension, steps: &[usize]) {
    let ((mut sender, mut left), (mut receiver, mut right)) = reserved(extension, 0);
    let delta = sender.delta();
    assert_eq!(delta.colour(), 1);
    for &count in steps {
        thread::scope(|scope| {
            scope.spawn(|| sender.reserve(count, &mut left).unwrap());
            receiver.reserve(count, &mut right).unwrap();
        });
        let zeros = sender.take(count);
        let chosen = receiver.take(count);
        assert_eq!((zeros.len(), chosen.len()), (count, count));
        let correlated =
            |(&q, &t): (&Block, &Block)| q.colour() == 0 && t == q ^ delta.times(t.colour());
        assert!(zeros.iter().zip(&chosen).all(correlated));
        // Eight standard deviations.
        let ones = chosen.iter().filter(|t| t.colour() == 1).count();
        assert!((2 * ones).abs_diff(count) <= 8 * count.isqrt());
    }
}

/// Both parties with their channels, after a reservation.
fn reserved(
    extension: Extension,
    count: usize,
) -> ((Sender, MemoryChannel), (Receiver, MemoryChannel)) {
    let (mut left, mut right) = pair();
    let server = thread::spawn(move || (send(extension, count, &mut left), left));
    let receiver = receive(extension, count, &mut right).unwrap();
    let (sender, left) = server.join().unwrap();
    ((sender.unwrap(), left), (receiver, right))
}

fn traffic(extension: Extension, count: usize) -> usize {
    let ((_, left), (_, right)) = reserved(extension, count);
    left.bytes_sent() + right.bytes_sent()
}

fn send(extension: Extension, count: usize, mut channel: impl Channel) -> Result<Sender, Error> {
    let mut sender = Sender::greet(&mut channel)?.finish(extension, &mut channel)?;
    sender.reserve(count, &mut channel)?;
    Ok(sender)
}

fn receive(
    extension: Extension,
    count: usize,
    mut channel: impl Channel,
) -> Result<Receiver, Error> {
    let mut receiver = Receiver::greet(&mut channel)?.finish(extension, &mut channel)?;
    receiver.reserve(count, &mut channel)?;
    Ok(receiver)
}

#[derive(Clone, Copy, PartialEq)]
enum Party {
    Sender,
    Receiver,
}

/// Reserves 1000 OTs while `edit` changes message `index` of those that `cheat` sends.
fn tampered(
    extension: Extension,
    cheat: Party,
    index: usize,
    edit: impl Fn(&mut Vec<u8>) + Sync,
) -> (Result<Sender, Error>, Result<Receiver, Error>) {
    let (left, right) = pair();
    let end = |channel, party| Tampering {
        channel,
        sent: 0,
        target: (party == cheat).then_some(index),
        edit: &edit,
    };
    thread::scope(|scope| {
        let server = scope.spawn(|| send(extension, 1000, end(left, Party::Sender)));
        let receiver = receive(extension, 1000, end(right, Party::Receiver));
        (server.join().unwrap(), receiver)
    })
}

fn flip(message: &mut [u8], blocks: &[usize]) {
    for block in blocks {
        message[16 * block + 3] ^= 1;
    }
}

struct Tampering<F> {
    channel: MemoryChannel,
    sent: usize,
    target: Option<usize>,
    edit: F,
}

impl<F: Fn(&mut Vec<u8>)> Channel for Tampering<F> {
    fn send(&mut self, mut message: Vec<u8>) -> Result<(), Closed> {
        if self.target == Some(self.sent) {
            (self.edit)(&mut message);
        }
        self.sent += 1;
        self.channel.send(message)
    }

    fn receive(&mut self) -> Result<Bytes, Closed> {
        self.channel.receive()
    }
}
