//! Lays a graph's trees out as a plan has them, in an order that shows nothing but their shapes.

use std::collections::HashMap;
use std::ops::Range;
use std::rc::Rc;

use onn_encoding::row::Layout;
use onn_model::limits;
use rand::seq::SliceRandom;
use rand::{CryptoRng, RngExt};

use super::comparisons::{Comparison, of_split};
use super::graph::{Graph, Member, Split};
use crate::error::{Error, Outcome, Unsupported, within};
use crate::import::ensemble::{Mode, Node, Test};
use crate::table::row_size;

/// Splits on one path. Only a cycle comes near it.
const DEPTH: usize = 2048;

#[derive(Default)]
pub struct Forest {
    /// As [`onn_model::Map::Paths`] lists them.
    pub nodes: Vec<u16>,
    /// Those of each split in turn. It turns right where they add up to one more than its offset.
    pub comparisons: Vec<Comparison>,
    pub leaves: Vec<Leaf>,
    /// The leaves of each tree.
    pub trees: Vec<Range<usize>>,
    /// Every split has at least so many comparisons. After an imputer of one value, a threshold takes
    /// up to three, and their number would show its column and roughly where it lies. It follows from
    /// the preparation alone, or it would show that some split reads such a column.
    padded_to: usize,
    /// Those of all leaves.
    votes: usize,
}

pub struct Leaf {
    votes: Votes,
    /// The comparisons of its right turns less those of its left turns, where a row reaches it.
    /// For any other row they come to less.
    pub total_if_reached: i32,
}

/// The graph's sums that a leaf adds to, each with the bits of what it adds.
type Votes = Rc<[(usize, u64)]>;

impl Leaf {
    /// What it adds to which of the graph's sums.
    pub fn votes(&self) -> impl Iterator<Item = (usize, f64)> {
        self.votes
            .iter()
            .map(|&(sum, bits)| (sum, f64::from_bits(bits)))
    }
}

/// Equal subtrees have equal numbers.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Subtree {
    Leaf(Votes),
    Fork(Fork),
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Fork {
    split: Rc<Split>,
    /// The subtree for rows that fail, and that for rows that pass.
    children: [usize; 2],
    mode: Mode,
}

/// The distinct subtrees of a graph.
struct Subtrees<'a> {
    graph: &'a Graph,
    all: Vec<Subtree>,
    numbers: HashMap<Subtree, usize>,
    /// Forests repeat their tests, each of which takes a search.
    splits: HashMap<(u32, Mode, Vec<u64>, bool), Rc<Split>>,
}

impl Forest {
    /// `rng` shuffles the trees, and the two sides of every split.
    pub fn new(graph: &Graph, rng: &mut impl CryptoRng) -> Result<Self, Error> {
        let mut subtrees = Subtrees {
            graph,
            all: Vec::new(),
            numbers: HashMap::new(),
            splits: HashMap::new(),
        };
        let mut roots = Vec::new();
        for member in &graph.members {
            let mut known = vec![None; member.ensemble.nodes.len()];
            for &root in &member.ensemble.roots {
                let root = subtrees.add(member, root, 0, &mut known);
                roots.push(root.map_err(|reason| Unsupported::of(&member.node, reason))?);
            }
        }
        roots.shuffle(rng);
        let layout = graph.row.layout();
        let mut forest = Self {
            padded_to: graph.most_comparisons(),
            ..Self::default()
        };
        for root in roots {
            forest
                .add_tree(&subtrees.all, root, &layout, rng)
                .map_err(|reason| Unsupported::of(&graph.members[0].node, reason))?;
        }
        Ok(forest)
    }

    fn add_tree(
        &mut self,
        subtrees: &[Subtree],
        root: usize,
        layout: &Layout,
        rng: &mut impl CryptoRng,
    ) -> Outcome<()> {
        let first_leaf = self.leaves.len();
        let row_values = row_size(layout);
        let mut pending = vec![(root, 0)];
        while let Some((subtree, total)) = pending.pop() {
            match &subtrees[subtree] {
                Subtree::Leaf(votes) => {
                    self.votes += votes.len();
                    within("values in its leaves", self.votes, limits::WEIGHTS)?;
                    self.nodes.push(0);
                    self.leaves.push(Leaf {
                        votes: votes.clone(),
                        total_if_reached: total,
                    });
                }
                Subtree::Fork(Fork {
                    split,
                    children: [failing, passing],
                    ..
                }) => {
                    let (rightwards, left, right) = if rng.random() {
                        (split.keys.clone(), *failing, *passing)
                    } else {
                        (split.keys.complement(), *passing, *failing)
                    };
                    let (mut comparisons, offset) = of_split(split.column, &rightwards, layout);
                    comparisons.resize(
                        comparisons.len().max(self.padded_to),
                        Comparison::Constant(false),
                    );
                    within(
                        "comparisons in one split",
                        comparisons.len(),
                        u16::MAX.into(),
                    )?;
                    self.nodes.push(comparisons.len() as u16);
                    self.comparisons.extend(comparisons);
                    let weights = row_values.saturating_mul(self.comparisons.len());
                    within("weights", weights, limits::WEIGHTS)?;
                    pending.extend([(right, total + offset + 1), (left, total - offset)]);
                }
            }
            within(
                "comparisons or leaves",
                self.comparisons.len().max(self.leaves.len()),
                limits::CHANNELS,
            )?;
        }
        self.trees.push(first_leaf..self.leaves.len());
        Ok(())
    }
}

impl Subtrees<'_> {
    /// The number of the subtree under a `node`. `known` has those of the member's nodes so far.
    fn add(
        &mut self,
        member: &Member,
        node: usize,
        depth: usize,
        known: &mut [Option<usize>],
    ) -> Outcome<usize> {
        if let Some(number) = known[node] {
            return Ok(number);
        }
        if depth > DEPTH {
            return Err(format!(
                "a tree has a cycle, or is over {DEPTH} splits deep"
            ));
        }
        let subtree = match &member.ensemble.nodes[node] {
            Node::Leaf(votes) => Subtree::Leaf(
                votes
                    .iter()
                    .map(|&(sum, weight)| (member.first_sum + sum, weight.to_bits()))
                    .collect(),
            ),
            Node::Split {
                feature,
                test,
                children: [failing, passing],
            } => {
                let children = [
                    self.add(member, *failing, depth + 1, known)?,
                    self.add(member, *passing, depth + 1, known)?,
                ];
                let split = self.split(member, *feature, test)?;
                Subtree::Fork(self.merged(Fork {
                    split,
                    children,
                    mode: test.mode,
                }))
            }
        };
        let number = *self.numbers.entry(subtree).or_insert_with_key(|subtree| {
            self.all.push(subtree.clone());
            self.all.len() - 1
        });
        known[node] = Some(number);
        Ok(number)
    }

    fn split(&mut self, member: &Member, feature: usize, test: &Test) -> Outcome<Rc<Split>> {
        let feature = member.features[feature];
        let levels = test.levels.iter().map(|level| level.to_bits()).collect();
        let key = (feature.0, test.mode, levels, test.takes_missing);
        if !self.splits.contains_key(&key) {
            self.splits
                .insert(key.clone(), self.graph.split(feature, test)?.into());
        }
        Ok(self.splits[&key].clone())
    }

    /// Exporters write a set as a chain of equalities, each with its own copy of the same subtree.
    /// This makes one split of two links.
    fn merged(&self, fork: Fork) -> Fork {
        match &self.all[fork.children[0]] {
            Subtree::Fork(next)
                if [fork.mode, next.mode] == [Mode::Among; 2]
                    && next.split.column == fork.split.column
                    && next.children[1] == fork.children[1] =>
            {
                let keys = fork.split.keys.union(&next.split.keys);
                Fork {
                    split: Split {
                        column: fork.split.column,
                        keys,
                    }
                    .into(),
                    ..next.clone()
                }
            }
            _ => fork,
        }
    }
}
