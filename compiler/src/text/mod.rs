//! Compiles a model that reads a text.

mod input;
mod reading;

use std::path::Path;

use onn_model::Input;
use onn_tokenizer::Tokenizer;

use crate::calibration::{Calibration, Texts};
use crate::import::{self, Imported};
use crate::onnx::{Onnx, read_file};
use crate::{Compiled, Error, FloatModel, HeadKind, Options, Progress, Samples, TextError};

pub fn compile(
    onnx: Onnx,
    tokenizer_path: &Path,
    samples: Samples,
    options: &Options,
    progress: Progress,
) -> Result<Compiled, Error> {
    let (Samples::Table(path) | Samples::Folder(path)) = samples else {
        return Err(TextError::Samples.into());
    };
    options.refuse_for_text()?;
    let limit = onn_encoding::text::MAX_TOKENIZER_BYTES as u64;
    let file = read_file(tokenizer_path, limit)?;
    let tokenizer = Tokenizer::new(&file).map_err(|error| Error::file(tokenizer_path, error))?;

    let scores_tokens = input::scores_tokens(&onnx, &tokenizer, options)?;
    let asked = options.asked_head();
    let options = &Options {
        head: asked.or(scores_tokens.then_some(HeadKind::NextToken)),
        ..options.clone()
    };
    let is_next_token = options.head == Some(HeadKind::NextToken);
    let text = input::text(&onnx, &tokenizer, options)?;
    let imported = import::of_text(&onnx, &text, options)?;
    input::check_padding(&onnx, &imported, &text, &tokenizer)?;
    if is_next_token {
        check_next_token(&imported, &text, options)?;
    } else if asked.is_none() && imported.network.logits() >= text.vocabulary {
        return Err(TextError::UnsettledTokens.into());
    }
    let mut float = FloatModel::new(&onnx, imported, vec![Input::Text(text.clone())], options)?;
    drop(onnx);
    progress("reading the model", 1, 1);

    let rows = reading::read(path, &text, &tokenizer, options)?;
    let texts = Texts {
        input: &text,
        frame: tokenizer.frame(),
        are_prompts: is_next_token,
    };
    let calibration = Calibration::of_texts(rows, &texts, &float.network);
    float.network.leave_out_padding(calibration.sample().images);
    let Compiled { model, files } = float.compile_with(&calibration, None, progress)?;
    let model = model
        .with_tokenizer(file.into())
        .expect("the plan names this file");
    Ok(Compiled { model, files })
}

fn check_next_token(
    imported: &Imported,
    text: &onn_model::Text,
    options: &Options,
) -> Result<(), TextError> {
    let network = &imported.network;
    let vocabulary = text.vocabulary;
    if options.labels.is_some() {
        Err(TextError::LabelledTokens)
    } else if network.logits() < vocabulary {
        let scores = network.logits();
        Err(TextError::FewScores { scores, vocabulary })
    } else if !imported.seen.has_closed_scores {
        Err(TextError::NotCausal)
    } else if [onn_model::Text::RANKS, onn_model::Text::MASK]
        .iter()
        .any(|&input| network.readers()[input].is_empty())
    {
        Err(TextError::NoPositions)
    } else {
        Ok(())
    }
}
