//! Models on rows. Each table in `tables` has onnxruntime's `scores` for each of its rows.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use onn_compiler::{Error, HeadKind, OptionError, Options, Samples, TableError};
use onn_encoding::row::Kind;
use onn_encoding::sample;
use onn_inference::{ClientSession, Protocol, ServerSession, Service, pair};
use onn_model::{Head, Map, Model, Reveal, Scores};
use tempfile::TempDir;

use crate::folder_of;

const TREES: [&str; 21] = [
    "rounded-integers",
    "spelled-sigmoid",
    "large-integers",
    "xgboost-poisson",
    "lightgbm-gamma",
    "xgboost-binary",
    "xgboost-classes",
    "xgboost-value",
    "lightgbm-sets",
    "lightgbm-classes",
    "lightgbm-value",
    "forest-classes",
    "forest-pipeline",
    "boosting",
    "histogram",
    "bagging",
    "tree-values",
    "tree-doubles",
    "tree-zero-is-missing",
    "tree-categories",
    "every-mode",
];

fn file(name: &str, extension: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/tables/{name}.{extension}"))
}

fn ignoring_scores() -> Options {
    Options {
        ignored: vec!["scores".into()],
        ..Options::default()
    }
}

fn compile_on(name: &str, table: &Path, options: &Options) -> Result<Model, Error> {
    onn_compiler::compile(
        &file(name, "onnx"),
        Samples::Table(table),
        options,
        &|_, _, _| {},
    )
    .map(|compiled| compiled.model)
}

fn compile(name: &str) -> Model {
    compile_on(name, &file(name, "csv"), &ignoring_scores())
        .unwrap_or_else(|error| panic!("{name}: {error}"))
}

/// A model's table after an `edit`, in a folder that lasts as long as the first result.
fn edited(name: &str, edit: impl Fn(String) -> String) -> (TempDir, PathBuf) {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("rows.csv");
    std::fs::write(
        &path,
        edit(std::fs::read_to_string(file(name, "csv")).unwrap()),
    )
    .unwrap();
    (folder, path)
}

/// The largest difference from onnxruntime's scores, as a share of the largest score or of 1.
fn worst_error(model: &Model, table: &Path) -> f64 {
    let output = &model.plan().output;
    let options = sample::Options {
        target: vec!["scores".into()],
        ..Default::default()
    };
    let mut worst = 0.0;
    let mut largest = 1.0;
    let mut rows = 0;
    for sample in sample::open(table, &model.plan().inputs, &options) {
        let content = sample.content.unwrap();
        assert_eq!(content.misfit, None);
        let found = output
            .task
            .interpret(&output.logits(&model.evaluate(&content.values)));
        let expected: Vec<f64> = sample.target[0]
            .text
            .split(' ')
            .map(|score| score.parse().unwrap())
            .collect();
        assert_eq!(found.len(), expected.len());
        for (found, expected) in found.iter().zip(expected) {
            worst = (found - expected).abs().max(worst);
            largest = expected.abs().max(largest);
        }
        rows += 1;
    }
    assert!(rows >= 50);
    worst / largest
}

#[test]
fn trees_reach_the_leaves_of_onnxruntime_on_both_sides_of_their_thresholds() {
    for name in TREES {
        let error = worst_error(&compile(name), &file(name, "csv"));
        assert!(error < 1e-5, "{name}: {error}");
    }
}

#[test]
fn both_protocols_give_the_bits_of_a_compiled_forest() {
    for name in [
        "lightgbm-sets",
        "forest-pipeline",
        "tree-doubles",
        "tree-categories",
        "mlp",
    ] {
        let model = compile(name);
        let samples = sample::open(
            &file(name, "csv"),
            &model.plan().inputs,
            &Default::default(),
        );
        let rows: Vec<Vec<u16>> = samples
            .skip(44)
            .take(12)
            .map(|row| row.content.unwrap().values)
            .collect();
        let rows: Vec<&[u16]> = rows.iter().map(Vec::as_slice).collect();
        let reveal = Reveal::Scores;
        let expected = |row: &&[u16]| Ok(model.plan().output.answer(&model.evaluate(row), reveal));
        for protocol in [Protocol::Circuit, Protocol::Layered] {
            let options = onn_inference::Options {
                protocol: Some(protocol),
                reveal,
                public_weights: false,
                noise: None,
            };
            let service = Arc::new(Service::new(model.clone(), options).unwrap());
            let (hint, (near, far)) = (service.hint(), pair());
            std::thread::spawn(move || ServerSession::accept(service, far)?.serve_all());
            let mut client = ClientSession::open(near).unwrap();
            if let Some(hint) = hint {
                client.load_hint(hint).unwrap();
            }
            assert_eq!(
                client.classify(&rows).unwrap(),
                Vec::from_iter(rows.iter().map(expected)),
                "{name}, {protocol}"
            );
        }
    }
}

#[test]
fn networks_on_rows_keep_their_scores() {
    for name in ["logistic", "poisson", "ridge", "mlp", "mlp-value"] {
        let (_folder, half) = edited(name, |text| {
            text.lines().take(51).collect::<Vec<_>>().join("\n")
        });
        let ranges = vec![("marker".into(), [0.0, 40.0])];
        let model = compile_on(
            name,
            &half,
            &Options {
                ranges,
                ..ignoring_scores()
            },
        )
        .unwrap();
        let error = worst_error(&model, &file(name, "csv"));
        assert!(error < 0.03, "{name}: {error}");
    }
}

#[test]
fn a_network_reads_an_image_beside_its_row() {
    let folder = folder_of(100);
    let table = folder.path().join("rows.csv");
    std::fs::copy(file("image-and-row", "csv"), &table).unwrap();
    let model = compile_on("image-and-row", &table, &ignoring_scores()).unwrap();
    assert_eq!(model.plan().inputs.len(), 2);
    let error = worst_error(&model, &table);
    assert!(error < 0.05, "{error}");
}

#[test]
fn a_graph_settles_its_head_and_names_its_classes() {
    let task = |name| compile(name).plan().output.task.clone();
    let forest = task("forest-classes");
    assert_eq!(
        (forest.head, forest.scores),
        (Head::Classes, Scores::Probabilities)
    );
    assert_eq!(forest.labels, ["high", "low", "medium"]);
    let votes = task("bagging");
    assert_eq!(
        (votes.head, votes.scores),
        (Head::YesNo(0.5), Scores::Probabilities)
    );
    let boosted = task("xgboost-binary");
    assert_eq!(
        (boosted.head, boosted.scores),
        (Head::YesNo(0.0), Scores::Logits)
    );
    assert!(matches!(task("every-mode").head, Head::Values(_)));
    assert_eq!(task("poisson").scores, Scores::Logarithms);
    assert_eq!(task("tree-categories").labels, ["0", "1"]);

    let as_classes = Options {
        head: Some(HeadKind::Classes),
        ..ignoring_scores()
    };
    let refusal = compile_on(
        "lightgbm-value",
        &file("lightgbm-value", "csv"),
        &as_classes,
    );
    assert!(matches!(refusal, Err(Error::Head(_))));
}

#[test]
fn the_confidence_of_a_forest_is_its_vote() {
    let model = compile("forest-classes");
    let output = &model.plan().output;
    for sample in sample::open(
        &file("forest-classes", "csv"),
        &model.plan().inputs,
        &Default::default(),
    ) {
        let sums = model.evaluate(&sample.content.unwrap().values);
        let best = output.logits(&sums).into_iter().fold(0.0, f64::max);
        let sixteenths = output.answer(&sums, Reveal::Confidence).sixteenths.unwrap();
        assert!((f64::from(sixteenths) - 16.0 * best).abs() <= 0.5);
    }
}

#[test]
fn columns_have_the_names_and_the_kinds_of_the_graph() {
    let kinds = |name| {
        let model = compile(name);
        let columns = model.plan().row().unwrap().columns.iter();
        Vec::from_iter(columns.map(|column| format!("{}: {}", column.name, column.kind)))
    };
    let categories = [
        r#"ward: one of "0", "1", "2", "3", "4", "5", "6", "7""#,
        r#"smoker: one of "", "daily", "former", "never""#,
    ];
    let of_trees = kinds("forest-pipeline");
    assert_eq!(
        of_trees[..2],
        [
            "age: a whole number",
            "blood_pressure: a number, or missing"
        ]
    );
    assert_eq!(of_trees[4..], categories);
    let of_network = kinds("mlp");
    assert_eq!(of_network[0], "age: a whole number from 0 to 200");
    assert!(of_network[2].ends_with(", or missing") && !of_network[3].ends_with("missing"));
    assert_eq!(kinds("boosting")[1], "blood pressure: a number, or missing");
}

#[test]
fn a_plan_shows_only_the_shapes_of_its_trees() {
    let [one, other] = ["lightgbm-classes"; 2].map(compile);
    let paths = |model: &Model| {
        model.plan().ops[2].sum().unwrap().public_terms[0]
            .map
            .clone()
    };
    assert!(matches!(paths(&one), Map::Paths(_)));
    assert_ne!(paths(&one), paths(&other), "the trees are shuffled");

    // Other features and thresholds on the same columns give the same widths.
    let widths = |model: &Model| {
        let sums = model.plan().sums().take(2);
        Vec::from_iter(sums.map(|(_, sum)| (sum.bits, sum.norm_bits)))
    };
    assert_eq!(widths(&one), widths(&compile("xgboost-value")));
}

#[test]
fn an_imputer_does_not_show_which_splits_read_its_columns() {
    for name in ["tree-zero-is-missing", "unread-imputer"] {
        let model = compile(name);
        let Map::Paths(nodes) = &model.plan().ops[2].sum().unwrap().public_terms[0].map else {
            panic!("the third stage counts turns");
        };
        assert!(
            nodes.iter().all(|comparisons| matches!(comparisons, 0 | 3)),
            "{name}: {nodes:?}"
        );
    }
}

#[test]
fn trees_that_are_ambiguous_or_too_large_are_refused() {
    for (name, reason) in [
        ("two-bases", "which of its base values"),
        ("many-operands", "values in the preparation of its columns"),
    ] {
        let table = file("unread-imputer", "csv");
        let refusal = compile_on(name, &table, &ignoring_scores()).unwrap_err();
        assert!(refusal.to_string().contains(reason), "{name}: {refusal}");
    }
}

#[test]
fn a_set_of_categories_is_one_split() {
    let model = compile("lightgbm-sets");
    let leaves = model.plan().ops[2].sum().unwrap().shape.size();
    assert!(
        leaves <= 5 * 8,
        "five trees of depth 3 have {leaves} leaves"
    );
}

#[test]
fn a_table_that_does_not_suit_the_model_is_refused_with_the_cause() {
    let table = file("boosting", "csv");
    let refusal = compile_on("boosting", &table, &Options::default());
    assert!(matches!(
        refusal,
        Err(Error::Table(TableError::Count {
            needed: 5,
            found: 6,
            ..
        }))
    ));
    let refusal = compile_on(
        "boosting",
        &table,
        &Options {
            mean: vec![0.5],
            ..ignoring_scores()
        },
    );
    assert!(matches!(
        refusal,
        Err(Error::Option(OptionError::NeedsImage("--mean")))
    ));

    let (_folder, renamed) = edited("forest-pipeline", |text| text.replace("smoker", "tobacco"));
    let refusal = compile_on("forest-pipeline", &renamed, &ignoring_scores()).unwrap_err();
    assert!(
        refusal.to_string().contains(r#"no column "smoker""#),
        "{refusal}"
    );

    let (_folder, unknown) = edited("mlp", |text| {
        text.replace("er,0.", "x,0.").replace("daily", "x")
    });
    let refusal = compile_on("mlp", &unknown, &ignoring_scores());
    assert!(matches!(
        refusal,
        Err(Error::Table(TableError::MostlyUnusable { .. }))
    ));
}

#[test]
fn a_wild_value_cannot_flatten_its_column_in_silence() {
    let (_folder, wild) = edited("mlp-value", |text| text + "50,120,1e9,0,1,0\n");
    let refusal = compile_on("mlp-value", &wild, &ignoring_scores());
    assert!(
        matches!(&refusal, Err(Error::Table(TableError::CoarseLevels { name, .. })) if name == "marker"),
        "{refusal:?}"
    );

    let ranges = vec![("marker".into(), [0.0, 40.0])];
    let model = compile_on(
        "mlp-value",
        &wild,
        &Options {
            ranges,
            ..ignoring_scores()
        },
    )
    .unwrap();
    assert!(matches!(
        model.plan().row().unwrap().columns[2].kind,
        Kind::Bounded { high: 40.0, .. }
    ));
}

#[test]
fn nothing_saturates_in_the_corners_of_a_networks_ranges() {
    let ranges = [
        ("age", [0.0, 200.0]),
        ("blood pressure", [0.0, 300.0]),
        ("marker", [0.0, 40.0]),
        ("change", [-20.0, 20.0]),
        ("ward", [0.0, 20.0]),
    ];
    let options = Options {
        ranges: ranges.map(|(name, range)| (name.into(), range)).into(),
        ..ignoring_scores()
    };
    let model = compile_on("mlp-corners", &file("mlp-value", "csv"), &options).unwrap();
    let error = worst_error(&model, &file("mlp-corners", "csv"));
    assert!(error < 0.01, "{error}");
}
