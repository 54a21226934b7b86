//! What a model's owner can set.

use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use onn_model::{Filter, Head};

/// The share of images on which a compiled model must keep the float model's answer, by default.
pub const DEFAULT_AGREEMENT: f64 = 0.98;

/// How a model is compiled. The defaults suit a model that takes pixels from 0 to 1.
#[derive(Clone, Debug, Default, clap::Args)]
#[group(id = "compile-options")]
pub struct Options {
    /// The names of the classes, one a line [default: those in the model, or numbers]
    #[arg(long, value_name = "FILE")]
    pub labels: Option<PathBuf>,
    /// What training subtracted from pixels on a 0..1 scale: one value, or one a channel [default: 0]
    #[arg(
        long,
        value_name = "A,B,C",
        value_delimiter = ',',
        allow_hyphen_values = true
    )]
    pub mean: Vec<f32>,
    /// What training then divided them by; 0.003921569 for a model that takes 0..255 [default: 1]
    #[arg(long, value_name = "A,B,C", value_delimiter = ',')]
    pub std: Vec<f32>,
    /// Scale an image's short side to N and crop its centre [default: scale it to the model's input]
    #[arg(long, value_name = "N")]
    pub resize: Option<usize>,
    /// The side of that crop, which is the model's input size
    #[arg(long, value_name = "N")]
    pub crop: Option<usize>,
    /// The filter for scaling
    #[arg(long, default_value = "bilinear", value_parser = PossibleValuesParser::new(["bilinear", "bicubic"])
        .map(|name| if name == "bicubic" { Filter::Bicubic } else { Filter::Bilinear }))]
    pub filter: Filter,
    /// The image's size, for a model whose input leaves it open or is flat and not square
    #[arg(long, value_name = "HEIGHTxWIDTH", value_parser = parse_size)]
    pub size: Option<[usize; 2]>,
    /// The order of a colour input, where the model does not show it
    #[arg(long, value_name = "ORDER")]
    pub channels: Option<ChannelOrder>,
    /// Feed the model blue, green, red; --mean and --std are then in that order
    #[arg(long)]
    pub bgr: bool,
    /// The output that holds the scores, for a model with several
    #[arg(long, value_name = "NAME")]
    pub output_name: Option<String>,
    /// Read the outputs as one choice among classes, or as independent findings [default: findings after a sigmoid]
    #[arg(long, value_parser = PossibleValuesParser::new(["classes", "findings"])
        .map(|name| if name == "findings" { Head::Findings } else { Head::Classes }))]
    pub head: Option<Head>,
    /// The share of images that must keep the float model's answer, as 0.995 or 99.5% [default: 98%]
    #[arg(long, value_name = "SHARE", value_parser = parse_share)]
    pub agreement: Option<f64>,
    /// Let `circuit` use smaller activations, whose results can be off by one
    #[arg(long)]
    pub approximate: bool,
}

/// Where the channels of a colour input lie.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum ChannelOrder {
    /// Plane by plane, as in PyTorch
    First,
    /// Pixel by pixel, as in Keras and in arrays from PIL
    Last,
}

fn parse_size(text: &str) -> Result<[usize; 2], &'static str> {
    let (height, width) = text.split_once(['x', 'X']).unwrap_or((text, text));
    Some([height.parse().ok(), width.parse().ok()])
        .and_then(|[height, width]| Some([height?, width?]))
        .ok_or("expected a size such as 96x128")
}

fn parse_share(text: &str) -> Result<f64, &'static str> {
    let (digits, is_percent) = text
        .strip_suffix('%')
        .map_or((text, false), |digits| (digits, true));
    let number: f64 = digits
        .parse()
        .map_err(|_| "expected a share such as 0.995 or 99.5%")?;
    Ok(if is_percent || number > 1.0 {
        number / 100.0
    } else {
        number
    })
}
