//! The adaptive coding of one sample (T.87 annex A). Comments give the standard's names.
//!
//! An error is at most 2¹⁶ and a context halves its sums after at most 2¹⁶ of them, so no sum here
//! passes 2³⁴.

use super::bits::Bits;

/// Three gradients of nine levels each, where a context and its negative are one (A.3.4).
const REGULAR_CONTEXTS: usize = 365;
const DEFAULT_RESET: i64 = 64;
/// MIN_C and MAX_C.
const MIN_CORRECTION: i64 = -128;
const MAX_CORRECTION: i64 = 127;

#[derive(Clone, Copy)]
pub struct Parameters {
    /// MAXVAL.
    pub largest: i64,
    /// NEAR: by how much a sample may differ from the original.
    near: i64,
    /// T1, T2 and T3.
    thresholds: [i64; 3],
    reset: i64,
    /// RANGE: the number of possible errors.
    range: i64,
    /// qbpp: the bits that hold any error.
    error_bits: u32,
    /// LIMIT: the length of the longest code.
    limit: u32,
}

pub struct Coder<'a> {
    pub bits: Bits<'a>,
    parameters: Parameters,
    regular: [Context; REGULAR_CONTEXTS],
    /// By RItype.
    interruptions: [Context; 2],
}

#[derive(Clone, Copy)]
struct Context {
    /// A: the sum of the errors' magnitudes.
    magnitude: i64,
    /// B: the sum of the errors.
    bias: i64,
    /// C.
    correction: i64,
    /// N.
    count: i64,
    /// Nn: how many errors were negative.
    negatives: i64,
}

impl Parameters {
    /// Fills in the defaults of C.2.4.1.1 for those `presets` that are zero.
    pub fn new(precision: u32, near: i64, presets: [i64; 5]) -> Option<Self> {
        let preset = |index: usize| Some(presets[index]).filter(|&value| value != 0);
        let largest = preset(0).unwrap_or((1 << precision) - 1);
        if largest >= 1 << precision || near > largest / 2 {
            return None;
        }
        let mut floor = near + 1;
        let thresholds = [(1, 3), (2, 7), (3, 21)].map(|(index, basic): (usize, i64)| {
            let least = index as i64 + 1;
            let slack = (2 * index as i64 + 1) * near;
            let default = if largest >= 128 {
                (largest.min(4095) + 128) / 256 * (basic - least) + least + slack
            } else {
                (basic / (256 / (largest + 1)) + slack).max(least)
            };
            let allowed = (floor..=largest).contains(&default);
            floor = preset(index).unwrap_or(if allowed { default } else { floor });
            floor
        });
        let range = (largest + 2 * near) / (2 * near + 1) + 1;
        let sample_bits = (largest.ilog2() + 1).max(2);
        Some(Self {
            largest,
            near,
            thresholds,
            reset: preset(4).unwrap_or(DEFAULT_RESET),
            range,
            error_bits: (range - 1).ilog2() + 1,
            limit: 2 * (sample_bits + sample_bits.max(8)),
        })
    }

    /// From −4 to 4 (A.3.3).
    fn quantise(&self, gradient: i64) -> i64 {
        let size = gradient.abs();
        if size <= self.near {
            return 0;
        }
        let passed = self
            .thresholds
            .iter()
            .filter(|&&threshold| size >= threshold);
        gradient.signum() * (1 + passed.count() as i64)
    }

    /// Errors are coded modulo the range (A.4.5).
    fn reconstruct(&self, prediction: i64, error: i64) -> i64 {
        let step = 2 * self.near + 1;
        let mut value = prediction + error * step;
        if value < -self.near {
            value += self.range * step;
        } else if value > self.largest + self.near {
            value -= self.range * step;
        }
        value.clamp(0, self.largest)
    }
}

impl<'a> Coder<'a> {
    pub fn new(parameters: Parameters, coded: &'a [u8]) -> Self {
        let fresh = Context {
            magnitude: ((parameters.range + 32) / 64).max(2),
            bias: 0,
            correction: 0,
            count: 1,
            negatives: 0,
        };
        Self {
            bits: Bits::new(coded),
            parameters,
            regular: [fresh; REGULAR_CONTEXTS],
            interruptions: [fresh; 2],
        }
    }

    /// The signed number of the context for three gradients. Zero starts a run.
    pub fn context(&self, gradients: [i64; 3]) -> i64 {
        gradients.iter().fold(0, |number, &gradient| {
            9 * number + self.parameters.quantise(gradient)
        })
    }

    /// A sample in regular mode (A.4 to A.6).
    pub fn regular(&mut self, number: i64, prediction: i64) -> Option<i64> {
        let parameters = self.parameters;
        let sign = if number < 0 { -1 } else { 1 };
        let index = number.unsigned_abs() as usize;
        let context = self.regular[index];
        let order = context.order(context.magnitude);
        let mapped = self.golomb(order, parameters.limit)?;
        let mut error = if mapped % 2 == 0 {
            mapped / 2
        } else {
            -(mapped + 1) / 2
        };
        if parameters.near == 0 && order == 0 && 2 * context.bias <= -context.count {
            error = -error - 1;
        }
        self.regular[index].learn(error, &parameters);
        let corrected = (prediction + sign * context.correction).clamp(0, parameters.largest);
        Some(parameters.reconstruct(corrected, sign * error))
    }

    /// The sample that ends a run whose length took `run_bits` (A.7.2). One that is not `alone`
    /// shares its pixel with other samples of the scan.
    pub fn interruption(
        &mut self,
        left: i64,
        above: i64,
        alone: bool,
        run_bits: u32,
    ) -> Option<i64> {
        let parameters = self.parameters;
        let level = alone && (left - above).abs() <= parameters.near;
        let kind = i64::from(level);
        let context = self.interruptions[usize::from(level)];
        let order = context.order(context.magnitude + kind * (context.count / 2));
        let mapped = self.golomb(order, parameters.limit - run_bits - 1)?;
        let size = (mapped + kind + 1) / 2;
        let odd = (mapped + kind) % 2 == 1;
        let odd_is_negative = order != 0 || 2 * context.negatives >= context.count;
        let error = if odd == odd_is_negative { -size } else { size };

        let context = &mut self.interruptions[usize::from(level)];
        context.negatives += i64::from(error < 0);
        context.magnitude += (mapped + 1 - kind) / 2;
        context.advance(parameters.reset);
        Some(if level {
            parameters.reconstruct(left, error)
        } else if left > above {
            parameters.reconstruct(above, -error)
        } else {
            parameters.reconstruct(above, error)
        })
    }

    /// A Golomb code of at most `limit` bits (A.5.3).
    fn golomb(&mut self, order: u32, limit: u32) -> Option<i64> {
        let escape = limit.checked_sub(self.parameters.error_bits + 1)?;
        let mut zeros = 0;
        while !self.bits.bit()? {
            if zeros == escape {
                return None;
            }
            zeros += 1;
        }
        let mapped = if zeros < escape {
            let high_bits = i64::from(zeros) << order;
            high_bits | self.bits.number(order)?
        } else {
            self.bits.number(self.parameters.error_bits)? + 1
        };
        (mapped <= 2 * self.parameters.range).then_some(mapped)
    }
}

impl Context {
    /// k: the order of the Golomb code for errors whose magnitudes sum to `magnitude`.
    fn order(&self, magnitude: i64) -> u32 {
        let mut order = 0;
        while (self.count << order) < magnitude {
            order += 1;
        }
        order
    }

    /// A.6.
    fn learn(&mut self, error: i64, parameters: &Parameters) {
        self.magnitude += error.abs();
        self.bias += error * (2 * parameters.near + 1);
        self.advance(parameters.reset);
        if self.bias <= -self.count {
            self.bias = (self.bias + self.count).max(1 - self.count);
            self.correction = (self.correction - 1).max(MIN_CORRECTION);
        } else if self.bias > 0 {
            self.bias = (self.bias - self.count).min(0);
            self.correction = (self.correction + 1).min(MAX_CORRECTION);
        }
    }

    fn advance(&mut self, reset: i64) {
        if self.count == reset {
            self.magnitude >>= 1;
            self.bias >>= 1;
            self.negatives >>= 1;
            self.count >>= 1;
        }
        self.count += 1;
    }
}
