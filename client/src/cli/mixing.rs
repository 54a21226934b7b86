//! A run with controls: mixing them in among the private samples, and taking them out again.
//!
//! Every sample is read before the first is sent, and those that need no query are held back. So
//! neither a pause nor the size of a batch depends on where the controls are.

use std::collections::{HashMap, VecDeque};
use std::sync::mpsc::Receiver;

use anyhow::{Result, bail, ensure};
use onn_console::evidence::HELD_VALUES;
use onn_console::{place_of, printable};

use super::loader::Loaded;
use crate::controls::Control;
use crate::results::{Asking, Questions, Step};
use crate::{Reply, ServedModel};

/// What it takes to undo the mixing.
pub(super) struct Order {
    /// Each sample that needs no query, with the number of private queries before it.
    settled: VecDeque<(usize, Step)>,
    /// By their digests, which no private sample has.
    controls: HashMap<[u8; 32], Control>,
}

/// All the queries of a run, with the `controls` at secret random places among the `private` samples.
pub(super) fn mix(
    private: Receiver<Loaded>,
    mut controls: Vec<Control>,
    model: &ServedModel,
    questions: &Questions,
) -> Result<(Vec<Loaded>, Order)> {
    let most = HELD_VALUES / controls[0].content.values.len();
    let private: Vec<_> = private.into_iter().take(most + 1).collect();
    ensure!(
        private.len() <= most,
        "with --controls, a run has at most {most} samples of this model; split them"
    );
    refuse_private_ones(model, &controls, &private)?;

    let mut queries = Vec::new();
    let mut settled = VecDeque::new();
    for loaded in private {
        match loaded {
            Loaded::Settled(step) => settled.push_back((queries.len(), step)),
            query => queries.push(query),
        }
    }
    if queries.is_empty() {
        controls.clear();
    }
    // Each goes to a uniform place, so all orders that keep the private samples' own are equally likely.
    for control in &controls {
        let asking = Asking::new(questions, control.origin.clone(), &control.content);
        let place = rand::random_range(0..=queries.len());
        queries.insert(place, Loaded::New(asking, control.content.values.clone()));
    }
    let by_digest = |control: Control| (control.content.digest, control);
    let controls = controls.into_iter().map(by_digest).collect();
    Ok((queries, Order { settled, controls }))
}

fn refuse_private_ones(
    model: &ServedModel,
    controls: &[Control],
    private: &[Loaded],
) -> Result<()> {
    let is_private = |control: &&Control| {
        private.iter().any(|one| match one {
            Loaded::New(asking, values) => control.is_copy_of(model, &asking.likeness, values),
            Loaded::Settled(_) => false,
        })
    };
    if let Some(control) = controls.iter().find(is_private) {
        bail!(
            "{}: this control is also among the private samples, and controls are disclosed; nothing was sent",
            printable(place_of(&control.origin))
        );
    }
    Ok(())
}

impl Order {
    /// Passes the `asked` steps on to the `reader` as if there were no controls, and gives the controls' replies.
    pub(super) fn unmix(
        mut self,
        asked: Receiver<Vec<Step>>,
        reader: impl Fn(Vec<Step>),
    ) -> Vec<(Control, Reply)> {
        let mut answered = Vec::new();
        let mut passed = 0;
        reader(self.settled_after(0).collect());
        for batch in asked {
            let mut steps = Vec::new();
            for step in batch {
                match step {
                    Step::Asked(asking, reply, _) if self.controls.contains_key(&asking.digest) => {
                        let control = self.controls.remove(&asking.digest);
                        answered.extend(control.map(|control| (control, reply)));
                    }
                    private => {
                        passed += 1;
                        steps.push(private);
                        steps.extend(self.settled_after(passed));
                    }
                }
            }
            reader(steps);
        }
        answered
    }

    fn settled_after(&mut self, queries: usize) -> impl Iterator<Item = Step> {
        let count = self
            .settled
            .partition_point(|&(before, _)| before <= queries);
        self.settled.drain(..count).map(|(_, step)| step)
    }
}
