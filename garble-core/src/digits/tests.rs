use rand::{RngExt, SeedableRng, rngs::StdRng};

use super::*;
use crate::{Hash, simd};

fn draw(prime: Prime, mut fraction: [Tile; PAD_LIMBS]) -> Vec<Tile> {
    let mut digits = vec![[0; TILE]; prime.digits()];
    with_field!(prime, field => field.draw(&mut fraction, |index, digit| field.store(digit, &mut digits[index])));
    digits
}

#[test]
fn packing_is_base_p_and_unpacking_undoes_it() {
    let mut rng = StdRng::seed_from_u64(1);
    for prime in Prime::all() {
        let mut digits = draw(prime, rng.random());
        digits
            .iter_mut()
            .for_each(|digit| digit[0] = prime.get() - 1);
        let mut blocks = [Block::ZERO; TILE];
        let mut unpacked = vec![[0; TILE]; prime.digits()];
        with_field!(prime, field => {
            field.pack(|index| field.load(&digits[index]), &mut blocks);
            field.unpack(&blocks, |index, digit| field.store(digit, &mut unpacked[index]));
        });
        assert_eq!(unpacked, digits);
        for (lane, &block) in blocks.iter().enumerate() {
            let value = digits.iter().rev().fold(0, |value, digit| {
                value * u128::from(prime.get()) + u128::from(digit[lane])
            });
            assert_eq!(u128::from(block), value);
        }
    }
}

#[test]
fn drawn_digits_are_those_of_the_whole_fraction_on_every_instruction_set() {
    let mut rng = StdRng::seed_from_u64(2);
    for prime in Prime::all() {
        let fraction: [Tile; PAD_LIMBS] = rng.random();
        let digits = draw(prime, fraction);
        for level in simd::levels() {
            assert_eq!(digits, simd::at_most(level, || draw(prime, fraction)));
        }
        for lane in 0..TILE {
            let mut limbs = fraction.map(|limb| i64::from(limb[lane].cast_signed()));
            let mut expected = Vec::new();
            for chunk in &RADICES[prime.index()].chunks {
                let base = i64::from(chunk.base);
                let whole = limbs.iter_mut().fold(0, |carry, limb| {
                    let product = *limb * base + carry;
                    *limb = (product as i16).into();
                    (product - *limb) >> 16
                });
                let whole = (whole + (base + 1) / 2).rem_euclid(base) as u16;
                let digit = |place| whole / prime.get().pow(place) % prime.get();
                expected.extend((0..chunk.digits as u32).map(digit));
            }
            assert_eq!(
                digits.iter().map(|digit| digit[lane]).collect::<Vec<_>>(),
                expected
            );
        }
    }
}

#[test]
fn sums_are_those_of_the_drawn_pads_even_for_extreme_fractions() {
    let mut rng = StdRng::seed_from_u64(3);
    for prime in Prime::all() {
        let mut fractions: Vec<[Tile; PAD_LIMBS]> =
            (0..prime.get()).map(|_| rng.random()).collect();
        for limb in fractions.as_flattened_mut() {
            limb[..4].copy_from_slice(&[0, 0x7fff, 0x8000, 0xffff]);
        }
        let pads = Vec::from_iter(fractions.iter().map(|&fraction| draw(prime, fraction)));
        assert!(
            pads.concat()
                .concat()
                .iter()
                .all(|&digit| digit < prime.get())
        );
        let sum = || {
            let mut sums = vec![PadSum::default(); prime.digits()];
            let wholes = &mut vec![[0; TILE]; fractions.len()];
            with_field!(prime, field => field.sum_pads(&mut fractions.clone(), wholes, &mut sums));
            sums
        };
        for sums in simd::levels().map(|level| simd::at_most(level, sum)) {
            for (digit, sum) in sums.iter().enumerate() {
                for lane in 0..TILE {
                    let terms = || (0..).zip(pads.iter().map(|pad| pad[digit][lane]));
                    let plain: u16 = terms().map(|(_, value)| value).sum();
                    let weighted: u16 = terms()
                        .map(|(colour, value): (u16, u16)| colour * value)
                        .sum();
                    let found = [sum.plain[lane], sum.weighted[lane]];
                    assert!(found[0] <= 841 && found[1] <= 11_774);
                    let reduce = |value| value % prime.get();
                    assert_eq!(found.map(reduce), [plain, weighted].map(reduce));
                }
            }
        }
    }
}

#[test]
fn any_block_unpacks_to_its_own_low_digits() {
    let mut rng = StdRng::seed_from_u64(4);
    for prime in Prime::all() {
        let base = u128::from(prime.get());
        let mut values: [u128; TILE] = rng.random();
        values[..3].copy_from_slice(&[0, u128::MAX, base.pow(20)]);
        let mut digits = vec![[0; TILE]; prime.digits()];
        with_field!(prime, field => field.unpack(&values.map(Block::from), |index, digit| field.store(digit, &mut digits[index])));
        assert!(digits.concat().iter().all(|&digit| digit < prime.get()));
        assert_eq!(digits[0].map(u128::from), values.map(|value| value % base));
    }
}

#[test]
fn pads_are_uniform_in_every_pair_of_neighbouring_digits() {
    let hash = Hash::new(Block::ONE);
    for prime in Prime::all() {
        let size = usize::from(prime.get());
        let mut fractions = vec![[[0; TILE]; PAD_LIMBS]; 512];
        hash.expand(
            size as u64,
            &vec![Block::ZERO; fractions.len()],
            bytemuck::cast_slice_mut(&mut fractions),
        );
        let mut counts = vec![vec![0.0f64; size * size]; prime.digits() - 1];
        for &fraction in &fractions {
            for (pair, counts) in draw(prime, fraction).windows(2).zip(&mut counts) {
                (0..TILE).for_each(|lane| {
                    counts[usize::from(pair[0][lane] * prime.get() + pair[1][lane])] += 1.0
                });
            }
        }
        let expected = (fractions.len() * TILE) as f64 / (size * size) as f64;
        let freedom = (size * size - 1) as f64;
        for counts in counts {
            let chi_square: f64 = counts
                .iter()
                .map(|count| (count - expected).powi(2) / expected)
                .sum();
            assert!(
                chi_square < freedom + 5.0 * (2.0 * freedom).sqrt() + 12.0,
                "{prime:?}: {chi_square}"
            );
        }
    }
}
