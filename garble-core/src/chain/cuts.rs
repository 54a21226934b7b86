//! Where to cut a ripple into pieces, and a piece into levels, so that it sends the fewest bits.

use std::collections::HashMap;

/// The most steps in a level, whose rows double with each.
const LEVEL_STEPS: usize = 5;

/// For each piece, the steps in each of its levels.
pub(super) type Cuts = Vec<Vec<usize>>;

/// The cheapest way through so many `steps` in so many `pieces`, with a level that ends at `tap`.
///
/// # Panics
///
/// Unless there are from 1 to `steps` pieces.
pub(super) fn cheapest(steps: usize, pieces: usize, tap: usize) -> Cuts {
    let mut search = Search {
        tap,
        best: HashMap::new(),
    };
    let mut rest = Rest {
        steps,
        pieces,
        factors: 1,
    };
    let mut cuts: Cuts = Vec::new();
    while rest.steps > 0 {
        let (_, earlier) = search.best(rest).expect("each piece has a step");
        if rest.factors == 1 {
            cuts.insert(0, Vec::new());
        }
        cuts[0].insert(0, rest.steps - earlier.steps);
        rest = earlier;
    }
    cuts
}

/// What is left to cut, working back from the last level.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Rest {
    steps: usize,
    pieces: usize,
    /// What its last level multiplies by: one for itself and each later level of its piece.
    factors: usize,
}

struct Search {
    tap: usize,
    best: HashMap<Rest, Option<(usize, Rest)>>,
}

impl Search {
    /// The fewest bits for `rest`, and what its last level leaves, unless it cannot be cut.
    fn best(&mut self, rest: Rest) -> Option<(usize, Rest)> {
        if rest.pieces > rest.steps || rest.pieces == 0 {
            return (rest.steps == 0 && rest.pieces == 0).then_some((0, rest));
        }
        if let Some(&known) = self.best.get(&rest) {
            return known;
        }
        let after_tap = rest.steps.checked_sub(self.tap).filter(|&steps| steps > 0);
        let mut ways = Vec::new();
        for size in 1..=after_tap.unwrap_or(rest.steps).min(LEVEL_STEPS) {
            let steps = rest.steps - size;
            // A polynomial takes a row for each coefficient but the first, and a level has two.
            let polynomial = ((1 << size) - 1) * rest.factors;
            let continuing = 2 * polynomial - 1;
            let within_piece = Rest {
                steps,
                factors: rest.factors + 1,
                ..rest
            };
            let earlier_piece = Rest {
                steps,
                pieces: rest.pieces - 1,
                factors: 1,
            };
            // The very first level knows its state. That of a later piece takes a row for each factor.
            let opening = if steps == 0 {
                polynomial
            } else {
                continuing + rest.factors
            };
            for (bits, earlier) in [(continuing, within_piece), (opening, earlier_piece)] {
                if let Some((before, _)) = self.best(earlier) {
                    ways.push((before + bits, earlier));
                }
            }
        }
        let best = ways.into_iter().min_by_key(|&(bits, _)| bits);
        self.best.insert(rest, best);
        best
    }
}
