//! A plan and a question, as a graph of linear maps and [gadgets](Gadget).
//!
//! Only gadgets have a witness. Every other value is linear in those and in the samples.

mod answer;
mod gadget;
mod linear;
mod table;
mod witness;

use onn_model::{Max, Op, Plan, Sum, Tensor};

pub use self::answer::read_answer;
use self::gadget::Clamping;
pub use self::gadget::{Gadget, Source};
pub use self::linear::{Linear, Map, Part};
use self::table::Tables;
pub use self::table::{Row, Table};
pub use self::witness::Witness;
use crate::{Error, Question, Result, limits};

pub struct Program<'a> {
    pub plan: &'a Plan,
    pub question: Question,
    pub tensors: Vec<Tensor>,
    /// Each reads earlier ones only. The last is what the question asks for.
    pub nodes: Vec<Node>,
    /// The node of each tensor.
    pub tensor_nodes: Vec<usize>,
    pub tables: Tables,
}

/// A list of integers, for each sample.
pub struct Node {
    pub size: usize,
    pub step: Step,
}

pub enum Step {
    /// A sample's values from this one on.
    Input {
        start: usize,
    },
    /// What the model should decide about a sample.
    Truth,
    Linear(Linear),
    Gadget(Gadget),
}

impl<'a> Program<'a> {
    /// For a valid `plan`, and a `question` that suits it.
    pub fn new(plan: &'a Plan, question: Question) -> Result<Self> {
        let tensors = plan.tensors();
        limits::check_vectors(plan, &tensors)?;
        let mut program = Self {
            plan,
            question,
            tensors,
            nodes: Vec::new(),
            tensor_nodes: Vec::new(),
            tables: Tables::default(),
        };
        let mut start = 0;
        for tensor in plan.input_tensors() {
            let node = program.push(tensor.shape.size(), Step::Input { start });
            program.tensor_nodes.push(node);
            start += tensor.shape.size();
        }
        for (stage, op) in plan.ops.iter().enumerate() {
            let node = program.operation(stage, op);
            program.tensor_nodes.push(node);
        }
        let asked = program.answer();
        debug_assert_eq!(asked, program.nodes.len() - 1);
        program.check_live_values()?;
        Ok(program)
    }

    /// The sum of a stage that has one.
    pub fn sum(&self, stage: usize) -> &'a Sum {
        let inner = self.plan.ops.get(stage).and_then(Op::sum);
        inner.unwrap_or(&self.plan.output.sum)
    }

    /// Each with the number of its node.
    pub fn gadgets(&self) -> impl Iterator<Item = (usize, &Gadget)> {
        self.nodes
            .iter()
            .enumerate()
            .filter_map(|(index, node)| match &node.step {
                Step::Gadget(gadget) => Some((index, gadget)),
                _ => None,
            })
    }

    /// For each node, those that no later one reads.
    pub fn last_reads(&self) -> Vec<Vec<usize>> {
        let mut last_readers: Vec<_> = (0..self.nodes.len()).collect();
        for (reader, node) in self.nodes.iter().enumerate() {
            for input in self.inputs(node) {
                last_readers[input] = reader;
            }
        }
        let mut last_reads = vec![Vec::new(); self.nodes.len()];
        for (node, reader) in last_readers.into_iter().enumerate() {
            last_reads[reader].push(node);
        }
        last_reads
    }

    fn inputs(&self, node: &Node) -> Vec<usize> {
        match &node.step {
            Step::Input { .. } | Step::Truth => Vec::new(),
            Step::Linear(linear) => linear.parts.iter().map(|part| part.input).collect(),
            Step::Gadget(gadget) => match gadget.source {
                Source::Node(input) => vec![input],
                Source::Sum(stage) => self
                    .sum(stage)
                    .inputs()
                    .into_iter()
                    .map(|tensor| self.tensor_nodes[tensor])
                    .collect(),
            },
        }
    }

    fn check_live_values(&self) -> Result<()> {
        let mut live = 0;
        for (node, finished) in self.nodes.iter().zip(self.last_reads()) {
            live += node.size;
            if live > limits::LIVE_VALUES {
                return Err(Error::LargeModel);
            }
            for node in finished {
                live -= self.size(node);
            }
        }
        Ok(())
    }

    fn operation(&mut self, stage: usize, op: &Op) -> usize {
        match op {
            Op::Clamp(clamp) => {
                let clamping = Clamping {
                    width: clamp.sum.bits,
                    shift: clamp.shift,
                    bits: clamp.bits,
                };
                self.clamp(Source::Sum(stage), clamping)
            }
            Op::Max(max) => self.sliding_maximum(max),
            Op::Table(table) => {
                let entries = self.tensors[table.input].largest as usize + 1;
                self.look_up(
                    self.tensor_nodes[table.input],
                    Table::Secret {
                        stage,
                        entries,
                        bits: table.bits,
                    },
                )
            }
            Op::Gather(gather) => {
                let input = self.tensor_nodes[gather.input];
                let sources = gather.view.sources(self.size(input));
                // Padding picks an index beyond the input, which reads zero.
                let picks = sources.into_iter().map(|source| source.unwrap_or(u32::MAX));
                self.pick(input, picks.collect(), Vec::new())
            }
        }
    }

    fn sliding_maximum(&mut self, max: &Max) -> usize {
        let input = self.tensors[max.input];
        let sources = (0..max.axis.size).flat_map(|tap| max.sources(input.shape, tap));
        let picks = sources.map(|source| source as u32).collect();
        let taps = self.pick(self.tensor_nodes[max.input], picks, Vec::new());
        self.maximum(taps, max.axis.size, input.width())
    }

    /// The greatest at each place of a node's equal `runs`, whose values differ by less than `2^bits`.
    ///
    /// It is a tournament in which `a` and `b` give `a + max(b − a, 0)`, so the maximum is attained.
    fn maximum(&mut self, mut node: usize, mut runs: usize, bits: u32) -> usize {
        let run = self.size(node) / runs;
        while runs > 1 {
            let winners = runs.div_ceil(2);
            let second_half = Part {
                input: node,
                factor: 1,
                map: Map::From(winners * run),
            };
            let leads = self.linear(
                runs / 2 * run,
                vec![second_half, Part::scaled(node, -1)],
                Vec::new(),
            );
            let positive_part = Clamping {
                width: bits + 1,
                shift: 0,
                bits,
            };
            let gains = self.clamp(Source::Node(leads), positive_part);
            node = self.linear(
                winners * run,
                vec![Part::scaled(node, 1), Part::scaled(gains, 1)],
                Vec::new(),
            );
            runs = winners;
        }
        node
    }

    fn size(&self, node: usize) -> usize {
        self.nodes[node].size
    }

    fn push(&mut self, size: usize, step: Step) -> usize {
        self.nodes.push(Node { size, step });
        self.nodes.len() - 1
    }
}
