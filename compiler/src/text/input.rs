//! How many tokens a model reads, and how they are padded.

use onn_encoding::text::{Padding, Tokenize};
use onn_model::Text;
use onn_tokenizer::Tokenizer;

use crate::import::text::Role;
use crate::import::{self, Imported};
use crate::onnx::Onnx;
use crate::{Error, HeadKind, Options, TextError};

/// For a tokenizer that states no padding, the likeliest first. Language models pad with their end.
const PAD_TOKENS: [&str; 7] = [
    "[PAD]",
    "<pad>",
    "<|pad|>",
    "<|padding|>",
    "<|endoftext|>",
    "<|end_of_text|>",
    "</s>",
];

/// RoBERTa and its kin count their positions from the number after this.
const ROBERTAS_PAD: u32 = 1;

/// Whether the graph declares an output with a score for each token of the vocabulary.
pub fn scores_tokens(onnx: &Onnx, tokenizer: &Tokenizer, options: &Options) -> Result<bool, Error> {
    let name = import::output(onnx, options)?;
    let declared = onnx.graph.output.iter().find(|output| output.name == name);
    let width = declared.and_then(|output| *output.tensor_type()?.dims().last()?);
    Ok(width.is_some_and(|width| width >= tokenizer.vocabulary()))
}

pub fn text(onnx: &Onnx, tokenizer: &Tokenizer, options: &Options) -> Result<Text, Error> {
    let stated = tokenizer.padding();
    let tokens = match (import::text::fixed_tokens(onnx)?, options.tokens) {
        (Some(fixed), Some(asked)) if fixed != asked => Err(TextError::OtherTokens(fixed)),
        (fixed, asked) => fixed
            .or(asked)
            .or(stated.and_then(|stated| stated.length))
            .ok_or(TextError::NoTokens),
    }?;
    let usual_pad = || PAD_TOKENS.iter().find_map(|token| tokenizer.id_of(token));
    let text = Text {
        tokens,
        vocabulary: tokenizer.vocabulary(),
        pad_id: stated
            .map(|stated| stated.id)
            .or_else(usual_pad)
            .ok_or(TextError::NoPadToken)?,
        // The scores after the last place are then those after the last token.
        padding: match options.head {
            Some(HeadKind::NextToken) => Padding::Left,
            _ => stated.map_or(Padding::Right, |stated| stated.side),
        },
        tokenizer_digest: tokenizer.digest(),
    };
    text.validate().map_err(TextError::Invalid)?;
    let takes_positions = import::text::takes(onnx, Role::Positions);
    match options.first_position {
        None if takes_positions && text.pad_id == ROBERTAS_PAD => {
            Err(TextError::FirstPosition.into())
        }
        Some(_) if !takes_positions => Err(TextError::NoPositionInput.into()),
        _ => Ok(text),
    }
}

/// Refuses a graph whose answers would differ from those that its owner sees, because of the padding.
pub fn check_padding(
    onnx: &Onnx,
    imported: &Imported,
    text: &Text,
    tokenizer: &Tokenizer,
) -> Result<(), Error> {
    let readers = imported.network.readers();
    let sees_padding = [Text::RANKS, Text::MASK].map(|input| !readers[input].is_empty());
    if !sees_padding.contains(&true) && import::text::fixed_tokens(onnx)?.is_none() {
        return Err(TextError::NoMask.into());
    }
    let (before, after) = tokenizer.frame();
    let is_in_texts =
        [before, after].concat().contains(&text.pad_id) || !tokenizer.is_special(text.pad_id);
    if imported.seen.compares_tokens && is_in_texts {
        return Err(TextError::PadInTexts.into());
    }
    Ok(())
}
