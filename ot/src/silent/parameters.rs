//! The LPN instances, and which one to run next.

use garble_core::Block;

use super::check;
use crate::kernel::GROVE;

/// Regular-noise LPN with one noisy position in each of `trees` runs of `2^depth` rows.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Parameters {
    trees: usize,
    pub depth: usize,
    /// The length of the LPN secret, a power of two.
    pub dimension: usize,
    /// How many instances share one code, each with a secret and trees of its own. It divides
    /// [`GROVE`], so that all the leaves of a tree go to one instance.
    pub instances: usize,
}

// The two smallest sets of emp-ot's "LPN security parameters", which put every attack that it
// counts at 141 bits or more. More trees or deeper ones would make an instance weaker. Its larger
// sets would halve the bytes, but read twice as many cache lines.
const SMALL: Parameters = Parameters {
    trees: 2400,
    depth: 9,
    dimension: 1 << 16,
    instances: 1,
};
const MEDIUM: Parameters = Parameters {
    trees: 2800,
    depth: 10,
    dimension: 1 << 17,
    instances: 1,
};
const _: () = assert!(SMALL.trees.is_multiple_of(GROVE) && MEDIUM.trees.is_multiple_of(GROVE));

/// Every session starts on this.
pub const FIRST: Parameters = SMALL;

// Each ladder ends on 4 MB of secrets. The more instances share those, the fewer cache lines an OT
// reads, and the more bytes it costs.
pub const LEAN: Rungs = &[FIRST, MEDIUM.times(2)];
pub const FAST: Rungs = &[FIRST, SMALL.times(4)];

/// The iterations that a session may run, from the smallest up.
pub type Rungs = &'static [Parameters];

/// A session's place on its rungs, which follows from the sizes of its refills alone.
pub struct Ladder {
    rungs: Rungs,
    /// The OTs that all iterations so far hand out.
    pub made: usize,
    /// The outputs that the last one holds back, so that the next can be one rung up. Before the
    /// first, those of the bootstrap.
    pub held_back: usize,
}

impl Ladder {
    pub fn new(rungs: Rungs) -> Self {
        Self {
            rungs,
            made: 0,
            held_back: FIRST.inputs(),
        }
    }

    /// The next iteration: the smallest that yields `wanted`, or else the largest that can be fed.
    pub fn climb(&mut self, wanted: usize) -> Parameters {
        // A session that has used many OTs is likely to use as many again.
        let demand = wanted.max(self.made);
        let mut rung = 0;
        while rung + 1 < self.rungs.len()
            && self.net(rung) < demand
            && self.holds_back(rung) <= self.held_back
        {
            rung += 1;
        }
        let parameters = self.rungs[rung];
        let unspent = self.held_back - parameters.inputs();
        self.made += unspent + self.net(rung);
        self.held_back = self.holds_back(rung);
        parameters
    }

    fn holds_back(&self, rung: usize) -> usize {
        self.rungs[(rung + 1).min(self.rungs.len() - 1)].inputs()
    }

    fn net(&self, rung: usize) -> usize {
        self.rungs[rung].outputs() - self.holds_back(rung)
    }
}

impl Parameters {
    const fn times(self, instances: usize) -> Self {
        assert!(GROVE.is_multiple_of(instances));
        Self { instances, ..self }
    }

    pub fn groves(self) -> usize {
        self.instances * self.trees / GROVE
    }

    pub fn grove_leaves(self) -> usize {
        GROVE << self.depth
    }

    pub fn outputs(self) -> usize {
        self.groves() * self.grove_leaves()
    }

    /// The OTs in the secrets of all instances.
    pub fn secret(self) -> usize {
        self.instances * self.dimension
    }

    /// The levels of all trees.
    pub fn levels(self) -> usize {
        self.instances * self.trees * self.depth
    }

    /// The OTs that an iteration uses up: the secret, one per level of each tree, and the mask.
    pub fn inputs(self) -> usize {
        self.secret() + self.levels() + check::MASK_OTS
    }

    /// The outputs that are left once the same iteration has been fed again.
    pub fn net(self) -> usize {
        self.outputs() - self.inputs()
    }

    /// An iteration's traffic, both ways.
    pub fn bytes(self) -> usize {
        (self.levels() + check::BLOCKS) * size_of::<Block>()
    }
}
