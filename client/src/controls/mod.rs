//! Controls: samples that are no secret, asked blind among private ones and then proved.
//!
//! A server that serves another model than the committed one is caught as often as the two differ on
//! such samples. So nothing may show which queries are controls before their answers are in. Then all
//! are disclosed, whatever they were answered, and without their places or their answers.

mod spent;
mod verdict;

use std::collections::HashSet;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use onn_console::evidence::read_all;
use onn_console::note;
use onn_proof::Sample;
use rand::seq::SliceRandom;

pub(crate) use self::spent::Spent;
pub(crate) use self::verdict::Verdict;
use crate::results::shows_detail;
use crate::sample::{self, Content, Likeness, Origin};
use crate::{Client, Reply, ServedModel};

#[derive(Clone)]
pub(crate) struct Control {
    pub(crate) origin: Origin,
    pub(crate) content: Content,
}

impl Control {
    /// Whether a private sample of the `model` with that `likeness` and these `values` is this one again.
    ///
    /// Values count only for a detailed scan. Were they coarser, the server could test for them.
    pub(crate) fn is_copy_of(
        &self,
        model: &ServedModel,
        likeness: &Likeness,
        values: &[u16],
    ) -> bool {
        let is_detailed = model.plan().image().is_some_and(shows_detail);
        self.content.likeness.is_like(likeness) || (is_detailed && self.content.values == values)
    }
}

/// The different samples under `paths` that no server has seen.
pub(crate) fn read(
    model: &ServedModel,
    paths: &[PathBuf],
    options: &sample::Options,
    spent: &Spent,
) -> Result<Vec<Control>> {
    ensure!(
        !model.plan().approximate,
        "this model is approximate, so its private answers may differ from proved ones; it takes no --controls"
    );
    ensure!(
        model.noise().is_none(),
        "this server adds noise, so no private answer can be held to a proved one; it takes no --controls"
    );
    ensure!(
        options.fitting.new_tokens <= 1,
        "controls test only the first token, so they cannot be used with --generate"
    );
    // A table of controls needs no ids.
    let options = sample::Options {
        id: None,
        keeps_likeness: true,
        ..options.clone()
    };
    let all = read_all(model.plan(), sample::Source::files(paths), &options)
        .context("cannot use the controls")?;
    let count = all.len();
    let disclosed = spent.all()?;
    let mut seen = HashSet::new();
    let controls: Vec<_> = all
        .into_iter()
        .filter(|(_, content)| !disclosed.has(content) && seen.insert(spent::of_values(content)))
        .map(|(case, content)| Control {
            origin: case.origin,
            content,
        })
        .collect();
    ensure!(
        !controls.is_empty(),
        "every control has been disclosed before, so the server would know it; give new ones"
    );
    if let left_out @ 1.. = count - controls.len() {
        note(format_args!(
            "controls that are spent or repeated, and are left out: {left_out}"
        ));
    }
    Ok(controls)
}

/// Discloses controls that one `model` has answered, and compares those answers with the proved ones.
///
/// Nothing is compared until the last proof is in, so that no answer can affect what the server sees.
pub(crate) fn check(
    client: &Client,
    model: &ServedModel,
    spent: &Spent,
    mut answered: Vec<(Control, Reply)>,
) -> Result<Verdict> {
    answered.shuffle(&mut rand::rng());
    let known_before = spent.add(answered.iter().map(|(control, _)| &control.content))?;
    let prove = |part: &[(Control, Reply)]| {
        let samples: Vec<_> = part
            .iter()
            .map(|(control, _)| Sample::new(&control.content.values))
            .collect();
        client.disclose(model, &samples)
    };
    let parts = answered.chunks(model.disclosure_limit());
    let proofs: Vec<_> = parts.clone().map(prove).collect();

    let mut verdict = Verdict::default();
    for (part, proof) in parts.zip(proofs) {
        let proved = match proof {
            Ok(disclosure) => disclosure.answers,
            Err(error) => {
                verdict.add_unproved(part.len(), &error);
                continue;
            }
        };
        for ((control, reply), proved) in part.iter().zip(proved) {
            if reply.open().ok() != Some(proved) {
                verdict.add_mismatch(&control.origin);
            } else if !known_before.has(&control.content) {
                // Another run may have disclosed it meanwhile, and a match then shows nothing.
                verdict.matched += 1;
            }
        }
    }
    Ok(verdict)
}
