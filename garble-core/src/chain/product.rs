//! One party's bit times the other's number, from a random oblivious transfer.
//!
//! Nothing else sends a bit. The receiver of a transfer sends one *correction*, masked by its random
//! choice. The sender sends a *row* for each number, masked by new bits of both of its strings, of
//! which the receiver lacks one. Neither message waits for the other.

use super::circuit::{Bit, Circuit, Gate, Number, PadOf, first_flight, inverted};
use super::{Both, Side};

/// The client has its strings as a sender only once it has heard from the server.
pub(super) fn first_row_flight(sender: Side) -> u32 {
    match sender {
        Side::Server => 2,
        Side::Client => 3,
    }
}

#[derive(Clone, Copy)]
pub(super) struct Transfer {
    index: u32,
    choice: Bit,
    /// The receiver's bit XOR its choice, as each party has it.
    correction: Both<Bit>,
}

impl Circuit {
    /// Additive shares of `bit · value`, as wide as `value`. The `receiver` has the bit, and the other
    /// party the value.
    pub fn product(&mut self, receiver: Side, bit: Bit, value: &[Bit]) -> Both<Number> {
        let sender = receiver.other();
        let zero = vec![Bit::ZERO; value.len()];
        if value.iter().all(|bit| bit.is_constant()) {
            return Both::of(receiver, self.times(bit, value), zero);
        }
        if bit.is_constant() {
            return Both::of(sender, self.times(bit, value), zero);
        }
        let transfer = self.transfer(receiver, bit);
        let [chosen, pad_0, pad_1] = self.pads(receiver, transfer.index, value.len());

        // The receiver opens `pad_0 + choice · value`.
        let padded = self.add(&pad_0, value);
        let row = self.xor_each(&padded, &pad_1);
        let row: Number = row.into_iter().map(|bit| self.send(bit)).collect();
        let row = self.times(transfer.choice, &row);
        let opened = self.xor_each(&chosen, &row);

        // Where its bit is not its choice, both take that product from `value`. Inverting every bit
        // negates a number and subtracts 1, which the sender gives back.
        let is_flipped = Both::from_fn(|side| self.xor(transfer.correction[side], bit.inversion()));
        let received = self.xor_each(&opened, &vec![is_flipped[receiver]; value.len()]);
        let kept = self.select(is_flipped[sender], &inverted(&pad_0), &padded);
        Both::of(receiver, received, self.add(&kept, &[Bit::ONE]))
    }

    /// Whether a product with `bit` would take no new transfer.
    pub fn has_transfer(&self, bit: Bit) -> bool {
        self.transfers.contains_key(&bit.node())
    }

    fn transfer(&mut self, receiver: Side, bit: Bit) -> Transfer {
        if let Some(&transfer) = self.transfers.get(&bit.node()) {
            return transfer;
        }
        let index = self.receivers.len() as u32;
        self.receivers.push(receiver);
        let choice = self.push(Gate::Choice { transfer: index }, first_flight(receiver));
        let correction = self.xor(bit.upright(), choice);
        let transfer = Transfer {
            index,
            choice,
            correction: Both::of(receiver, correction, self.send(correction)),
        };
        self.transfers.insert(bit.node(), transfer);
        transfer
    }

    /// The next `width` bits of the receiver's string, and of the sender's two.
    fn pads(&mut self, receiver: Side, transfer: u32, width: usize) -> [Number; 3] {
        let rows = self.rows.len() as u32..(self.rows.len() + width) as u32;
        self.rows.resize(rows.end as usize, transfer);
        let sender_flight = first_row_flight(receiver.other());
        [
            (PadOf::Chosen, first_flight(receiver)),
            (PadOf::Zero, sender_flight),
            (PadOf::One, sender_flight),
        ]
        .map(|(of, flight)| {
            rows.clone()
                .map(|row| self.push(Gate::Pad { row, of }, flight))
                .collect()
        })
    }

    fn send(&mut self, masked: Bit) -> Bit {
        self.push(Gate::Received(masked), self.flight(masked) + 1)
    }
}
