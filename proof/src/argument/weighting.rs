//! Weights of indices that are a product over their bits, and so split at any row boundary.

use rayon::prelude::*;

use super::Field;
use super::vector::{add_each, dot, outer, scaled};

/// The bits that hold any index below `length`.
pub fn bits_for(length: usize) -> usize {
    length.next_power_of_two().ilog2() as usize
}

/// For each bit of an index, lowest first, its factor when it is 0 and when it is 1.
#[derive(Clone)]
pub struct Weighting(Vec<[Field; 2]>);

impl Weighting {
    /// The weights that evaluate a vector's multilinear extension at `point`. They add up to 1.
    pub fn at_point(point: &[Field]) -> Self {
        Self(point.iter().map(|&one| [Field::ONE - one, one]).collect())
    }

    /// `base` to the power of each index below `length`.
    pub fn powers(base: Field, length: usize) -> Self {
        let squares = std::iter::successors(Some(base), |&power| Some(power * power));
        let factors = squares.map(|power| [Field::ONE, power]);
        Self(factors.take(bits_for(length)).collect())
    }

    /// This for the low bits of an index, and `high` for the rest.
    pub fn below(&self, high: &Self) -> Self {
        Self([&self.0[..], &high.0].concat())
    }

    /// Those of the lowest `bits`, and of the rest.
    pub fn split(&self, bits: usize) -> (Self, Self) {
        let (low, high) = self.0.split_at(bits);
        (Self(low.into()), Self(high.into()))
    }

    pub fn of(&self, index: usize) -> Field {
        let factors = self.0.iter().enumerate();
        factors.fold(Field::ONE, |weight, (bit, factors)| {
            weight * factors[(index >> bit) & 1]
        })
    }

    /// The weights of the first indices.
    pub fn first(&self, count: usize) -> Vec<Field> {
        debug_assert!(count <= 1 << self.0.len());
        if self.0.len() <= 1 {
            return (0..count).map(|index| self.of(index)).collect();
        }
        let [high, low] = self.halves(count);
        let mut weights = outer(&high, &low);
        weights.truncate(count);
        weights
    }

    /// The sum of `values` by their weights.
    pub fn apply(&self, values: &[Field]) -> Field {
        let [high, low] = self.halves(values.len());
        values
            .par_chunks(low.len())
            .zip(high)
            .map(|(run, weight)| weight * dot(run, &low))
            .sum()
    }

    /// Adds each index's weight, times `factor`, to its total.
    pub fn add_to(&self, totals: &mut [Field], factor: Field) {
        let [high, low] = self.halves(totals.len());
        totals
            .par_chunks_mut(low.len())
            .zip(scaled(&high, factor))
            .for_each(|(run, weight)| add_each(run, |index| weight * low[index]));
    }

    /// Two short lists whose outer product starts with the first so many weights.
    fn halves(&self, count: usize) -> [Vec<Field>; 2] {
        let low_bits = self.0.len() / 2;
        let (low, high) = self.split(low_bits);
        [
            high.first(count.div_ceil(1 << low_bits)),
            low.first(count.min(1 << low_bits)),
        ]
    }

    /// The sum of [`Weighting::first`], in a step for each bit.
    pub fn total(&self, count: usize) -> Field {
        // Over the bits so far: the sum of all indices, and of those below `count`.
        let mut all = Field::ONE;
        let mut below = Field::ZERO;
        for (bit, &[zero, one]) in self.0.iter().enumerate() {
            below = if (count >> bit) & 1 == 1 {
                zero * all + one * below
            } else {
                zero * below
            };
            all = all * (zero + one);
        }
        let is_every_index = count >> self.0.len() > 0;
        if is_every_index { all } else { below }
    }
}

/// The sides of an array, slowest first. In a sumcheck each is padded with zeros to a power of two.
#[derive(Clone, Copy)]
pub struct Axes<const N: usize>(pub [usize; N]);

impl<const N: usize> Axes<N> {
    pub fn bits(self) -> usize {
        self.0.map(bits_for).iter().sum()
    }

    /// The `values` of such an array, at their padded places.
    pub fn pad(self, mut values: Vec<Field>) -> Vec<Field> {
        let mut step = 1;
        for &side in self.0[1..].iter().rev() {
            let run = step * side;
            step *= side.next_power_of_two();
            if run < step {
                let mut padded = vec![Field::ZERO; values.len() / run * step];
                for (place, run) in padded.chunks_mut(step).zip(values.chunks(run)) {
                    place[..run.len()].copy_from_slice(run);
                }
                values = padded;
            }
        }
        values
    }

    /// For each axis, the weights whose outer product evaluates the padded array at `point`.
    pub fn weights(self, mut point: &[Field]) -> [Vec<Field>; N] {
        self.0.map(|side| {
            let own;
            (point, own) = point.split_at(point.len() - bits_for(side));
            Weighting::at_point(own).first(side)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_and_totals_follow_the_weight_of_each_index() {
        let base = Field::from(3);
        let weighting = Weighting::at_point(&Field::random(2)).below(&Weighting::powers(base, 7));
        for count in 0..=32 {
            let weights: Vec<_> = (0..count).map(|index| weighting.of(index)).collect();
            assert_eq!(weighting.first(count), weights);
            assert_eq!(weighting.total(count), weights.into_iter().sum());
        }
        assert_eq!(Weighting::powers(base, 7).of(6), Field::from(729));
    }

    #[test]
    fn the_weights_of_axes_evaluate_the_padded_array() {
        let axes = Axes([3, 5, 3]);
        let values = Field::random(45);
        let point = Field::random(axes.bits());
        let [slow, middle, fast] = axes.weights(&point);
        let direct = dot(&values, &outer(&slow, &outer(&middle, &fast)));
        let weights = Weighting::at_point(&point).first(1 << axes.bits());
        assert_eq!(dot(&axes.pad(values), &weights), direct);
    }
}
