//! Three labs publish the sum of their counts of cases, with differential privacy.
//!
//! Each adds noise of its own, and proves to the other two that the noise is Gaussian and that its count
//! is in range. One program plays them all here. Apart, they would send the same messages to each other.

use std::error::Error;

use onn_proof::sampling::{Distribution, Failure, Flipper, Round, Sampler, privacy};

const LABS: [&str; 3] = ["north", "south", "west"];
/// Each is its lab's secret.
const COUNTS: [i64; 3] = [412, 1290, 87];
const MOST_CASES: i64 = 10_000;
const DEVIATION: f64 = 5.0;
const DELTA: f64 = 1e-9;

fn main() -> Result<(), Box<dyn Error>> {
    let noise = Distribution::gaussian(DEVIATION)?;
    let mut total = 0;
    for (lab, count) in COUNTS.into_iter().enumerate() {
        let round = Round::new(
            &format!("cases of {} in March", LABS[lab]),
            &LABS,
            lab,
            noise.clone(),
            1,
        )?;
        let published = publish(&round.publishing(0..=MOST_CASES)?, lab, count)?;
        println!(
            "{} publishes {published}, and both others accept its proof",
            LABS[lab]
        );
        total += published;
    }
    println!(
        "the sum is {total}, with a standard deviation of {:.1}",
        DEVIATION * (LABS.len() as f64).sqrt()
    );

    // A patient is in one lab's count, once.
    let guarantee = privacy::of_gaussian(DEVIATION, 1, 1.0, DELTA)?;
    println!(
        "deviation {DEVIATION}, epsilon {:.7}, delta {:.3e}",
        guarantee.epsilon, guarantee.delta
    );
    Ok(())
}

/// One round, in which `lab` is the sampler.
fn publish(round: &Round, lab: usize, count: i64) -> Result<i64, Failure> {
    let (sampler, pledge) = Sampler::pledge(round, &[count])?;

    let mut commitments = [None; LABS.len()];
    let mut flippers = Vec::new();
    for other in (0..LABS.len()).filter(|&other| other != lab) {
        let (flipper, commitment) = Flipper::commit(round, other, Some(&pledge))?;
        commitments[other] = Some(commitment);
        flippers.push((other, flipper));
    }

    let mut openings = [None; LABS.len()];
    let mut verifiers = Vec::new();
    for (other, flipper) in flippers {
        let (verifier, opening) = flipper.open(&commitments)?;
        openings[other] = Some(opening);
        verifiers.push(verifier);
    }

    let draw = sampler.draw(&commitments, &openings)?;
    for verifier in verifiers {
        assert_eq!(
            verifier.verify(&openings, Some(&draw.proof))?,
            draw.published
        );
    }
    Ok(draw.published[0])
}
