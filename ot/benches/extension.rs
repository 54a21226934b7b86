//! OTs per second with both parties on this machine, beside one core's AES blocks per second.

use std::hint::black_box;
use std::thread;
use std::time::Duration;

use criterion::{BenchmarkId, Criterion, Throughput, criterion_group, criterion_main};
use garble_core::{Block, Hash};
use onn_ot::{Claim, Extension, MemoryChannel, Receiver, Role, Sender, pair};

/// OTs taken at a time, as a protocol that streams would.
const SLICE: usize = 1 << 18;
/// OTs in each claim, and in each draw from it, as a protocol that works in tiles would ask.
const CLAIM: usize = 14 * DRAW;
const DRAW: usize = 2048;

struct Session {
    sender: Sender,
    receiver: Receiver,
    channels: (MemoryChannel, MemoryChannel),
}

impl Session {
    fn new(extension: Extension) -> Self {
        let (mut left, mut right) = pair();
        let greeting = Receiver::greet(&mut right).unwrap();
        let reply = Sender::greet(&mut left).unwrap();
        Self {
            receiver: greeting.finish(extension, &mut right).unwrap(),
            sender: reply.finish(extension, &mut left).unwrap(),
            channels: (left, right),
        }
    }

    /// One party after the other, which SoftSpokenOT allows.
    fn transfer_in_turn(&mut self, count: usize) {
        self.receiver.reserve(count, &mut self.channels.1).unwrap();
        self.sender.reserve(count, &mut self.channels.0).unwrap();
        black_box((self.receiver.take(count), self.sender.take(count)));
    }

    /// The largest refill that can follow the last.
    fn refill(&mut self) -> usize {
        self.sender.begin_refill(usize::MAX);
        let refill = self.receiver.begin_refill(usize::MAX);
        for &speaker in refill.speakers {
            if speaker == Role::Receiver {
                self.receiver.step(&mut self.channels.1).unwrap();
            }
            self.sender.step(&mut self.channels.0).unwrap();
            if speaker == Role::Sender {
                self.receiver.step(&mut self.channels.1).unwrap();
            }
        }
        refill.ots
    }

    fn transfer_together(&mut self, count: usize) {
        thread::scope(|scope| {
            scope.spawn(|| self.sender.reserve(count, &mut self.channels.0).unwrap());
            self.receiver.reserve(count, &mut self.channels.1).unwrap();
        });
        for done in (0..count).step_by(SLICE) {
            let slice = SLICE.min(count - done);
            black_box((self.receiver.take(slice), self.sender.take(slice)));
        }
    }
}

fn aes(criterion: &mut Criterion) {
    let hash = Hash::new(Block::ONE);
    let mut blocks = [Block::ZERO; 960];
    criterion
        .benchmark_group("aes")
        .throughput(Throughput::Elements(blocks.len() as u64))
        .bench_function("blocks", |b| {
            b.iter(|| hash.expand(0, &[Block::ONE; 4], &mut blocks))
        });
}

fn softspoken(criterion: &mut Criterion) {
    for k in [2, 4, 8] {
        let extension = Extension::SoftSpoken { k };
        let mut group = criterion.benchmark_group(format!("softspoken-{k}"));
        group.bench_function("set-up", |b| b.iter(|| Session::new(extension)));
        let mut session = Session::new(extension);
        for count in [500, 6000, SLICE] {
            group.throughput(Throughput::Elements(count as u64));
            group.bench_function(BenchmarkId::from_parameter(count), |b| {
                b.iter(|| session.transfer_in_turn(count));
            });
        }
    }
}

fn silent(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("silent");
    for count in [300_000, 4_000_000] {
        group.throughput(Throughput::Elements(count as u64));
        group.bench_function(BenchmarkId::new("first", count), |b| {
            b.iter_batched_ref(
                || Session::new(Extension::Silent),
                |session| session.transfer_together(count),
                criterion::BatchSize::PerIteration,
            );
        });
    }
}

/// A long session in both directions, with a thread for each party, so that four secrets are in use.
fn both_directions(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("both-directions");
    for extension in [Extension::Silent, Extension::SilentFast] {
        let mut sessions = [(); 2].map(|()| Session::new(extension));
        // The third refill is on the top rung, and the fourth has nothing left over from below.
        let ots = (0..4).fold(0, |_, _| refill_and_draw(&mut sessions));
        group.throughput(Throughput::Elements(ots as u64));
        group.bench_function(format!("{extension:?}"), |b| {
            b.iter(|| refill_and_draw(&mut sessions))
        });
    }
}

fn refill_and_draw([first, second]: &mut [Session; 2]) -> usize {
    let ots = first.refill() + second.refill();
    let mut server = Vec::new();
    let mut client = Vec::new();
    while first.sender.ready() > 0 {
        let count = first.sender.ready().min(CLAIM);
        server.extend([first.sender.claim(count), second.receiver.claim(count)]);
        client.extend([first.receiver.claim(count), second.sender.claim(count)]);
    }
    thread::scope(|scope| {
        scope.spawn(|| draw_all(server));
        draw_all(client);
    });
    ots
}

fn draw_all(claims: Vec<Claim>) {
    let mut ots = [Block::ZERO; DRAW];
    for mut claim in claims {
        while !claim.is_empty() {
            claim.draw(black_box(&mut ots[..claim.len().min(DRAW)]));
        }
    }
}

criterion_group! {
    name = benches;
    config = Criterion::default()
        .sample_size(10)
        .warm_up_time(Duration::from_millis(300))
        .measurement_time(Duration::from_secs(1));
    targets = aes, softspoken, silent, both_directions
}
criterion_main!(benches);
