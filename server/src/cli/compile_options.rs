//! The compiler's options, as `compile` and a server's start-up take them.

use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use onn_compiler::{ChannelOrder, HeadKind, Labels, Options};
use onn_encoding::{Depth, Display, Filter, Stretch, Window, sample};

/// The compiler's options, as words.
#[derive(clap::Args)]
#[command(about = None, long_about = None)]
#[group(id = "compile-options")]
pub struct CompileOptions {
    /// The names of the classes, findings or values, one a line [default: those in the model, or numbers]
    #[arg(long, value_name = "FILE")]
    labels: Option<PathBuf>,
    /// What the outputs mean: one choice, independent findings, a regression's values, or the token
    /// after a text [default: as the graph, the labels or the calibration outputs show]
    #[arg(long, value_parser = one_of(&[
        ("classes", HeadKind::Classes),
        ("findings", HeadKind::Findings),
        ("values", HeadKind::Values),
        ("next-token", HeadKind::NextToken),
    ]))]
    head: Option<HeadKind>,
    /// The tokenizer of a model that reads text; every client gets it
    #[arg(long, value_name = "tokenizer.json")]
    tokenizer: Option<PathBuf>,
    /// The tokens that each text is padded to [default: the length that the graph or the tokenizer fixes]
    #[arg(long, value_name = "N")]
    tokens: Option<usize>,
    /// The first token's number in position_ids, which is 2 for RoBERTa [default: 0, unless the padding is token 1]
    #[arg(long, value_name = "N")]
    first_position: Option<u16>,
    /// The probability above which a finding is present: one for all, or one each [default: the
    /// graph's, or 0.5]
    #[arg(long, value_name = "P,Q,…", value_delimiter = ',')]
    threshold: Vec<f64>,
    /// The unit of the values, such as months: one for all, or one each
    #[arg(long, value_name = "UNIT,…", value_delimiter = ',')]
    unit: Vec<String>,
    /// The calibration table's column of the right answers, or one for each finding or value
    #[arg(long, value_name = "COLUMN")]
    target: Vec<String>,
    /// Its column of ids
    #[arg(long, value_name = "COLUMN")]
    id: Option<String>,
    /// Another of its columns that the model does not read; repeat it for several
    #[arg(long, value_name = "COLUMN")]
    ignore: Vec<String>,
    /// Its column of texts [default: text], or of file names for a model that reads an image too
    /// [default: image, file or path]
    #[arg(long, value_name = "COLUMN")]
    column: Option<String>,
    /// Its sheet, in a workbook that has several
    #[arg(long, value_name = "NAME")]
    sheet: Option<String>,
    /// The numbers that a network takes in a column; repeat it for several [default: those of the
    /// calibration table, and as far again on each side]
    #[arg(long, value_name = "COLUMN=LOW,HIGH", value_parser = parse_range)]
    range: Vec<(String, [f64; 2])>,
    /// What training subtracted from pixels on a 0..1 scale: one value, or one a channel [default: 0]
    #[arg(
        long,
        value_name = "A,B,C",
        value_delimiter = ',',
        allow_hyphen_values = true
    )]
    mean: Vec<f32>,
    /// What training then divided them by; 0.003921569 for a model that takes 0..255 [default: 1]
    #[arg(long, value_name = "A,B,C", value_delimiter = ',')]
    std: Vec<f32>,
    /// Show deep scans in this window, in the modality's units; repeat it for a channel each
    /// [default: as each file says]
    #[arg(long, value_name = "CENTRE,WIDTH", allow_hyphen_values = true, value_delimiter = ';',
        conflicts_with_all = ["depth", "stretch"])]
    window: Vec<Window>,
    /// Or show them from 0 to the largest value of so many bits
    #[arg(long, value_name = "BITS", conflicts_with = "stretch")]
    depth: Option<Depth>,
    /// Or from one percentile of each scan to another
    #[arg(long, value_name = "LOW,HIGH")]
    stretch: Option<Stretch>,
    /// The DICOM modalities that clients accept, or any [default: those of the calibration files]
    #[arg(long, value_name = "CT,…", value_delimiter = ',')]
    modality: Vec<String>,
    /// Scale an image's short side to N and crop its centre [default: scale it to the model's input]
    #[arg(long, value_name = "N")]
    resize: Option<usize>,
    /// The side of that crop, which is the model's input size
    #[arg(long, value_name = "N")]
    crop: Option<usize>,
    /// The filter for scaling
    #[arg(long, default_value = "bilinear",
        value_parser = one_of(&[("bilinear", Filter::Bilinear), ("bicubic", Filter::Bicubic)]))]
    filter: Filter,
    /// The image's size, for a model whose input leaves it open or is flat and not square
    #[arg(long, value_name = "HEIGHTxWIDTH", value_parser = parse_size)]
    size: Option<[usize; 2]>,
    /// The order of a colour input, where the model does not show it: planes first, as in PyTorch, or
    /// last, as in Keras
    #[arg(long, value_name = "ORDER",
        value_parser = one_of(&[("first", ChannelOrder::First), ("last", ChannelOrder::Last)]))]
    channels: Option<ChannelOrder>,
    /// Feed the model blue, green, red; --mean and --std are then in that order
    #[arg(long)]
    bgr: bool,
    /// The output that holds the scores, for a model with several
    #[arg(long, value_name = "NAME")]
    output_name: Option<String>,
    /// The share of samples that must keep the graph's answer, as 0.995 or 99.5% [default: 98%]
    #[arg(long, value_name = "SHARE", value_parser = parse_share)]
    agreement: Option<f64>,
    /// Use cheaper activations, whose results can be off by one
    #[arg(long)]
    approximate: bool,
}

impl CompileOptions {
    /// The same, for the compiler.
    pub fn get(&self) -> Options {
        Options {
            labels: self.labels.clone().map(Labels::File),
            tokenizer: self.tokenizer.clone(),
            tokens: self.tokens,
            first_position: self.first_position,
            mean: self.mean.clone(),
            std: self.std.clone(),
            resize: self.resize,
            crop: self.crop,
            filter: self.filter,
            display: self.display(),
            modalities: self.modalities(),
            size: self.size,
            channels: self.channels,
            bgr: self.bgr,
            output_name: self.output_name.clone(),
            head: self.head,
            thresholds: self.threshold.clone(),
            units: self.unit.iter().map(|unit| unit.trim().into()).collect(),
            agreement: self.agreement,
            approximate: self.approximate,
            table: sample::Options {
                target: self.target.clone(),
                id: self.id.clone(),
                file_column: self.column.clone(),
                sheet: self.sheet.clone(),
                ..sample::Options::default()
            },
            ignored: self.ignore.clone(),
            ranges: self.range.clone(),
        }
    }

    fn display(&self) -> Display {
        match (self.depth, self.stretch) {
            (Some(depth), _) => Display::Depth(depth),
            (_, Some(stretch)) => Display::Stretch(stretch),
            _ if self.window.is_empty() => Display::Own,
            _ => Display::Windows(self.window.clone()),
        }
    }

    fn modalities(&self) -> Option<Vec<String>> {
        let codes: Vec<_> = self
            .modality
            .iter()
            .map(|code| code.trim().to_uppercase())
            .collect();
        if codes.iter().any(|code| code == "ANY") {
            return Some(Vec::new());
        }
        (!codes.is_empty()).then_some(codes)
    }
}

fn one_of<T: Copy + Send + Sync>(
    choices: &'static [(&str, T)],
) -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(choices.iter().map(|(name, _)| *name)).map(|given| {
        let choice = choices.iter().find(|(name, _)| *name == given);
        choice.expect("it is one of them").1
    })
}

fn parse_size(text: &str) -> Result<[usize; 2], &'static str> {
    let (height, width) = text.split_once(['x', 'X']).unwrap_or((text, text));
    let size = height.parse().ok().zip(width.parse().ok());
    size.map(Into::into).ok_or("expected a size such as 96x128")
}

fn parse_range(text: &str) -> Result<(String, [f64; 2]), &'static str> {
    let range = || {
        let (column, ends) = text.rsplit_once('=')?;
        let (low, high) = ends.split_once(',')?;
        let ends: [f64; 2] = [low.trim().parse().ok()?, high.trim().parse().ok()?];
        (ends[0] < ends[1]).then(|| (column.into(), ends))
    };
    range().ok_or("expected a column and two numbers, the lower first, such as age=18,110")
}

fn parse_share(text: &str) -> Result<f64, &'static str> {
    let digits = text.strip_suffix('%');
    let number: f64 = digits
        .unwrap_or(text)
        .parse()
        .map_err(|_| "expected a share such as 0.995 or 99.5%")?;
    Ok(if digits.is_some() || number > 1.0 {
        number / 100.0
    } else {
        number
    })
}
