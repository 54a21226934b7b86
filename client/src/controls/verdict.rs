//! How many controls matched, and what that does and does not show.

use std::fmt;

use onn_console::place_of;

use crate::sample::Origin;

/// The chance of passing that a stated share of altered answers would have had.
const CHANCE: f64 = 0.05;
/// Controls that a message names.
const NAMED: usize = 5;

#[derive(Clone, Default)]
pub(crate) struct Verdict {
    pub(crate) matched: usize,
    pub(crate) mismatched: usize,
    pub(crate) unproved: usize,
    /// A decoy is one trial, since a server can cheat on whole batches. These are its other controls.
    pub(crate) in_decoys: usize,
    /// The first few that did not match.
    names: Vec<String>,
    /// Why the last proof is missing.
    reason: Option<String>,
}

impl Verdict {
    pub(crate) fn has_failed(&self) -> bool {
        self.mismatched + self.unproved > 0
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
        self.names.truncate(NAMED);
        self.reason = other.reason.or(self.reason.take());
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let all = self.matched + self.mismatched + self.unproved;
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
        let share = 1.0 - CHANCE.powf((all.saturating_sub(self.in_decoys).max(1) as f64).recip());
        write!(
            f,
            "Had the server changed its answers to {}% or more of samples like these, it would have been caught 19 times in 20. \
             This shows nothing about samples that are unlike the controls, nor that the model is right.",
            (1000.0 * share).ceil() / 10.0
        )
    }
}
