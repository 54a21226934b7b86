//! Each operator either computes what onnxruntime does, or is refused for a stated cause.
//! `make/from_operators.py` lists the cases, and `make/cases.py` describes their file.

use std::fs;

use onn_compiler::{FloatModel, Samples};
use rand::prelude::*;
use rand::rngs::ChaCha8Rng;
use rayon::prelude::*;

use crate::{export, floats, options};

/// Damaged copies of each case.
const DAMAGES: usize = 20;
/// Random images that a case is compiled on.
const IMAGES: usize = 100;

struct Case<'a> {
    /// "scores", "compiled scores", "answers", or words of the refusal.
    expected: &'a str,
    model: &'a [u8],
    results: Vec<f32>,
}

#[test]
fn every_operator_follows_onnxruntime_or_is_refused() {
    let file = fs::read(export("operators.cases")).unwrap();
    let fields = fields(&file);
    let (pixels, cases) = fields.split_first().unwrap();
    assert!(cases.len() > 4 * 300);
    let mut failures = Vec::new();
    for (number, &[name, expected, model, results]) in cases.as_chunks().0.iter().enumerate() {
        let case = Case {
            expected: str::from_utf8(expected).unwrap(),
            model,
            results: floats(results),
        };
        if let Err(failure) = case.check(pixels) {
            let name = str::from_utf8(name).unwrap();
            failures.push(format!("case {number} ({name}): {failure}"));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

/// Products and gathers tie the grids of their inputs together, which only an integer model shows.
#[test]
fn products_and_gathers_keep_their_values_in_integers() {
    let file = fs::read(export("operators.cases")).unwrap();
    let options = options("--mean 0.5 --std 0.2 --channels first --head values");
    let fields = fields(&file);
    let check = |&[name, _, model, _]: &[&[u8]; 4]| {
        let float = FloatModel::from_bytes(model, &options).unwrap();
        let mut rng = ChaCha8Rng::seed_from_u64(0);
        let image = |_| {
            (0..float.input().shape.size())
                .map(|_| rng.random())
                .collect()
        };
        let images: Vec<Vec<u8>> = (0..IMAGES).map(image).collect();
        // Compiling fails if held-out values are off by over a hundredth of their spread.
        let error = float
            .compile(Samples::Pixels(&images), &|_, _, _| {})
            .err()?;
        Some(format!("{}: {error}", str::from_utf8(name).unwrap()))
    };
    let cases = fields[1..].as_chunks().0.par_iter();
    let cases: Vec<_> = cases.filter(|case| case[1] == b"compiled scores").collect();
    assert!(cases.len() > 50);
    let failures: Vec<String> = cases.into_par_iter().filter_map(check).collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

fn fields(mut file: &[u8]) -> Vec<&[u8]> {
    let mut fields = Vec::new();
    while let Some((length, rest)) = file.split_first_chunk() {
        let (field, rest) = rest.split_at(u32::from_le_bytes(*length) as usize);
        fields.push(field);
        file = rest;
    }
    fields
}

impl Case<'_> {
    fn check(&self, pixels: &[u8]) -> Result<(), String> {
        let model = match FloatModel::from_bytes(
            self.model,
            &options("--mean 0.5 --std 0.2 --channels first"),
        ) {
            Ok(model) => model,
            Err(error) if self.results.is_empty() && error.to_string().contains(self.expected) => {
                return Ok(());
            }
            Err(error) => return Err(format!("expected {:?}, and got: {error}", self.expected)),
        };
        let images = pixels.chunks(model.input().shape.size());
        let found: Vec<f32> = match self.expected {
            "scores" | "compiled scores" => images
                .flat_map(|image| model.logits(image))
                .take(self.results.len())
                .collect(),
            "answers" => images
                .map(|image| model.answer(image)[0] as f32)
                .take(self.results.len())
                .collect(),
            cause => return Err(format!("it was not refused for {cause:?}")),
        };
        let largest = self
            .results
            .iter()
            .fold(1.0f32, |largest, value| largest.max(value.abs()));
        let is_close = |(a, b): (&f32, &f32)| (a - b).abs() <= 2e-5 * largest;
        if found.len() == self.results.len() && found.iter().zip(&self.results).all(is_close) {
            return Ok(());
        }
        Err(format!("{found:?} is not {:?}", self.results))
    }
}

#[test]
fn damaged_cases_never_panic() {
    let file = fs::read(export("operators.cases")).unwrap();
    let mut rng = ChaCha8Rng::seed_from_u64(0);
    let options = options("--channels first");
    for &[_, _, model, results] in fields(&file)[1..].as_chunks().0 {
        // Some of the refused cases are huge on purpose, and slow once damage lets them through.
        if results.is_empty() {
            continue;
        }
        // Small bytes are mostly extents, axes and types, which reach the array operations.
        let places: Vec<usize> = (0..model.len()).filter(|&at| model[at] < 8).collect();
        for _ in 0..DAMAGES {
            let mut bytes = model.to_vec();
            bytes[*places.choose(&mut rng).unwrap()] = rng.random_range(0..5);
            if let Ok(model) = FloatModel::from_bytes(&bytes, &options) {
                assert!(
                    !model
                        .logits(&vec![9; model.input().shape.size()])
                        .is_empty()
                );
            }
        }
    }
}
