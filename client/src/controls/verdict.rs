//! How many controls matched, and what that does and does not show.

use std::fmt;

use onn_console::place_of;

use crate::sample::Origin;

/// The chance of passing that a stated share of altered answers would have had.
const CHANCE_OF_PASSING: f64 = 0.05;
/// Controls that a message names.
const NAMED_CONTROLS: usize = 5;

#[derive(Clone, Default)]
pub(crate) struct Verdict {
    pub(crate) matched: usize,
    pub(crate) mismatched: usize,
    pub(crate) unproved: usize,
    /// The largest group that got a decoy or nothing. A server can cheat on whole groups, so this many
    /// controls count as one trial.
    pub(crate) largest_bare_group: usize,
    /// Samples that went without their controls, because of the budget that the server stated.
    pub(crate) past_budget: usize,
    /// No control can check an answer with noise.
    pub(crate) has_met_noise: bool,
    /// The first few that did not match.
    names: Vec<String>,
    /// Why the last proof is missing.
    reason: Option<String>,
}

impl Verdict {
    pub(crate) fn has_failed(&self) -> bool {
        self.mismatched + self.unproved > 0 || self.has_met_noise
    }

    /// Which samples it says nothing about, if there are any.
    pub(crate) fn gap(&self) -> Option<String> {
        (self.past_budget > 0).then(|| {
            format!(
                "{} samples had no controls, since the server stated too small a budget; their answers are unchecked",
                self.past_budget
            )
        })
    }

    pub(super) fn add_mismatch(&mut self, control: &Origin) {
        self.add(Self {
            mismatched: 1,
            names: vec![place_of(control)],
            ..Self::default()
        });
    }

    pub(crate) fn add_unproved(&mut self, controls: usize, reason: &dyn fmt::Display) {
        self.add(Self {
            unproved: controls,
            reason: Some(format!("{reason:#}")),
            ..Self::default()
        });
    }

    pub(crate) fn add(&mut self, other: Self) {
        self.matched += other.matched;
        self.mismatched += other.mismatched;
        self.unproved += other.unproved;
        self.names.extend(other.names);
        self.names.truncate(NAMED_CONTROLS);
        self.reason = other.reason.or(self.reason.take());
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let all = self.matched + self.mismatched + self.unproved;
        if self.has_met_noise {
            f.write_str("The server has added noise, which no control can check. ")?;
        }
        if all == 0 {
            return f.write_str(
                "no control has been checked, so nothing shows yet which model answers",
            );
        }
        write!(
            f,
            "{} of {all} controls matched the committed model's proved answers. ",
            self.matched
        )?;
        if self.mismatched > 0 {
            let more = if self.mismatched > self.names.len() {
                "; and more"
            } else {
                ""
            };
            write!(
                f,
                "The server answered {} otherwise in private ({}{more}), so it does not serve that model. ",
                self.mismatched,
                self.names.join("; ")
            )?;
        }
        if let Some(reason) = &self.reason {
            write!(
                f,
                "There is no valid proof for {} ({reason}). ",
                self.unproved
            )?;
        }
        if self.has_failed() {
            return f.write_str("Do not rely on its other answers, and do not tell its operator which controls failed.");
        }
        if let Some(gap) = self.gap() {
            write!(f, "But {gap}. ")?;
        }
        let trials = all as f64 / self.largest_bare_group.max(1) as f64;
        // A server that alters this share of answers passes with probability `(1 − share)^trials`.
        let share = 1.0 - CHANCE_OF_PASSING.powf(trials.recip());
        write!(
            f,
            "Had the server changed its answers to {}% or more of samples like these, it would have been caught 19 times in 20. \
             This shows nothing about samples that are unlike the controls, nor that the model is right.",
            (1000.0 * share).ceil() / 10.0
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn matched(matched: usize) -> Verdict {
        Verdict {
            matched,
            ..Verdict::default()
        }
    }

    #[test]
    fn groups_without_controls_weaken_the_claim() {
        assert!(matched(190).to_string().contains(" 1.6% or more"));
        let verdict = Verdict {
            largest_bare_group: 19,
            ..matched(190)
        };
        assert!(verdict.to_string().contains(" 25.9% or more"), "{verdict}");
    }

    #[test]
    fn what_no_control_covers_is_said() {
        let short = Verdict {
            past_budget: 7,
            ..matched(300)
        };
        assert!(short.to_string().contains("But 7 samples had no controls"));
        let noisy = Verdict {
            has_met_noise: true,
            ..matched(7)
        };
        assert!(noisy.has_failed());
        assert!(noisy.to_string().contains("check. 7 of 7 controls matched"));
    }
}
