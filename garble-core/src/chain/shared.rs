//! Arithmetic on values that neither party knows. A bit is shared by XOR, and a number by addition.

use super::circuit::{Bit, Circuit, Number, resized, shifted};
use super::product::first_row_flight;
use super::{Both, Side};

pub(super) type SharedBit = Both<Bit>;
pub(super) type Shared = Both<Number>;

impl SharedBit {
    pub(super) fn constant(bit: Bit) -> Self {
        Self::of(Side::Server, bit, Bit::ZERO)
    }

    pub(super) fn inverted(self) -> Self {
        Self::of(Side::Server, !self[Side::Server], self[Side::Client])
    }
}

impl Shared {
    pub(super) fn width(&self) -> usize {
        self[Side::Client].len()
    }

    /// Each party's bit at `place`.
    pub(super) fn bit(&self, place: usize) -> SharedBit {
        Both::from_fn(|side| self[side][place])
    }

    /// Each party's bits at these `places`.
    pub(super) fn bits(&self, places: std::ops::Range<usize>) -> Self {
        Self::from_fn(|side| self[side][places.clone()].to_vec())
    }

    /// Each share, cut or filled with zeros. Only cutting keeps the value.
    pub(super) fn resized(&self, width: usize) -> Self {
        Self::from_fn(|side| resized(&self[side], width))
    }

    pub(super) fn shifted(&self, places: usize) -> Self {
        Self::from_fn(|side| shifted(&self[side], places))
    }
}

impl Circuit {
    pub fn operand(&mut self, operand: u8, width: usize) -> Shared {
        Both::from_fn(|side| self.share(side, operand, width))
    }

    pub fn xor_shared(&mut self, left: SharedBit, right: SharedBit) -> SharedBit {
        Both::from_fn(|side| self.xor(left[side], right[side]))
    }

    pub fn add_shared(&mut self, left: &Shared, right: &Shared) -> Shared {
        Both::from_fn(|side| self.add(&left[side], &right[side]))
    }

    pub fn subtract_shared(&mut self, left: &Shared, right: &Shared) -> Shared {
        Both::from_fn(|side| self.subtract(&left[side], &right[side]))
    }

    /// XOR shares of the `receiver`'s `bit` times the other party's `factor`.
    pub fn bit_product(&mut self, receiver: Side, bit: Bit, factor: Bit) -> SharedBit {
        self.product(receiver, bit, &[factor]).bit(0)
    }

    /// The client's bit times the server's, as a number of `width` bits.
    pub fn both_set(&mut self, bits: Both<Bit>, width: usize) -> Shared {
        // A transfer that exists is free. Otherwise the row goes with the first message that can hold it.
        let row_flight = |side: Side| self.flight(bits[side]).max(first_row_flight(side));
        let cost = |&receiver: &Side| {
            let is_new = !self.has_transfer(bits[receiver]);
            (is_new, row_flight(receiver.other()))
        };
        let receiver = std::cmp::min_by_key(Side::Client, Side::Server, cost);
        let value = resized(&[bits[receiver.other()]], width);
        self.product(receiver, bits[receiver], &value)
    }

    /// A shared `bit` as a number of `width` bits: `a ⊕ b = a + b − 2ab`.
    pub fn bit_as_number(&mut self, bit: SharedBit, width: usize) -> Shared {
        let sum = Both::from_fn(|side| resized(&[bit[side]], width));
        let both = self.both_set(bit, width.saturating_sub(1));
        self.subtract_shared(&sum, &both.shifted(1))
    }

    /// `bit · value`, by one row in each direction: `(a ⊕ b)·x = a·x + b·(1 − 2a)·x`.
    pub fn shared_times(&mut self, bit: SharedBit, value: &Shared) -> Shared {
        let mut total = Both::from_fn(|side| self.times(bit[side], &value[side]));
        for side in Side::BOTH {
            let signed = self.negate_if(bit[side], &value[side]);
            let crossed = self.product(side.other(), bit[side.other()], &signed);
            total = self.add_shared(&total, &crossed);
        }
        total
    }

    /// `value` in a `ring` of so many bits. To widen it, it must be at most half of its own ring.
    ///
    /// The shares of `value − 1` then wrap exactly if either has its top bit set.
    pub fn in_ring(&mut self, value: &Shared, ring: usize) -> Shared {
        let width = value.width();
        if ring <= width {
            return value.resized(ring);
        }
        let one = Both::of(Side::Server, vec![Bit::ONE], Vec::new());
        let mut signed = self.subtract_shared(value, &one);
        let tops = signed.bit(width - 1);
        for side in Side::BOTH {
            signed[side].resize(ring, tops[side]);
        }
        let wrapped_twice = self.both_set(tops, ring - width).shifted(width);
        let widened = self.add_shared(&signed, &wrapped_twice);
        self.add_shared(&widened, &one)
    }

    /// The client's `bit` times a shared `value`.
    pub fn client_times(&mut self, bit: Bit, value: &Shared) -> Shared {
        let mut product = self.product(Side::Client, bit, &value[Side::Server]);
        let own = self.times(bit, &value[Side::Client]);
        product[Side::Client] = self.add(&product[Side::Client], &own);
        product
    }

    /// The server's entry at a shared `index`, from one entry for each value that it can take.
    pub fn look_up(&mut self, mut entries: Vec<Number>, index: &Shared) -> Shared {
        // The server rotates the table by its share, and each bit of the client's then halves it.
        for (place, &bit) in index[Side::Server].iter().enumerate() {
            let further = |at: usize| &entries[(at + (1 << place)) % entries.len()];
            entries = (0..entries.len())
                .map(|at| self.select(bit, &entries[at], further(at)))
                .collect();
        }
        let zero = vec![Bit::ZERO; entries[0].len()];
        let mut entries: Vec<Shared> = entries
            .into_iter()
            .map(|entry| Both::of(Side::Server, entry, zero.clone()))
            .collect();
        for &bit in &index[Side::Client] {
            let halve = |[even, odd]: &[Shared; 2]| {
                let rise = self.subtract_shared(odd, even);
                let rise = self.client_times(bit, &rise);
                self.add_shared(even, &rise)
            };
            entries = entries.as_chunks().0.iter().map(halve).collect();
        }
        entries.swap_remove(0)
    }
}
