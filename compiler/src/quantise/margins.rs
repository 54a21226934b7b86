//! How close the float model's decisions are, and so how much error its logits can bear.
//!
//! An answer changes when the error of a margin exceeds the margin. With margins of density ρ near
//! zero and a mean absolute error e, that happens to a share ρ·e/2 of images. Every image informs
//! both figures, so a few dozen give a usable estimate, where counting changed answers would not.

use onn_model::Head;

/// The closest contests of each image that the error is measured on.
const CONTESTS: usize = 3;

pub struct Margins {
    /// For each image, its closest contests.
    contests: Vec<Vec<Contest>>,
    density: f64,
}

/// A logit against another, or against zero.
#[derive(Clone, Copy)]
struct Contest {
    class: usize,
    rival: Option<usize>,
    margin: f32,
}

impl Contest {
    fn margin_in(self, logits: &[f32]) -> f32 {
        logits[self.class] - self.rival.map_or(0.0, |rival| logits[rival])
    }
}

impl Margins {
    /// `None` if most decisions are exact ties, which no rounding can be trusted to keep.
    pub fn new(head: &Head, logits: &[Vec<f32>]) -> Option<Self> {
        let contests: Vec<_> = logits.iter().map(|logits| contests(head, logits)).collect();
        let mut closest: Vec<f64> = contests
            .iter()
            .map(|contests| contests[0].margin.abs().into())
            .filter(|&margin| margin > 0.0)
            .collect();
        closest.sort_by(f64::total_cmp);
        // A model is surer of the images that it was trained on than of new ones, so take the
        // highest density that any well-filled band of margins shows.
        let bands = [10, 4, 2]
            .map(|parts| closest.len() / parts)
            .into_iter()
            .filter(|&count| count >= 8.min(closest.len() / 2));
        let density = bands
            .filter_map(|count| {
                Some((count + 1) as f64 / closest.len() as f64 / closest.get(count)?)
            })
            .fold(0.0, f64::max);
        (2 * closest.len() > logits.len()).then_some(Self { contests, density })
    }

    /// The mean absolute error of the margins, for the `logits` of the images from `first` on.
    /// Logits that are not numbers are left out.
    pub fn error(&self, first: usize, logits: &[Vec<f32>]) -> f64 {
        let errors = self.contests[first..]
            .iter()
            .zip(logits)
            .flat_map(|(contests, logits)| {
                contests
                    .iter()
                    .map(|contest| f64::from((contest.margin_in(logits) - contest.margin).abs()))
            })
            .filter(|error| !error.is_nan());
        errors.clone().sum::<f64>() / errors.count().max(1) as f64
    }

    /// The mean absolute error that changes this `share` of answers.
    pub fn bearable(&self, share: f64) -> f64 {
        2.0 * share / self.density
    }

    /// The share of answers that a mean absolute `error` changes.
    pub fn changed(&self, error: f64) -> f64 {
        (self.density * error / 2.0).min(1.0)
    }
}

/// The gradient of the closest margin with respect to the logits.
pub fn direction(head: &Head, logits: &[f32]) -> Vec<f32> {
    let Contest { class, rival, .. } = contests(head, logits)[0];
    (0..logits.len())
        .map(|index| f32::from(index == class) - f32::from(Some(index) == rival))
        .collect()
}

fn contests(head: &Head, logits: &[f32]) -> Vec<Contest> {
    let winner = Head::Classes.decide(logits)[0];
    let contest = |other: usize| match head {
        Head::Classes => (other != winner).then(|| Contest {
            class: winner,
            rival: Some(other),
            margin: logits[winner] - logits[other],
        }),
        _ => Some(Contest {
            class: other,
            rival: None,
            margin: logits[other],
        }),
    };
    let mut contests: Vec<_> = (0..logits.len()).filter_map(contest).collect();
    contests.sort_by(|one, other| one.margin.abs().total_cmp(&other.margin.abs()));
    contests.truncate(CONTESTS);
    contests
}
