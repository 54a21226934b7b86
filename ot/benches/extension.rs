//! OTs per second with both parties on this machine, beside one core's AES blocks per second.

use std::hint::black_box;
use std::thread;
use std::time::Duration;

use criterion::{BenchmarkId, Criterion, Throughput, criterion_group, criterion_main};
use garble_core::{Block, Hash};
use onn_ot::{Extension, MemoryChannel, Receiver, Sender, pair};

/// OTs taken at a time, as a protocol that streams would.
const SLICE: usize = 1 << 18;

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
    let (mut session, count) = (Session::new(Extension::Silent), 12_000_000);
    group.throughput(Throughput::Elements(count as u64));
    group.bench_function(BenchmarkId::new("later", count), |b| {
        b.iter(|| session.transfer_together(count));
    });
}

criterion_group! {
    name = benches;
    config = Criterion::default()
        .sample_size(10)
        .warm_up_time(Duration::from_millis(300))
        .measurement_time(Duration::from_secs(1));
    targets = aes, softspoken, silent
}
criterion_main!(benches);
