//! How close the float model's decisions are, and so how much error its logits can bear.
//!
//! An answer changes when the error of a margin exceeds the margin. With margins of density ρ near
//! zero and a mean absolute error e, that happens to a share ρ·e/2 of images. Every image informs
//! both figures, so a few dozen give a usable estimate, where counting changed answers would not.

use onn_model::Head;

/// The error is measured on so many margins of each image, the smallest first.
const MARGINS_PER_IMAGE: usize = 3;
/// The density is measured on the smallest tenth, quarter and half of the images' margins.
const BAND_PARTS: [usize; 3] = [10, 4, 2];
/// A band with so many margins is well filled.
const FILLED_BAND: usize = 8;

pub struct Margins {
    /// For each image, its smallest margins.
    by_image: Vec<Vec<Margin>>,
    /// ρ: the share of images for each unit of margin near zero.
    density: f64,
}

/// How far a logit is above another, or above its threshold.
#[derive(Clone, Copy)]
struct Margin {
    class: usize,
    rival: Rival,
    lead: f32,
}

#[derive(Clone, Copy)]
enum Rival {
    Class(usize),
    Threshold(f32),
}

impl Margin {
    fn new(class: usize, rival: Rival, logits: &[f32]) -> Self {
        let to_beat = match rival {
            Rival::Class(other) => logits[other],
            Rival::Threshold(threshold) => threshold,
        };
        Self {
            class,
            rival,
            lead: logits[class] - to_beat,
        }
    }

    /// How far the same margin is off in other `logits`.
    fn error_in(self, logits: &[f32]) -> f32 {
        (Self::new(self.class, self.rival, logits).lead - self.lead).abs()
    }
}

impl Margins {
    /// `None` if most decisions are exact ties, which no rounding can be trusted to keep, or if
    /// the `head` decides nothing.
    pub fn new(head: &Head, logits: &[Vec<f32>]) -> Option<Self> {
        let by_image: Vec<_> = logits.iter().map(|logits| smallest(head, logits)).collect();
        let mut closest: Vec<f64> = by_image
            .iter()
            .filter_map(|margins| Some(margins.first()?.lead.abs().into()))
            .filter(|&margin| margin > 0.0)
            .collect();
        closest.sort_by(f64::total_cmp);
        // A model is surer of the images that it was trained on than of new ones, so take the
        // highest density that any well-filled band of margins shows.
        let bands = BAND_PARTS
            .map(|parts| closest.len() / parts)
            .into_iter()
            .filter(|&count| count >= FILLED_BAND.min(closest.len() / 2));
        let density = bands
            .filter_map(|count| {
                let share_of_images = (count + 1) as f64 / closest.len() as f64;
                let band_width = closest.get(count)?;
                Some(share_of_images / band_width)
            })
            .fold(0.0, f64::max);
        let most_are_untied = 2 * closest.len() > logits.len();
        most_are_untied.then_some(Self { by_image, density })
    }

    /// The mean absolute error of the margins, for the `logits` of the images from `first` on.
    /// Logits that are not numbers are left out.
    pub fn error(&self, first: usize, logits: &[Vec<f32>]) -> f64 {
        let errors = self.by_image[first..]
            .iter()
            .zip(logits)
            .flat_map(|(margins, logits)| {
                margins
                    .iter()
                    .map(|margin| f64::from(margin.error_in(logits)))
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

/// The gradient of the closest margin with respect to the logits. Values have no margins, so they
/// take turns, by the image's `number`.
pub fn direction(head: &Head, logits: &[f32], number: usize) -> Vec<f32> {
    let mut direction = vec![0.0; logits.len()];
    match smallest(head, logits).first() {
        Some(closest) => {
            direction[closest.class] = 1.0;
            if let Rival::Class(other) = closest.rival {
                direction[other] = -1.0;
            }
        }
        None => direction[number % logits.len()] = 1.0,
    }
    direction
}

/// The smallest margins of one image, in rising order.
fn smallest(head: &Head, logits: &[f32]) -> Vec<Margin> {
    let mut margins: Vec<_> = if let Head::Classes = head {
        let winner = head.decide(logits)[0];
        (0..logits.len())
            .filter(|&other| other != winner)
            .map(|other| Margin::new(winner, Rival::Class(other), logits))
            .collect()
    } else {
        let thresholds = head.thresholds().unwrap_or_default().iter().enumerate();
        thresholds
            .map(|(own, &threshold)| Margin::new(own, Rival::Threshold(threshold as f32), logits))
            .collect()
    };
    margins.sort_by(|one, other| one.lead.abs().total_cmp(&other.lead.abs()));
    margins.truncate(MARGINS_PER_IMAGE);
    margins
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_margin_is_the_distance_from_its_threshold() {
        let head = Head::Findings(vec![0.0, 5.0]);
        assert_eq!(direction(&head, &[1.0, 4.5], 0), [0.0, 1.0]);
        // Margins lie evenly from 0 to 1, so an error of 0.1 changes one answer in twenty.
        let logits: Vec<_> = (1..=100)
            .map(|step| vec![9.0, 5.0 + step as f32 / 100.0])
            .collect();
        let changed = Margins::new(&head, &logits).unwrap().changed(0.1);
        assert!((changed - 0.05).abs() < 1e-4, "{changed}");
    }
}
