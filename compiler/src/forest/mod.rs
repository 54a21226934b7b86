//! Compiles tree ensembles. Nothing is calibrated: every row takes the branches that it takes in the
//! graph, and only the leaves' values are rounded. `docs/trees.md` has the construction.

mod check;
mod comparisons;
mod graph;
mod key_set;
mod leaves;
mod scores;
mod trees;

use std::path::Path;

use onn_encoding::row::Kind as ColumnKind;
use onn_model::{
    Clamp, Coefficients, Head, Input, Model, Op, Output, Parameters, Plan, Report, StageReport,
    Sum, Tensor, Weights,
};

use self::graph::Graph;
use self::leaves::Weighed;
use self::trees::Forest;
use crate::import::features::Preparation;
use crate::onnx::Onnx;
use crate::table::{Columns, Rows};
use crate::{Compiled, Error, GraphError, OptionError, Options, TableError, import};

/// The plan and the weights, as they grow.
struct Stages {
    tensors: Vec<Tensor>,
    ops: Vec<Op>,
    parameters: Vec<Parameters>,
}

impl Stages {
    /// Adds an operation, and gives its tensor.
    fn push(&mut self, op: Op, parameters: Parameters) -> usize {
        self.tensors.push(op.tensor(&self.tensors));
        self.ops.push(op);
        self.parameters.push(parameters);
        self.tensors.len() - 1
    }

    /// Adds a stage that gives 1 where its `sum` is at least 1, and 0 elsewhere.
    fn push_test(&mut self, sum: Sum, coefficients: Coefficients) -> usize {
        let clamp = Clamp {
            sum,
            shift: 0,
            bits: 0,
        };
        self.push(Op::Clamp(clamp), Parameters::Sum(coefficients))
    }
}

pub fn compile(
    mut onnx: Onnx,
    columns: &Columns,
    table: &Path,
    options: &Options,
) -> Result<Compiled, Error> {
    if let Some((name, _)) = options.ranges.first() {
        return Err(TableError::NeedlessRange(name.clone()).into());
    }
    if options.approximate {
        return Err(OptionError::ApproximateTrees.into());
    }
    let preparation = Preparation::new(&onnx, &columns.inputs).map_err(GraphError::too_large)?;
    let (row, places) = columns.row(&preparation, |index| {
        Ok(ColumnKind::Exact {
            is_whole: !columns.all[index].kind.is_float(),
        })
    })?;
    let graph = Graph::new(
        &onnx,
        import::output(&onnx, options)?,
        preparation,
        row,
        places,
    )?;
    let forest = Forest::new(&graph, &mut rand::rng())?;
    let (mut tail, mut task) = scores::read(&mut onnx, &graph, &forest, options)?;

    let inputs = vec![Input::Row(graph.row.clone())];
    let rows = Rows::read(&[table.into()], &inputs, &options.table)?;
    let sums: Vec<Vec<f64>> = rows
        .samples
        .iter()
        .map(|sample| graph.sums(sample))
        .collect();
    if let Head::Values(unscaled) = &task.head {
        rows.check_enough()?;
        task.head = Head::Values(tail.count_in_steps(unscaled, &sums)?);
    }

    let mut stages = Stages {
        tensors: inputs[0].tensors(),
        ops: Vec::new(),
        parameters: Vec::new(),
    };
    let turns = comparisons::add(&mut stages, &graph.row.layout(), &forest.comparisons)?;
    let reached = leaves::add_paths(&mut stages, turns, &forest);
    let Weighed {
        sum,
        coefficients,
        fraction_bits,
    } = leaves::weigh(&stages.tensors, reached, &forest, &tail, &task.head)?;
    stages.parameters.push(Parameters::Sum(coefficients));

    let names = stage_names(stages.ops.len(), graph.row.layout().keys > 0);
    let beyond_limits = |cause| Error::BeyondLimits {
        cause,
        node: graph.name().into(),
    };
    let output = Output {
        sum,
        fraction_bits,
        task,
    };
    let plan = Plan {
        inputs,
        ops: stages.ops,
        output,
        approximate: false,
    };
    let weights = Weights {
        stages: stages.parameters,
        seed: rand::random(),
    };
    let model = Model::new(plan, weights).map_err(beyond_limits)?;

    let expected: Vec<Vec<f64>> = sums.iter().map(|sums| tail.of_sums(sums)).collect();
    let report = Report {
        stages: names
            .into_iter()
            .map(|node| StageReport {
                node,
                saturation: 0.0,
            })
            .collect(),
        ..check::against(&model, &rows, &expected, options.target_agreement()?)?
    };
    Ok(Compiled {
        model: model.with_report(report).map_err(beyond_limits)?,
        files: [options.files(&onnx), rows.files].concat(),
    })
}

/// For a plan of so many operations, and its output.
fn stage_names(ops: usize, has_keys: bool) -> Vec<String> {
    let word = |index: usize| {
        if has_keys {
            format!("splits, word {index} of {}", ops - 1)
        } else {
            "splits".into()
        }
    };
    (1..ops)
        .map(word)
        .chain(["paths".into(), "leaves".into()])
        .collect()
}
