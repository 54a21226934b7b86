//! The garbling kernels, each beside its limit: the AES blocks that it has to encrypt.

use std::hint::black_box;
use std::sync::Arc;

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use garble_core::chain::{self, Activation, Both, Function, Keys, Pads, Side, Tile};
use garble_core::{
    Accuracy, Basis, Block, Bundle, Evaluator, Garbler, Hash, Offsets, OneHot, Party, Relu,
};

/// As in the programs. Whether a tile straddles two cache lines depends on it.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const LANES: usize = 128;

/// One AES block per element.
fn aes(criterion: &mut Criterion) {
    let hash = Hash::new(Block::ONE);
    let mut stream = vec![Block::ZERO; 1024];
    let mut group = criterion.benchmark_group("limit");
    group.throughput(Throughput::Elements(stream.len() as u64));
    group.bench_function("AES block", |bencher| {
        bencher.iter(|| hash.expand(0, &[Block::ONE; 4], black_box(&mut stream)))
    });
}

/// Times `$body` as the garbler and as the evaluator, per lane.
macro_rules! both_parties {
    ($criterion:expr, $name:expr, $offsets:expr, |$party:ident| $body:expr) => {{
        let garble = || {
            let mut garbler = Garbler::new($offsets);
            let $party = &mut garbler;
            black_box($body);
            garbler.finish()
        };
        let tables = garble();
        let mut group = $criterion.benchmark_group($name);
        group.throughput(Throughput::Elements(LANES as u64));
        group.bench_function("garble", |bencher| bencher.iter(garble));
        group.bench_function("evaluate", |bencher| {
            bencher.iter(|| {
                let $party = &mut Evaluator::new(&tables);
                $body
            })
        });
    }};
}

fn circuit(criterion: &mut Criterion) {
    let offsets = Offsets::random();
    let sums = Bundle::new(
        Basis::first(8)
            .primes()
            .map(|prime| offsets.input_residue(prime, LANES))
            .collect(),
    );
    let hot: Vec<OneHot> = sums
        .residues()
        .iter()
        .map(|residue| OneHot::new(&mut Garbler::new(&offsets), residue))
        .collect();
    both_parties!(
        criterion,
        "private weight, 8 primes (116 AES blocks)",
        &offsets,
        |party| {
            hot.iter()
                .map(|wire| party.times_secrets(wire, 0, &[1; LANES]))
                .collect::<Vec<_>>()
        }
    );
    both_parties!(
        criterion,
        "ReLU, 22 bits (about 1,900 AES blocks to garble)",
        &offsets,
        |party| sums.relu(
            party,
            Relu {
                width: 22,
                shift: 11,
                bits: 7
            },
            Accuracy::Exact
        )
    );
}

/// Both parties' work, without the transfers' own.
fn chains(criterion: &mut Criterion) {
    let clamp = Function::Clamp(chain::Clamp {
        low: 10,
        value: 8,
        top: 6,
        is_exclusive: false,
        ring: 23,
    });
    let mut group = criterion.benchmark_group("clamp on shares, 24 bits");
    group.throughput(Throughput::Elements(chain::LANES as u64));
    group.bench_function("build", |bencher| {
        bencher.iter(|| Activation::new(clamp, 4))
    });
    for pieces in [1, 4] {
        let activation = Arc::new(Activation::new(clamp, pieces));
        let start = |side| {
            let mut tile = Tile::new(activation.clone(), side, &[&[0; chain::LANES]]);
            for receiver in Side::BOTH {
                let keys = Keys {
                    hash: Hash::new(Block::ONE),
                    spent: 0,
                    delta: (side != receiver).then_some(Block::ONE),
                    draw: |_: &mut [Block]| {},
                };
                tile.give(Pads::draw(&activation, receiver, chain::LANES, keys));
            }
            tile
        };
        let run = |mut tiles: Both<Tile>| {
            let turns = Side::BOTH.repeat(activation.round_trips() + 1).into_iter();
            turns.fold(Vec::new(), |message, side| {
                tiles[side]
                    .take_turn(&message, &[])
                    .expect("the lengths fit")
            })
        };
        group.bench_function(format!("pads, {pieces} pieces"), |bencher| {
            bencher.iter(|| Both::from_fn(start))
        });
        group.bench_function(format!("pads and gates, {pieces} pieces"), |bencher| {
            bencher.iter(|| run(Both::from_fn(start)))
        });
    }
}

criterion_group!(benches, aes, circuit, chains);
criterion_main!(benches);
