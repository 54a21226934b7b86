//! One shared bit of state, carried through many steps in few messages.
//!
//! A *piece* of a ripple takes one message, from its *garbler* to the other party, its *evaluator*.
//! The state between its *levels* is `m ⊕ k`, of which the evaluator has `m`, too late to use it in
//! a product. So each level also shares its result times the garbler's *factors*: all that the later
//! levels will need to multiply `m` by. They grow by one with each level, which makes a piece's
//! cost quadratic.

use super::circuit::{Bit, Circuit, Number, inverted};
use super::shared::{Shared, SharedBit};
use super::{Both, Side, cuts};

/// `state ← put ⊕ pass·state`, where each is `[0] ⊕ [1]·bit`, for the evaluator's `bit` and two of
/// the garbler's.
#[derive(Clone, Copy)]
pub(super) struct Link {
    bit: Bit,
    pass: [Bit; 2],
    put: [Bit; 2],
}

impl Link {
    /// Ties pass the state on. Otherwise the garbler's `verdict` replaces it.
    pub fn compare(circuit: &mut Circuit, bit: Bit, rival: Bit, verdict: Bit) -> Self {
        Self {
            bit,
            pass: [!rival, Bit::ONE],
            put: [circuit.and(rival, verdict), verdict],
        }
    }

    /// The carry out of the sum of two `bits` and the state.
    pub fn carry(circuit: &mut Circuit, garbler: Side, bits: Both<Bit>) -> Self {
        Self::compare(
            circuit,
            bits[garbler.other()],
            !bits[garbler],
            bits[garbler],
        )
    }

    /// Clears the state unless `bit` equals the garbler's `rival`, or the garbler does not `care`.
    pub fn matches(circuit: &mut Circuit, bit: Bit, rival: Bit, care: Bit) -> Self {
        Self {
            bit,
            pass: [!circuit.and(care, rival), care],
            put: [Bit::ZERO; 2],
        }
    }

    pub fn and(garbler: Side, other: SharedBit) -> Self {
        Self {
            bit: other[garbler.other()],
            pass: [other[garbler], Bit::ONE],
            put: [Bit::ZERO; 2],
        }
    }

    pub fn xor(garbler: Side, other: SharedBit) -> Self {
        Self {
            bit: other[garbler.other()],
            pass: [Bit::ONE, Bit::ZERO],
            put: [other[garbler], Bit::ONE],
        }
    }
}

/// How a ripple is run.
pub(super) struct Ripple {
    pub start: Bit,
    pub steps: usize,
    /// The garbler of each piece. There are no more than steps.
    pub garblers: Vec<Side>,
    /// The state after so many steps is wanted too.
    pub tap: usize,
}

/// The states that a ripple gives.
pub(super) struct States {
    pub tapped: SharedBit,
    pub last: SharedBit,
    /// Whether both come from one message.
    pub is_tap_late: bool,
}

/// The parties in turn, which puts a piece in every message after the first.
pub(super) fn alternating(pieces: usize) -> Vec<Side> {
    let sides = [Side::Server, Side::Client];
    sides.into_iter().cycle().take(pieces).collect()
}

/// A level's links as one: two polynomials in the evaluator's bits, whose coefficients the garbler
/// has. Coefficient `i` belongs to the product of the bits that `i` has set.
struct Level {
    bits: Number,
    pass: Number,
    put: Number,
}

impl Circuit {
    /// Runs a ripple. `links(circuit, garbler, step)` says what each step does.
    pub fn ripple(
        &mut self,
        ripple: &Ripple,
        mut links: impl FnMut(&mut Self, Side, usize) -> Vec<Link>,
    ) -> States {
        let start = SharedBit::constant(ripple.start);
        let mut states = States {
            tapped: start,
            last: start,
            is_tap_late: false,
        };
        let cuts = cuts::cheapest(ripple.steps, ripple.garblers.len(), ripple.tap);
        let mut done = 0;
        for (sizes, &garbler) in cuts.iter().zip(&ripple.garblers) {
            let mut levels = Vec::new();
            let mut tapped_level = None;
            for (index, size) in sizes.iter().enumerate() {
                let steps = done..done + size;
                let links: Vec<Link> = steps.flat_map(|step| links(self, garbler, step)).collect();
                levels.push(self.level(&links));
                done += size;
                if done == ripple.tap {
                    tapped_level = Some(index);
                }
            }
            let after = self.piece(garbler, &levels, states.last);
            states = States {
                tapped: tapped_level.map_or(states.tapped, |level| after[level]),
                last: after[after.len() - 1],
                is_tap_late: tapped_level.is_some(),
            };
        }
        states
    }

    /// The carry out of the sum of the two shares, in at most so many `pieces`.
    pub fn carry(&mut self, shares: &Shared, pieces: usize) -> SharedBit {
        let ripple = Ripple {
            start: Bit::ZERO,
            steps: shares.width(),
            garblers: alternating(pieces.min(shares.width())),
            tap: 0,
        };
        let link = |circuit: &mut Self, garbler, place| {
            vec![Link::carry(circuit, garbler, shares.bit(place))]
        };
        self.ripple(&ripple, link).last
    }

    /// Whether the top bit of the sum of the two shares is clear.
    pub fn is_not_negative(&mut self, shares: &Shared, pieces: usize) -> SharedBit {
        let top = shares.width() - 1;
        let carry = self.carry(&shares.bits(0..top), pieces);
        self.xor_shared(carry, shares.bit(top)).inverted()
    }

    /// Links for two questions about the sum of the shares, which take the same transfers: its carry,
    /// and whether it is 0 or −1. The server garbles both.
    ///
    /// The client's share is compared in Gray code with the complement `t` of the server's. The sum
    /// carries if the share is above `t`. It is 0 or −1 if the share is `t` or `t + 1`, whose codes
    /// differ in one bit.
    pub fn gray_links(&mut self, shares: &Shared) -> [Vec<Link>; 2] {
        let complement = inverted(&shares[Side::Server]);
        let next = self.add(&complement, &[Bit::ONE]);
        let [own, rival, next] = [&shares[Side::Client], &complement, &next].map(|x| self.gray(x));
        let mut carries = Vec::new();
        let mut near_zero = Vec::new();
        for (place, &verdict) in shares[Side::Server].iter().enumerate() {
            let care = !self.xor(rival[place], next[place]);
            carries.push(Link::compare(self, own[place], rival[place], verdict));
            near_zero.push(Link::matches(self, own[place], rival[place], care));
        }
        [carries, near_zero]
    }

    fn level(&mut self, links: &[Link]) -> Level {
        let mut pass = vec![Bit::ONE];
        let mut put = vec![Bit::ZERO];
        for link in links {
            let half = put.len();
            // Times `link.pass`, which doubles the coefficients: those without its bit, then those with it.
            [pass, put] = [pass, put].map(|polynomial| {
                let without = self.times(link.pass[0], &polynomial);
                let with = self.times(link.pass[1], &polynomial);
                [without, with].concat()
            });
            put[0] = self.xor(put[0], link.put[0]);
            put[half] = self.xor(put[half], link.put[1]);
        }
        Level {
            bits: links.iter().map(|link| link.bit).collect(),
            pass,
            put,
        }
    }

    /// The state after each of the `levels`.
    ///
    /// For a factor `f`, a level gives `f·(put ⊕ pass·k) ⊕ m·(f·pass)`. The evaluator multiplies its own
    /// share of `f·pass` by `m`, and the garbler's share becomes a factor of the level before.
    fn piece(&mut self, garbler: Side, levels: &[Level], mut state: SharedBit) -> Vec<SharedBit> {
        let evaluator = garbler.other();
        let mut factors = vec![Bit::ONE];
        let mut backwards = Vec::new();
        for level in levels.iter().rev() {
            let passes = self.times_factors(evaluator, &level.bits, &level.pass, &factors);
            let earlier = passes.iter().map(|pass| pass[garbler]);
            let earlier = [Bit::ONE].into_iter().chain(earlier).collect();
            backwards.push((std::mem::replace(&mut factors, earlier), passes));
        }

        // Shares of `m` times each factor but the first.
        let mut crossed: Vec<SharedBit> = factors[1..]
            .iter()
            .map(|&factor| self.bit_product(evaluator, state[evaluator], factor))
            .collect();
        let mut states = Vec::new();
        for (level, (factors, passes)) in levels.iter().zip(backwards.into_iter().rev()) {
            let passed = self.times(state[garbler], &level.pass);
            let known = self.xor_each(&level.put, &passed);
            let mut results = self.times_factors(evaluator, &level.bits, &known, &factors);
            for ((result, pass), &crossed) in results.iter_mut().zip(passes).zip(&crossed) {
                let own = self.and(state[evaluator], pass[evaluator]);
                *result = self.xor_shared(*result, crossed);
                result[evaluator] = self.xor(result[evaluator], own);
            }
            state = results.remove(0);
            for (result, &factor) in results.iter_mut().zip(&factors[1..]) {
                let masked = self.and(factor, state[garbler]);
                result[garbler] = self.xor(result[garbler], masked);
            }
            crossed = results;
            states.push(state);
        }
        states
    }

    /// Shares of a polynomial's value times each of the `factors`.
    fn times_factors(
        &mut self,
        evaluator: Side,
        bits: &[Bit],
        polynomial: &[Bit],
        factors: &[Bit],
    ) -> Vec<SharedBit> {
        let scale = |&factor| {
            let coefficients = self.times(factor, polynomial);
            self.horner(evaluator, bits, &coefficients)
        };
        factors.iter().map(scale).collect()
    }

    /// Shares of a polynomial's value. It takes one bit of row for each coefficient but the first.
    fn horner(&mut self, evaluator: Side, bits: &[Bit], coefficients: &[Bit]) -> SharedBit {
        let Some((&bit, lower)) = bits.split_last() else {
            return Both::of(evaluator, Bit::ZERO, coefficients[0]);
        };
        let (without, with) = coefficients.split_at(coefficients.len() / 2);
        let [without, with] = [without, with].map(|half| self.horner(evaluator, lower, half));
        let mut product = self.bit_product(evaluator, bit, with[evaluator.other()]);
        let own = self.and(bit, with[evaluator]);
        product[evaluator] = self.xor(product[evaluator], own);
        self.xor_shared(without, product)
    }
}
