//! Compiles the models in `exports`, which the scripts in `make` wrote along with onnxruntime's
//! answers for the drawings.

mod agreement;
mod operators;
mod refusals;
mod written;

use std::path::{Path, PathBuf};

use clap::Parser;
use onn_compiler::Options;
use onn_model::{Input, scan};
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

fn options(flags: &str) -> Options {
    #[derive(Parser)]
    struct Line {
        #[command(flatten)]
        options: Options,
    }
    Line::parse_from(["compile"].into_iter().chain(flags.split_whitespace())).options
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

fn test_images(input: &Input) -> Vec<Vec<u8>> {
    drawings()
        .skip(CALIBRATION_IMAGES)
        .map(|file| scan::decode(&file, input).unwrap())
        .collect()
}
