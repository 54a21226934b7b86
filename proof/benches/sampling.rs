//! A whole round between two parties: the pledge, the coin, the proof and its check.

use criterion::{Criterion, Throughput};
use onn_proof::sampling::{Distribution, Failure, Flipper, Round, Sampler};

fn run(round: &Round) -> Result<usize, Failure> {
    let (sampler, pledge) = Sampler::pledge(round, &[])?;
    let (flipper, commitment) = Flipper::commit(round, 1, Some(&pledge))?;
    let commitments = [None, Some(commitment)];
    let (verifier, opening) = flipper.open(&commitments)?;
    let openings = [None, Some(opening)];
    let proof = sampler.draw(&commitments, &openings)?.proof;
    verifier.verify(&openings, Some(&proof))?;
    Ok(pledge.len() + proof.len())
}

fn main() {
    let mut criterion = Criterion::default().sample_size(10).configure_from_args();
    let mut group = criterion.benchmark_group("gaussian");
    for deviation in [10.0, 1000.0] {
        let make = || Distribution::gaussian(deviation).unwrap();
        group.bench_function(format!("the table for {deviation}"), |bencher| {
            bencher.iter(make)
        });
        for count in [1, 10_000, 100_000] {
            let round = Round::new("benchmark", &["one", "other"], 0, make(), count).unwrap();
            let name = format!("{count} of {deviation}, in {} bytes", run(&round).unwrap());
            group.throughput(Throughput::Elements(count as u64));
            group.bench_function(name, |bencher| bencher.iter(|| run(&round).unwrap()));
        }
    }
    group.finish();
}
