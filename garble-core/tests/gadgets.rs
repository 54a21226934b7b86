//! Every gadget, garbled against clear and against plain arithmetic.

use std::collections::HashSet;

use garble_core::{
    Accuracy, Basis, Bit, Bundle, Clear, Evaluator, Garbler, Number, Offsets, OneHot, Party, Prime,
    Relu, Residue, WrongLength, simd,
};
use rand::seq::IteratorRandom;
use rand::{RngExt, SeedableRng, rngs::StdRng};

/// Runs `$body`, a `Number`, as all three parties on `$values` in `$basis`. Gives the result and
/// the ciphertexts per lane. The evaluator runs on the portable kernels, so the two kinds must agree.
macro_rules! run {
    ($basis:expr, $values:expr, |$party:ident, $input:ident| $body:expr) => {{
        let (basis, values): (Basis, &[i64]) = ($basis, $values);
        let offsets = Offsets::random();
        let zeros = Bundle::new(
            basis
                .primes()
                .map(|prime| offsets.input_residue(prime, values.len()))
                .collect(),
        );
        let mut garbler = Garbler::new(&offsets);
        let masks = {
            let ($party, $input) = (&mut garbler, &zeros);
            $body
        }
        .colours();
        let tables = garbler.finish();

        let labels = Bundle::new(
            zeros
                .residues()
                .iter()
                .map(|zero| offsets.encode_residue(zero, values))
                .collect(),
        );
        let mut evaluator = Evaluator::new(&tables);
        let colours = simd::portable(|| {
            let ($party, $input) = (&mut evaluator, &labels);
            $body
        })
        .colours();
        evaluator.finish().unwrap();

        let plain = Bundle::new(
            basis
                .primes()
                .map(|prime| Clear::input_residue(prime, values))
                .collect(),
        );
        let mut clear = Clear::default();
        let in_clear = {
            let ($party, $input) = (&mut clear, &plain);
            $body
        }
        .colours();
        assert_eq!(tables.len(), 16 + clear.bytes());
        let garbled: Vec<i64> = colours
            .iter()
            .zip(masks)
            .map(|(colour, mask)| (colour ^ mask) as i64)
            .collect();
        Run {
            garbled,
            clear: in_clear.into_iter().map(|value| value as i64).collect(),
            cost: clear.ciphertexts() / values.len(),
        }
    }};
}

struct Run {
    garbled: Vec<i64>,
    clear: Vec<i64>,
    cost: usize,
}

impl Run {
    #[track_caller]
    fn gives(&self, expected: impl IntoIterator<Item = i64>) {
        let expected: Vec<i64> = expected.into_iter().collect();
        assert_eq!(self.clear, expected);
        assert_eq!(self.garbled, expected);
    }
}

fn single(bit: Bit) -> Number {
    Number::new(vec![bit])
}

/// Both ends and the middle of `low..=high`, many times over since masks vary, and random values.
fn samples(rng: &mut StdRng, low: i64, high: i64) -> Vec<i64> {
    let edges = [low, low + 1, -1, 0, 1, high - 1, high].map(|value| value.clamp(low, high));
    edges
        .repeat(9)
        .into_iter()
        .chain((0..20).map(|_| rng.random_range(low..=high)))
        .collect()
}

fn widest(basis: Basis) -> u32 {
    (0..40).rev().find(|&width| basis.holds(width)).unwrap_or(0)
}

#[test]
fn the_exact_sign_is_right_on_random_bases() {
    let mut rng = StdRng::seed_from_u64(1);
    for basis in Basis::all()
        .sample(&mut rng, 60)
        .into_iter()
        .chain([Basis::first(1), Basis::first(10)])
    {
        let values = samples(&mut rng, -(basis.modulus() / 2), (basis.modulus() - 1) / 2);
        run!(basis, &values, |party, x| single(
            x.sign(party, Accuracy::Exact)
        ))
        .gives(values.iter().map(|&y| i64::from(y < 0)));
    }
}

#[test]
fn signs_cost_less_than_in_the_paper() {
    for (primes, exact, approximate) in [(7, 637, 470), (8, 1078, 574), (9, 1534, 696)] {
        let cost = |accuracy| {
            run!(Basis::first(primes), &[5], |party, x| single(
                x.sign(party, accuracy)
            ))
            .cost
        };
        let ours = cost(Accuracy::Exact);
        let rough = cost(Accuracy::AtLeast(0.9999));
        println!("{primes} primes: exact sign {ours}, 99.99% sign {rough}");
        assert!(3 * ours <= 2 * exact && rough <= approximate && rough < ours);
    }
}

#[test]
fn the_approximate_sign_keeps_its_accuracy() {
    // Only values near a change of sign can be wrong, so those are all tried.
    for primes in [7, 8, 9] {
        let basis = Basis::first(primes);
        let modulus = Basis::first(primes).modulus();
        let reach = modulus / 16_000;
        let step = 1 + modulus as usize / 8_000_000;
        let near: Vec<i64> = (-reach..reach).step_by(step).collect();
        let far = near.iter().map(|&y| {
            if y < 0 {
                y + modulus / 2
            } else {
                y - modulus / 2
            }
        });
        let values: Vec<i64> = near.iter().copied().chain(far).collect();
        let signs = run!(basis, &values, |party, x| single(
            x.sign(party, Accuracy::AtLeast(0.9999))
        ))
        .garbled;
        let wrong = signs
            .iter()
            .zip(&values)
            .filter(|&(&sign, &y)| sign != i64::from(y < 0))
            .count();
        let rate = (wrong * step) as f64 / modulus as f64;
        println!("{primes} primes: the 99.99% sign is wrong for {rate:.1e} of all values");
        assert!(rate < 1e-4);
    }
}

#[test]
fn bits_are_exact_on_random_bases() {
    let mut rng = StdRng::seed_from_u64(2);
    for basis in Basis::all()
        .filter(|&basis| widest(basis) >= 2)
        .sample(&mut rng, 80)
    {
        let width = widest(basis);
        let values = samples(&mut rng, -(1 << (width - 1)), (1 << (width - 1)) - 1);
        run!(basis, &values, |party, x| x.to_number(party, width))
            .gives(values.iter().map(|y| y.rem_euclid(1 << width)));
    }
}

#[test]
fn relu_is_exact_or_off_by_one() {
    let mut rng = StdRng::seed_from_u64(3);
    let basis = Basis::first(8);
    let width = 22;
    let shift = 11;
    let bits = 7;
    let mut values = samples(&mut rng, -(1 << 21), (1 << 21) - 1);
    values.extend([(1 << 18) - 1, 1 << 18, 2047, 2048]);
    values.extend((0..4000).map(|_| rng.random_range(0..1 << 18)));
    let expected: Vec<i64> = values
        .iter()
        .map(|y| (y >> shift).clamp(0, 1 << bits))
        .collect();
    let relu = Relu { width, shift, bits };
    let exact = run!(basis, &values, |party, x| x.relu(
        party,
        relu,
        Accuracy::Exact
    ));
    exact.gives(expected.iter().copied());
    for share in [0.25, 0.9] {
        let rough = run!(basis, &values, |party, x| x.relu(
            party,
            relu,
            Accuracy::AtLeast(share)
        ));
        let errors: Vec<i64> = rough
            .garbled
            .iter()
            .zip(&expected)
            .map(|(got, wanted)| (got - wanted).abs())
            .collect();
        let rate = errors.iter().sum::<i64>() as f64 / values.len() as f64;
        println!(
            "at least {share}: {} ciphertexts against {}, off by one for {rate:.3}",
            rough.cost, exact.cost
        );
        assert!(
            errors.iter().all(|&error| error <= 1) && rate < 1.0 - share && rough.cost < exact.cost
        );
    }
}

#[test]
fn projections_map_any_table_between_any_primes() {
    let mut rng = StdRng::seed_from_u64(4);
    for (index, from) in Prime::all().enumerate() {
        let (basis, values): (_, Vec<i64>) =
            (Basis::from_set(1 << index).unwrap(), (0..70).collect());
        let table: Vec<u16> = (0..from.get()).map(|_| rng.random_range(0..64)).collect();
        let projected = run!(basis, &values, |party, x| {
            let residues = Prime::all()
                .map(|to| party.project(&x.residues()[0], to, &table))
                .collect();
            Bundle::new(residues).to_number(party, 8)
        });
        projected.gives(
            values
                .iter()
                .map(|&x| table[x as usize % table.len()].into()),
        );
    }
}

#[test]
fn products_with_secret_and_public_weights() {
    let mut rng = StdRng::seed_from_u64(5);
    let basis = Basis::first(10);
    let weights: Vec<i64> = (0..45).map(|_| rng.random_range(-1000..1000)).collect();
    let reduced = |prime: Prime| {
        weights
            .iter()
            .copied()
            .map(prime.reducer())
            .collect::<Vec<_>>()
    };
    let values = [
        rng.random_range(-9999..9999),
        0,
        -1,
        rng.random_range(-9999..9999),
    ];
    for lane in 0..values.len() {
        let affine = run!(basis, &values, |party, x| {
            let products = x.residues().iter().map(|residue| {
                let hot = OneHot::new(party, residue);
                let mut sum = party.times_secrets(&hot, lane, &reduced(residue.prime()));
                sum.add_multiple(&residue.times_public(0, &reduced(residue.prime())), -3);
                sum
            });
            let mut sums = Bundle::new(products.collect());
            sums.add_secret(party, &weights);
            sums.to_number(party, 30)
        });
        affine.gives(
            weights
                .iter()
                .map(|weight| (weight * (values[lane] - 3 * values[0] + 1)).rem_euclid(1 << 30)),
        );
    }
}

#[test]
fn products_of_two_residues_in_short_and_long_runs() {
    let values = samples(&mut StdRng::seed_from_u64(6), -9999, 9999);
    for run in [1, Residue::LONG_RUN - 1, Residue::LONG_RUN, 45] {
        // Lane 0 meets itself, and partners repeat.
        let partners = Vec::from_iter((0..values.len() * run).map(|lane| lane * 5 % values.len()));
        let own = Vec::from_iter((0..partners.len()).map(|lane| lane / run));
        let products = run!(Basis::first(10), &values, |party, x| {
            let products = x.residues().iter().map(|x| {
                let y = x.gather(&partners);
                let mut product = x.colours_times(party, &y);
                product += &y.times_negated_masks(party, &x.gather(&own));
                product
            });
            Bundle::new(products.collect()).to_number(party, 30)
        });
        let pairs = own.iter().zip(&partners);
        products.gives(pairs.map(|(&x, &y)| (values[x] * values[y]).rem_euclid(1 << 30)));
    }
}

#[test]
fn squares() {
    let values = samples(&mut StdRng::seed_from_u64(7), -9999, 9999);
    run!(Basis::first(10), &values, |party, x| {
        let squares = x.residues().iter().map(|x| x.square(party));
        Bundle::new(squares.collect()).to_number(party, 30)
    })
    .gives(values.iter().map(|value| value * value));
}

/// Were a pad used twice, lanes that share a label would share rows.
#[test]
fn no_row_repeats_where_labels_do() {
    let offsets = Offsets::random();
    let padded =
        Number::new(vec![offsets.input_bit(1); 3]).gather_padded(&[None, Some(0)].repeat(20));
    let mut garbler = Garbler::new(&offsets);
    padded.max(&mut garbler, &padded);
    let lifted = padded.to_bundle(&mut garbler, Basis::first(10));
    for residue in lifted.residues() {
        for x in [residue.gather(&[0; 40]), garbler.zero(residue.prime(), 40)] {
            x.square(&mut garbler);
            x.colours_times(&mut garbler, &x);
            x.slice(0..2).colours_times(&mut garbler, &x);
            x.slice(0..2).times_negated_masks(&mut garbler, &x);
        }
    }
    let tables = garbler.finish();
    let rows: HashSet<&[u8]> = tables.chunks(16).collect();
    assert_eq!(rows.len(), tables.len() / 16);
}

#[test]
fn numbers_return_to_residues() {
    let values: Vec<i64> = (0..128).collect();
    run!(Basis::first(5), &values, |party, x| x
        .to_number(party, 9)
        .to_bundle(party, Basis::first(6))
        .to_number(party, 11))
    .gives(values.iter().copied());
}

#[test]
fn max_and_argmax_take_the_first_of_equals() {
    let mut rng = StdRng::seed_from_u64(6);
    for lanes in 1..20 {
        let values: Vec<i64> = (0..lanes).map(|_| rng.random_range(0..8)).collect();
        let best = *values.iter().max().unwrap();
        let first = values.iter().position(|&value| value == best).unwrap() as i64;
        run!(Basis::first(4), &values, |party, x| x
            .to_number(party, 5)
            .argmax(party)
            .0)
        .gives([best]);
        run!(Basis::first(4), &values, |party, x| x
            .to_number(party, 5)
            .argmax(party)
            .1)
        .gives([first]);
        let mirrored = run!(Basis::first(4), &values, |party, x| {
            let number = x.to_number(party, 5);
            number.max(party, &number.gather((0..lanes).rev()))
        });
        mirrored.gives(
            values
                .iter()
                .zip(values.iter().rev())
                .map(|(&left, &right)| left.max(right)),
        );
    }
}

#[test]
fn secret_tables_give_every_entry() {
    let mut rng = StdRng::seed_from_u64(7);
    for bits in [1, 4, 7] {
        let table: Vec<u32> = (0..1 << bits)
            .map(|_| rng.random_range(0..1 << 15))
            .collect();
        let values: Vec<i64> = (0..1 << bits).collect();
        run!(Basis::first(5), &values, |party, x| x
            .to_number(party, 9)
            .resize(bits)
            .look_up(party, &table, 15))
        .gives(table.iter().map(|&entry| entry.into()));
    }
}

#[test]
fn tables_of_the_wrong_length_are_an_error_and_no_panic() {
    let offsets = Offsets::random();
    let wires = Bundle::new(
        Basis::first(4)
            .primes()
            .map(|prime| offsets.input_residue(prime, 3))
            .collect(),
    );
    let mut garbler = Garbler::new(&offsets);
    wires.to_number(&mut garbler, 6);
    let length = garbler.finish().len();
    for (length, expected) in [
        (0, Err(WrongLength)),
        (length - 1, Err(WrongLength)),
        (length + 1, Err(WrongLength)),
        (length, Ok(())),
    ] {
        let garbage = vec![0xff; length];
        let mut evaluator = Evaluator::new(&garbage);
        wires.to_number(&mut evaluator, 6);
        assert_eq!(evaluator.finish(), expected);
    }
}
