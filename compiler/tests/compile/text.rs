//! Small trained models of text follow onnxruntime, on texts longer than any of their calibration.

use std::path::PathBuf;
use std::sync::Arc;

use onn_compiler::{Error, HeadKind, OptionError, Options, Samples, TextError};
use onn_encoding::sample;
use onn_encoding::text::Padding;
use onn_model::{Model, Op};
use onn_tokenizer::Tokenizer;

use crate::{export, recorded, winner};

const TOKENS: usize = 24;
const HEADS: usize = 2;

fn options() -> Options {
    Options {
        tokenizer: Some(export("notes-tokenizer.json")),
        tokens: Some(TOKENS),
        ..Options::default()
    }
}

fn classes() -> Options {
    Options {
        head: Some(HeadKind::Classes),
        ..options()
    }
}

/// The tokenizer pads with token 1, so a graph that takes positions needs their start.
fn positions_from(first: u16) -> Options {
    Options {
        first_position: Some(first),
        ..options()
    }
}

fn compile_on(name: &str, samples: Samples, options: &Options) -> Result<Model, Error> {
    let onnx = export(&format!("{name}.onnx"));
    onn_compiler::compile(&onnx, samples, options, &|_, _, _| {}).map(|compiled| compiled.model)
}

fn compile(name: &str, options: &Options) -> Result<Model, Error> {
    let table = export("notes-calibration.csv");
    compile_on(name, Samples::Table(&table), options)
}

/// Compiles it, and holds its answers and probabilities to onnxruntime's.
fn check(name: &str, options: &Options) -> Model {
    let model = compile(name, options).unwrap_or_else(|error| panic!("{name}: {error}"));
    let plan = model.plan();
    let output = &model.plan().output;
    let reading = sample::Options {
        tokenizer: Some(Arc::new(
            Tokenizer::new(model.tokenizer().unwrap()).unwrap(),
        )),
        ..sample::Options::default()
    };
    let texts = Vec::from_iter(sample::open(
        &export("notes-test.csv"),
        &plan.inputs,
        &reading,
    ));
    let recorded = recorded(name);
    assert_eq!(recorded.len(), texts.len() * output.task.labels.len());
    let mut agreed = 0;
    let mut worst = 0f64;
    for (text, expected) in texts.iter().zip(recorded.chunks(output.task.labels.len())) {
        let content = text.content.as_ref().unwrap();
        assert_eq!(content.misfit, None);
        let logits = output.logits(&model.evaluate(&content.values));
        agreed += usize::from(output.task.head.decide(&logits) == [winner(expected)]);
        for (found, &expected) in output.task.interpret(&logits).iter().zip(expected) {
            worst = worst.max((found - f64::from(expected)).abs());
        }
    }
    println!(
        "{name}: {agreed} agree, off by {worst:.3}, {} stages",
        plan.ops.len()
    );
    assert!(agreed * 100 >= texts.len() * 98, "{name}: {agreed} agree");
    assert!(worst < 0.15, "{name}: a probability is off by {worst}");
    model
}

#[test]
fn bert() {
    for exporter in ["script", "dynamo", "opset-23"] {
        let model = check(&format!("bert-{exporter}"), &classes());
        assert_eq!(model.plan().text().unwrap().padding, Padding::Right);
    }
}

#[test]
fn distilbert() {
    check("distilbert-dynamo", &classes());
}

#[test]
fn roberta_counts_its_positions_from_the_tokens() {
    for exporter in ["script", "dynamo"] {
        let model = check(&format!("roberta-{exporter}"), &classes());
        // As flags of the mask, trained positions would shape the plan.
        let reads_ranks = |op: &Op| op.inputs().contains(&onn_model::Text::RANKS);
        assert!(model.plan().ops.iter().any(reads_ranks));
    }
}

#[test]
fn a_causal_classifier_reads_the_last_token() {
    for exporter in ["script", "dynamo"] {
        check(&format!("gpt2-classifier-{exporter}"), &classes());
    }
}

#[test]
fn means_and_maxima_leave_the_padding_out() {
    check("mean-pooled-dynamo", &classes());
    check("text-cnn-dynamo", &classes());
}

#[test]
fn a_language_model_gives_the_next_token_unasked() {
    for name in ["llama-dynamo", "gpt2-script", "gpt2-opset-23"] {
        let model = check(name, &positions_from(0));
        assert!(model.plan().output.task.is_next_token);
        assert_eq!(model.plan().text().unwrap().padding, Padding::Left);
    }
}

#[test]
fn a_causal_mask_halves_the_scores_and_the_last_block_has_one_row() {
    let model = check("gpt2-dynamo", &positions_from(0));
    let masked = |op: &Op| {
        let sum = op.sum().filter(|sum| !sum.public_terms.is_empty())?;
        Some(sum.shape.size() / HEADS)
    };
    let sizes = Vec::from_iter(model.plan().ops.iter().filter_map(masked));
    // Each row of an odd length repeats one score.
    let triangle = TOKENS * (TOKENS + 1) / 2 + TOKENS / 2;
    assert_eq!(sizes, [triangle, triangle, TOKENS, TOKENS]);
}

#[test]
fn a_folder_of_texts_calibrates_too() {
    let folder = tempfile::tempdir().unwrap();
    let table = std::fs::read_to_string(export("notes-calibration.csv")).unwrap();
    for (number, text) in table.lines().skip(1).enumerate() {
        std::fs::write(folder.path().join(format!("{number:03}.TXT")), text).unwrap();
    }
    let of_folder = compile_on(
        "text-cnn-dynamo",
        Samples::Folder(folder.path()),
        &classes(),
    );
    let of_table = compile("text-cnn-dynamo", &classes());
    assert_eq!(of_folder.unwrap().plan(), of_table.unwrap().plan());
}

fn refusal(name: &str, options: &Options) -> TextError {
    match compile(name, options) {
        Err(Error::Text(error)) => error,
        other => panic!("{other:?}"),
    }
}

#[test]
fn what_would_change_the_answers_is_refused() {
    assert_eq!(
        refusal("gpt2-without-positions", &options()),
        TextError::NoPositions
    );
    let with_tokens = |tokens| Options {
        tokens,
        ..classes()
    };
    assert_eq!(
        refusal("bert-script", &with_tokens(None)),
        TextError::NoTokens
    );
    assert_eq!(
        refusal("bert-dynamo", &with_tokens(Some(8))),
        TextError::OtherTokens(TOKENS)
    );
    let next_token = Options {
        head: Some(HeadKind::NextToken),
        ..options()
    };
    let few_scores = refusal("bert-dynamo", &next_token);
    assert!(matches!(few_scores, TextError::FewScores { scores: 3, .. }));
    assert!(matches!(
        compile("bert-dynamo", &Options::default()),
        Err(Error::Option(OptionError::NeedsTokenizer(_)))
    ));
}

/// Options with these texts replaced in the tokenizer's file.
fn with_tokenizer(folder: &tempfile::TempDir, changes: &[(&str, &str)]) -> Options {
    let mut file = std::fs::read_to_string(export("notes-tokenizer.json")).unwrap();
    for (from, to) in changes {
        assert!(file.contains(from));
        file = file.replace(from, to);
    }
    let path: PathBuf = folder.path().join("tokenizer.json");
    std::fs::write(&path, file).unwrap();
    Options {
        tokenizer: Some(path),
        ..classes()
    }
}

#[test]
fn another_models_tokenizer_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let larger = with_tokenizer(&folder, &[(r#""seen":"#, r#""heard":20,"seen":"#)]);
    let error = compile("bert-dynamo", &larger).unwrap_err().to_string();
    assert!(
        error.contains("embeddings for 20 tokens, and the tokenizer has 21"),
        "{error}"
    );

    let unpadded = with_tokenizer(&folder, &[("[PAD]", "[MASK]")]);
    assert_eq!(refusal("bert-dynamo", &unpadded), TextError::NoPadToken);
}

#[test]
fn positions_are_not_guessed_where_the_padding_is_robertas() {
    assert_eq!(refusal("gpt2-dynamo", &options()), TextError::FirstPosition);
    assert_eq!(
        refusal("bert-dynamo", &positions_from(0)),
        TextError::NoPositionInput
    );
    // The model has embeddings for two positions more than it has tokens.
    assert!(compile("gpt2-dynamo", &positions_from(2)).is_ok());
    assert!(compile("gpt2-dynamo", &positions_from(3)).is_err());
}

#[test]
fn tokens_pick_only_from_a_table() {
    let error = compile("nodes-picked-by-tokens", &classes())
        .unwrap_err()
        .to_string();
    assert!(
        error.contains("the numbers of tokens can only be"),
        "{error}"
    );
}
