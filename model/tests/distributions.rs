//! Tables are near their exact distributions, and their samples pass seeded tests.

use onn_model::distribution::InvalidDistribution;
use onn_model::{Addends, Distribution, random};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

const SAMPLES: usize = 200_000;

/// Pearson's χ² of some `samples` against a `density`, in standard deviations from its mean.
/// Values are pooled in order until 50 are expected.
fn misfit(samples: impl Iterator<Item = i64>, reach: i64, density: impl Fn(f64) -> f64) -> f64 {
    let mut counts = vec![0.0; 2 * reach as usize + 1];
    samples.for_each(|sample| counts[(sample + reach) as usize] += 1.0);
    let weights = Vec::from_iter((-reach..=reach).map(|value| density(value as f64)));
    let scale = counts.iter().sum::<f64>() / weights.iter().sum::<f64>();
    let mut bins = vec![[0.0; 2]];
    for (count, weight) in counts.into_iter().zip(weights) {
        let [seen, expected] = bins.last_mut().unwrap();
        *seen += count;
        *expected += weight * scale;
        if *expected >= 50.0 {
            bins.push([0.0; 2]);
        }
    }
    bins.pop();
    let squares: f64 = bins
        .iter()
        .map(|[seen, expected]| (seen - expected).powi(2) / expected)
        .sum();
    let freedom = bins.len() as f64 - 1.0;
    (squares - freedom) / (2.0 * freedom).sqrt()
}

fn gaussian(deviation: f64) -> impl Fn(f64) -> f64 {
    move |value| (-(value / deviation).powi(2) / 2.0).exp()
}

#[test]
fn samples_follow_their_distribution_and_no_other() {
    let mut rng = StdRng::seed_from_u64(0);
    let mut check = |made: Result<Distribution, _>, density: &dyn Fn(f64) -> f64| {
        let made = made.unwrap();
        let samples = Vec::from_iter((0..SAMPLES).map(|_| made.sample(rng.next_u64())));
        let reach = *made.range().end();
        assert!(misfit(samples.iter().copied(), reach, density) < 4.0);
        assert!(
            misfit(samples.into_iter(), reach, |value| density(value)
                .powf(1.15))
                > 4.0
        );
    };
    for width in [0.8, 10.0, 1000.0] {
        check(Distribution::gaussian(width), &gaussian(width));
        check(Distribution::laplace(width), &|value| {
            (-value.abs() / width).exp()
        });
    }
    let table = Vec::from_iter((-9..=9).map(|value| (value, (value + 10) as f64)));
    check(Distribution::table(&table), &|value| value + 10.0);

    let uniform = Distribution::uniform(-50..=50).unwrap();
    assert!(
        misfit(
            (0..SAMPLES).map(|_| uniform.sample(rng.next_u64())),
            50,
            |_| 1.0
        ) < 4.0
    );
}

#[test]
fn tables_are_within_their_bound_and_cover_every_word_once() {
    for width in [0.001, 0.3, 1.0, 17.5, 256.0, 1000.0] {
        for table in
            [Distribution::gaussian(width), Distribution::laplace(width)].map(Result::unwrap)
        {
            assert!(table.distance() < 2f64.powi(-50), "{width}");
            let intervals = table.intervals();
            assert_eq!(
                (intervals[0].first, intervals[intervals.len() - 1].last),
                (0, u64::MAX)
            );
            assert!(
                intervals
                    .windows(2)
                    .all(|two| two[0].last + 1 == two[1].first)
            );
        }
    }
}

/// Each is `2^64 · P(X ≤ x)`, rounded, by mpmath at 400 bits.
#[test]
fn intervals_end_where_an_independent_sum_says() {
    for (table, ends) in [
        (
            Distribution::gaussian(1000.0),
            [
                (-7000, 23692726),
                (0, 9227051629928149459),
                (1234, 16445118979447797928),
            ],
        ),
        (
            Distribution::laplace(0.7),
            [
                (-25, 4593),
                (0, 14880594240987401223),
                (3, 18397660347953860592),
            ],
        ),
    ] {
        let table = table.unwrap();
        for (value, end) in ends {
            assert_eq!(
                (table.sample(end - 1), table.sample(end)),
                (value, value + 1)
            );
        }
    }
}

#[test]
fn what_is_no_distribution_is_refused() {
    use InvalidDistribution::*;
    for width in [0.0, -1.0, f64::NAN, f64::INFINITY] {
        assert_eq!(Distribution::gaussian(width), Err(Width));
    }
    assert_eq!(Distribution::laplace(f64::MAX), Err(TooManyValues));
    assert_eq!(
        Distribution::uniform(i64::MIN..=i64::MAX),
        Err(TooManyValues)
    );
    for weights in [
        &[][..],
        &[(1, 0.0)],
        &[(1, 1.0), (2, -1.0)],
        &[(1, f64::NAN)],
    ] {
        assert_eq!(Distribution::table(weights), Err(Weights));
    }
}

#[test]
fn wide_noise_is_gaussian_down_to_its_lowest_bits() {
    let mut rng = StdRng::seed_from_u64(1);
    let mut output = random::model(&mut rng).plan().output.clone();
    output.task.head = onn_model::Head::Classes;
    output.fraction_bits = 0;
    for deviation in [3.0, 257.0, 40_000.0] {
        let addends = Addends::new(&output, deviation).unwrap();
        let noise = Vec::from_iter((0..SAMPLES).map(|_| i64::from(addends.draw(&mut rng)[0])));
        assert!(
            misfit(
                noise.iter().copied(),
                7 * deviation as i64,
                gaussian(deviation)
            ) < 4.0
        );
        let low_bits = noise.iter().map(|one| one.rem_euclid(128) - 64);
        assert!(deviation < 128.0 || misfit(low_bits, 64, |value| f64::from(value < 64.0)) < 4.0);
    }
}
