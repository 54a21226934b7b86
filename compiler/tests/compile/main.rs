//! Compiles the models in `exports`, which the scripts in `make` wrote along with onnxruntime's
//! answers for the drawings.

mod agreement;
mod attention;
mod costs;
mod evidence;
mod heads;
mod loading;
mod operators;
mod refusals;
mod tables;
mod text;
mod values;
mod written;

use std::fmt::Debug;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use onn_compiler::{ChannelOrder, Error, FloatModel, HeadKind, Options, Samples};
use onn_encoding::scan;
use onn_model::{Image, Model};
use tempfile::TempDir;

const SIDE: u32 = 16;
const CALIBRATION_IMAGES: usize = 100;

fn export(file: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/exports")
        .join(file)
}

fn floats(bytes: &[u8]) -> Vec<f32> {
    let words = bytes.as_chunks().0.iter();
    words.copied().map(f32::from_le_bytes).collect()
}

/// onnxruntime's probabilities for each test image in turn.
fn recorded(name: &str) -> Vec<f32> {
    floats(&std::fs::read(export(&format!("{name}.f32"))).unwrap())
}

/// Of several that tie, the first wins.
fn winner(scores: &[f32]) -> usize {
    let is_largest = |own: &f32| scores.iter().all(|other| other <= own);
    scores.iter().position(is_largest).unwrap()
}

/// Options from flags as the command line spells them, each with a value.
fn options(flags: &str) -> Options {
    fn list<T: FromStr<Err: Debug>>(text: &str) -> Vec<T> {
        let items = text.split([',', 'x']);
        items.map(|item| item.parse().unwrap()).collect()
    }
    let mut options = Options::default();
    let words: Vec<&str> = flags.split_whitespace().collect();
    for &[flag, value] in words.as_chunks().0 {
        match (flag, value) {
            ("--mean", _) => options.mean = list(value),
            ("--std", _) => options.std = list(value),
            ("--resize", _) => options.resize = list(value).pop(),
            ("--crop", _) => options.crop = list(value).pop(),
            ("--size", _) => options.size = list(value).try_into().ok(),
            ("--channels", "first") => options.channels = Some(ChannelOrder::First),
            ("--channels", "last") => options.channels = Some(ChannelOrder::Last),
            ("--output-name", _) => options.output_name = Some(value.into()),
            ("--agreement", _) => options.agreement = list(value).pop(),
            ("--head", "classes") => options.head = Some(HeadKind::Classes),
            ("--head", "findings") => options.head = Some(HeadKind::Findings),
            ("--head", "values") => options.head = Some(HeadKind::Values),
            ("--threshold", _) => options.thresholds = list(value),
            ("--unit", _) => options.units = list(value),
            _ => panic!("{flag} {value} is not known"),
        }
    }
    options
}

fn load(name: &str, flags: &str) -> Result<FloatModel, Error> {
    FloatModel::load(&export(&format!("{name}.onnx")), &options(flags))
}

fn compile(onnx: &Path, images: &Path, options: &Options) -> Result<Model, Error> {
    onn_compiler::compile(onnx, Samples::Folder(images), options, &|_, _, _| {})
        .map(|compiled| compiled.model)
}

/// Every drawing as a PNG file's contents, those for calibration first.
fn drawings() -> impl Iterator<Item = Vec<u8>> {
    let sheet = image::open(export("drawings.png")).unwrap();
    (0..sheet.height() / SIDE).map(move |index| {
        let mut file = std::io::Cursor::new(Vec::new());
        sheet
            .crop_imm(0, index * SIDE, SIDE, SIDE)
            .write_to(&mut file, image::ImageFormat::Png)
            .unwrap();
        file.into_inner()
    })
}

fn folder_of(count: usize) -> TempDir {
    let folder = TempDir::new().unwrap();
    for (index, file) in drawings().take(count).enumerate() {
        std::fs::write(folder.path().join(format!("{index:03}.png")), file).unwrap();
    }
    folder
}

fn test_images(input: &Image) -> Vec<Vec<u8>> {
    drawings()
        .skip(CALIBRATION_IMAGES)
        .map(|file| scan::decode(&file, input).unwrap())
        .collect()
}
