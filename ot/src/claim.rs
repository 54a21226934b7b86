//! Checked OTs, handed out once each, oldest first, and computed where they are used.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use garble_core::Block;
use rayon::prelude::*;

use crate::secret::Secret;
use crate::silent::{Iteration, Leaves};

/// A run of OTs that nothing else holds. It needs neither its party nor the channel, so any thread
/// can draw from it.
#[derive(Default)]
pub struct Claim {
    spans: VecDeque<Span>,
    len: usize,
    /// The grove last grown for the first span.
    leaves: Leaves,
}

/// Some of the OTs of one refill. No two spans overlap.
struct Span {
    source: Source,
    range: Range<usize>,
}

/// A refill that has passed its checks. It is wiped with its last span.
#[derive(Clone)]
pub(crate) enum Source {
    Stored(Arc<Secret>),
    Silent(Arc<Iteration>),
}

impl Claim {
    /// The OTs not yet drawn.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether all are drawn.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Computes the next `out.len()` OTs on this thread: the sender's `q`, each of colour 0, or the
    /// receiver's `t`, whose colour is its choice.
    ///
    /// # Panics
    ///
    /// If fewer are left.
    pub fn draw(&mut self, mut out: &mut [Block]) {
        assert!(out.len() <= self.len, "drew more OTs than were claimed");
        self.len -= out.len();
        while !out.is_empty() {
            let Span { source, range } = &mut self.spans[0];
            let (part, rest) = out.split_at_mut(out.len().min(range.len()));
            match source {
                Source::Stored(ots) => part.copy_from_slice(&ots[range.start..][..part.len()]),
                Source::Silent(iteration) => iteration.fill(range.start, part, &mut self.leaves),
            }
            range.start += part.len();
            if range.start == range.end {
                self.spans.pop_front();
                self.leaves.forget();
            }
            out = rest;
        }
    }

    /// As [`Claim::draw`], on the thread pool.
    pub(crate) fn draw_in_parallel(&mut self, out: &mut [Block]) {
        const SLICE: usize = 1 << 16;
        let slices: Vec<_> = out
            .chunks_mut(SLICE)
            .map(|slice| (self.split_first(slice.len()), slice))
            .collect();
        slices
            .into_par_iter()
            .for_each(|(mut claim, slice)| claim.draw(slice));
    }

    /// The outputs of `source` in `range`, which must be in no other claim.
    pub(crate) fn new(source: Source, range: Range<usize>) -> Self {
        let mut claim = Self::default();
        claim.push(Span { source, range });
        claim
    }

    pub(crate) fn append(&mut self, later: Self) {
        for span in later.spans {
            self.push(span);
        }
    }

    /// Moves the first `count` OTs to a claim of their own.
    pub(crate) fn split_first(&mut self, count: usize) -> Self {
        assert!(count <= self.len, "claimed more OTs than were ready");
        self.len -= count;
        self.leaves.forget();
        let mut first = Self::default();
        while first.len < count {
            let Span { source, range } = &mut self.spans[0];
            let end = range.end.min(range.start + count - first.len);
            first.push(Span {
                source: source.clone(),
                range: range.start..end,
            });
            range.start = end;
            if range.start == range.end {
                self.spans.pop_front();
            }
        }
        first
    }

    fn push(&mut self, span: Span) {
        if !span.range.is_empty() {
            self.len += span.range.len();
            self.spans.push_back(span);
        }
    }
}
