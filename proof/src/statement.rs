//! What a proof is asked, about which samples, and what it shows.

use minicbor::{Decode, Encode};
use onn_model::{Answer, Head, Plan, Reveal};

use crate::{Error, Result, limits};

/// What a proof shows of its samples.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode)]
pub enum Question {
    /// The answer to each, in this form.
    #[n(0)]
    Answers(#[n(0)] Reveal),
    /// How many of each true class are answered rightly, and nothing else.
    #[n(1)]
    Accuracy,
}

/// A sample that both the prover and the verifier see.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Sample {
    /// As [`Model::evaluate`](onn_model::Model::evaluate) takes them.
    pub values: Vec<u32>,
    /// Its true class, or the findings that it has. Only [`Question::Accuracy`] reads this.
    pub truth: Vec<usize>,
}

/// What a proof that holds has shown.
#[derive(Clone, Debug, PartialEq)]
pub enum Proven {
    /// One for each sample.
    Answers(Vec<Answer>),
    /// One for each class, presence or absence that some sample truly has.
    Accuracy(Vec<Tally>),
}

/// The model's score on the samples of one truth.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tally {
    /// The number of their class, or of a finding.
    pub label: usize,
    /// False for the samples that lack a finding.
    pub is_present: bool,
    /// How many there are.
    pub samples: usize,
    /// For how many of them the model says so.
    pub right: usize,
}

impl Sample {
    /// One without a truth.
    pub fn new<T: Copy + Into<u32>>(values: &[T]) -> Self {
        Self {
            values: values.iter().map(|&value| value.into()).collect(),
            truth: Vec::new(),
        }
    }

    /// What the model should decide: the class, or 1 or 0 for each finding.
    pub(crate) fn decisions(&self, head: &Head) -> Vec<u32> {
        let Head::Findings(thresholds) = head else {
            return self.truth.iter().map(|&class| class as u32).collect();
        };
        let mut is_present = vec![0; thresholds.len()];
        for &finding in &self.truth {
            is_present[finding] = 1;
        }
        is_present
    }
}

impl Question {
    /// Checks that it can be asked of a valid `plan`.
    ///
    /// # Errors
    ///
    /// If it does not suit the model's head.
    pub fn check(self, plan: &Plan) -> Result<()> {
        match (self, &plan.output.task.head) {
            (Self::Answers(reveal), _) => Ok(reveal.check(&plan.output)?),
            (Self::Accuracy, Head::Values(_)) => Err(Error::NoAccuracy),
            (Self::Accuracy, _) => Ok(()),
        }
    }

    /// Checks that it can be asked about these `samples`.
    ///
    /// # Errors
    ///
    /// With the first that does not fit the `plan`.
    pub fn check_samples(self, plan: &Plan, samples: &[Sample]) -> Result<()> {
        self.digest(plan, samples).map(drop)
    }

    /// Checks the `samples`, and hashes what the question reads of them.
    pub(crate) fn digest(self, plan: &Plan, samples: &[Sample]) -> Result<[u8; 32]> {
        if !(1..=limits::SAMPLES).contains(&samples.len()) {
            return Err(Error::SampleCount);
        }
        let tensors: Vec<_> = plan.input_tensors().collect();
        let size = plan.sample_size();
        let task = &plan.output.task;
        let mut hasher = blake3::Hasher::new_derive_key("onn proof samples v1");
        for (index, sample) in samples.iter().enumerate() {
            let is_in_range = || {
                plan.split(&sample.values)
                    .into_iter()
                    .zip(&tensors)
                    .all(|(values, tensor)| values.iter().all(|&value| value <= tensor.largest))
            };
            if sample.values.len() != size || !is_in_range() {
                return Err(Error::UnfitSample(index));
            }
            let mut words = sample.values.clone();
            if self == Self::Accuracy {
                let has_count = matches!(task.head, Head::Findings(_)) || sample.truth.len() == 1;
                if !has_count || sample.truth.iter().any(|&label| label >= task.labels.len()) {
                    return Err(Error::UnfitTruth(index));
                }
                words.extend(sample.decisions(&task.head));
            }
            hasher.update(Vec::from_iter(words.into_iter().map(u32::to_le_bytes)).as_flattened());
        }
        Ok(hasher.finalize().into())
    }
}
