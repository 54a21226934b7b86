//! A run with controls: mixing them in among the private samples, and taking them out again.
//!
//! Every sample is read before the first is sent, and those that need no query are held back. So
//! neither a pause nor the size of a batch depends on where the controls are.

use std::collections::HashSet;
use std::sync::mpsc::{Receiver, Sender};

use anyhow::{Result, bail, ensure};
use onn_console::evidence::HELD_VALUES;
use onn_console::{place_of, printable};
use rand::seq::SliceRandom;

use super::loader::Loaded;
use crate::Reply;
use crate::controls::Control;
use crate::results::{Asking, Questions, Step};

/// What each sample of a run is, in the order of the answers.
pub(super) struct Order(Vec<Place>);

enum Place {
    Settled(Box<Step>),
    Private,
    Control(Box<Control>),
}

/// All the queries of a run, with the `controls` at secret random places among the `private` samples.
pub(super) fn mix(
    private: Receiver<Loaded>,
    mut controls: Vec<Control>,
    questions: &Questions,
) -> Result<(Vec<Loaded>, Order)> {
    let most = HELD_VALUES / controls[0].content.values.len();
    let private: Vec<_> = private.into_iter().take(most + 1).collect();
    ensure!(
        private.len() <= most,
        "with --controls, a run has at most {most} samples of this model; split them"
    );
    refuse_private_ones(&controls, &private)?;

    let mut rng = rand::rng();
    controls.shuffle(&mut rng);
    let mut is_control = vec![false; private.iter().filter_map(Loaded::new_values).count()];
    is_control.extend(controls.iter().map(|_| true));
    is_control.shuffle(&mut rng);

    let mut is_control = is_control.into_iter();
    let mut queries = Vec::new();
    let mut places = Vec::new();
    let mut private = private.into_iter().peekable();
    loop {
        while let Some(Loaded::Settled(step)) = private.next_if(|one| one.new_values().is_none()) {
            places.push(Place::Settled(step.into()));
        }
        match is_control.next() {
            None => return Ok((queries, Order(places))),
            Some(false) => {
                queries.extend(private.next());
                places.push(Place::Private);
            }
            Some(true) => {
                let control = controls.pop().expect("each has a place");
                let asking = Asking::new(questions, control.origin.clone(), &control.content);
                queries.push(Loaded::New(asking, control.content.values.clone()));
                places.push(Place::Control(control.into()));
            }
        }
    }
}

/// The digests do not depend on the model, so a server cannot make this test a sample for it.
fn refuse_private_ones(controls: &[Control], private: &[Loaded]) -> Result<()> {
    let digests: HashSet<_> = private.iter().filter_map(Loaded::digest).collect();
    if let Some(control) = controls
        .iter()
        .find(|control| digests.contains(&control.content.digest))
    {
        bail!(
            "{}: this control is also among the private samples, and controls are disclosed; nothing was sent",
            printable(place_of(&control.origin))
        );
    }
    Ok(())
}

impl Order {
    /// Passes the `asked` steps on to the `reader` as if there were no controls, and gives the controls' replies.
    pub(super) fn sort(
        self,
        asked: Receiver<Vec<Step>>,
        reader: Sender<Vec<Step>>,
    ) -> Vec<(Control, Reply)> {
        let mut answered = Vec::new();
        let mut places = self.0.into_iter().peekable();
        // The last, empty batch carries what is settled if nothing is asked.
        for batch in asked.into_iter().chain([Vec::new()]) {
            let mut batch = batch.into_iter();
            let mut steps = Vec::new();
            while let Some(place) =
                places.next_if(|place| batch.len() > 0 || matches!(place, Place::Settled(_)))
            {
                match place {
                    Place::Settled(step) => steps.push(*step),
                    Place::Private => steps.extend(batch.next()),
                    Place::Control(control) => {
                        if let Some(Step::Asked(_, reply, _)) = batch.next() {
                            answered.push((*control, reply));
                        }
                    }
                }
            }
            _ = reader.send(steps);
        }
        answered
    }
}
