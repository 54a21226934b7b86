//! The linear stage of `layered` on one core: multiply-adds of a weight and a wide word. Making a hint
//! runs the same kernel as a query, with nothing to wait for.

use std::hint::black_box;

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use onn_inference::{Options, Protocol, Service};
use onn_model::{Shape, matrix, random};

/// A hint multiplies each weight by a polynomial of the least ring.
const PRODUCTS_PER_WEIGHT: usize = 2048;

fn linear(criterion: &mut Criterion) {
    const SIDE: usize = 256;
    let mut group = criterion.benchmark_group("multiply-adds");
    // For comparison, a bare matrix product of floats, of which a word would take two.
    let factor = vec![1.0; SIDE * SIDE];
    let mut product = vec![0.0; SIDE * SIDE];
    let factor = matrix::view(&factor, SIDE);
    group.throughput(Throughput::Elements(SIDE.pow(3) as u64 / 2));
    group.bench_function("floats", |bencher| {
        bencher.iter(|| matrix::multiply_add(factor, factor, black_box(&mut product), SIDE))
    });

    let model = random::convolution(&mut rand::rng(), Shape::new(1, 45, 45), 45, SIDE, 7);
    let weights = model.plan().output.sum.terms[0].weights();
    let options = Options {
        protocol: Some(Protocol::Layered),
        ..Options::default()
    };
    let one_core = rayon::ThreadPoolBuilder::new()
        .num_threads(1)
        .build()
        .expect("a thread can start");
    group.throughput(Throughput::Elements((weights * PRODUCTS_PER_WEIGHT) as u64));
    group.bench_function("hint", |bencher| {
        bencher.iter(|| one_core.install(|| Service::new(model.clone(), options)))
    });
}

criterion_group!(benches, linear);
criterion_main!(benches);
