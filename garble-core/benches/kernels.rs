//! The garbling kernels, each beside its limit: the AES blocks that it has to encrypt.

use std::hint::black_box;

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use garble_core::chain::Activation;
use garble_core::{
    Accuracy, Basis, Block, Bundle, Evaluator, Garbler, Hash, Offsets, OneHot, Party,
};

const LANES: usize = 128;

/// One AES block per element.
fn aes(criterion: &mut Criterion) {
    let (hash, mut stream) = (Hash::new(Block::ONE), vec![Block::ZERO; 1024]);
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
        let (tables, mut group) = (garble(), $criterion.benchmark_group($name));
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
        |party| sums.relu(party, 22, 11, 7, Accuracy::Exact)
    );
}

fn chains(criterion: &mut Criterion) {
    let (clamp, shares) = (Activation::clamp(10, 8, 6, 23), vec![0; 2048]);
    let keys = vec![Block::ZERO; shares.len() * clamp.transfers()];
    let chosen = clamp.choose(&shares, &keys);
    let garble = || {
        clamp
            .garble(&shares, &keys, Block::ONE, &[], &chosen)
            .expect("the lengths fit")
            .0
    };
    let (rows, mut group) = (
        garble(),
        criterion.benchmark_group("clamp by chains, 24 bits (112 AES blocks to garble)"),
    );
    group.throughput(Throughput::Elements(shares.len() as u64));
    group.bench_function("choose", |bencher| {
        bencher.iter(|| clamp.choose(&shares, &keys))
    });
    group.bench_function("garble", |bencher| bencher.iter(garble));
    group.bench_function("evaluate", |bencher| {
        bencher.iter(|| clamp.evaluate(&shares, &keys, &rows))
    });
}

criterion_group!(benches, aes, circuit, chains);
criterion_main!(benches);
