//! The differential privacy that discrete Gaussian noise gives (Canonne, Kamath and Steinke, 2020).

use super::round::require;
use super::{Distribution, Failure};

/// Far more steps than it takes to narrow a search down to neighbouring floats.
const BISECTIONS: usize = 200;

/// An (ε, δ) guarantee.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Guarantee {
    /// One person changes the odds of any result by at most `e` to this power,
    pub epsilon: f64,
    /// but for this chance. It includes the table's distance from the exact distribution.
    pub delta: f64,
}

/// For so many `samples` of [`Distribution::gaussian`], added to values that one person moves by at most
/// `sensitivity` in Euclidean norm. The exact distribution would have the given `delta`.
///
/// # Errors
///
/// If there is no such distribution, or `delta` or the `sensitivity` is out of range.
pub fn of_gaussian(
    deviation: f64,
    samples: usize,
    sensitivity: f64,
    delta: f64,
) -> Result<Guarantee, Failure> {
    require(
        (1e-100..1.0).contains(&delta),
        "delta must be from 1e-100 to below 1",
    )?;
    require(
        (0.0..1e100).contains(&sensitivity),
        "a sensitivity must be a number that is not negative",
    )?;
    let table = Distribution::gaussian(deviation)
        .map_err(|_| Failure::Invalid("the deviation is out of range"))?;
    let distance = samples as f64 * table.distance();
    let concentration = (sensitivity / deviation).powi(2) / 2.0;
    // Every Rényi order above 1 gives a valid ε. The least is where this slope is zero.
    let slope = |order: f64| concentration + (order.ln() + delta.ln()) / (order - 1.0).powi(2);
    let mut low = 1.0;
    let mut high = delta.recip();
    for _ in 0..BISECTIONS {
        let middle = f64::sqrt(low * high);
        if slope(middle) < 0.0 {
            low = middle;
        } else {
            high = middle;
        }
    }
    let epsilon =
        concentration * high + (1.0 - high.recip()).ln() - (high.ln() + delta.ln()) / (high - 1.0);
    let epsilon = epsilon.max(0.0);
    Ok(Guarantee {
        epsilon,
        delta: delta + (1.0 + epsilon.exp()) * distance,
    })
}
