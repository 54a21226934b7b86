//! A circuit, turned into what each party does between two messages.

use super::circuit::{Bit, Circuit, Gate, PadOf};
use super::plane::{self, Plane};
use super::shared::Shared;
use super::{Both, Function, Side};

/// A register, perhaps inverted: its number, above one bit that says so. Register 0 holds zeros.
#[derive(Clone, Copy, Debug)]
pub(super) struct Operand(u32);

impl Operand {
    fn new(register: u32, is_inverted: bool) -> Self {
        Self((register << 1) | u32::from(is_inverted))
    }

    #[inline(always)]
    fn register(self) -> u32 {
        self.0 >> 1
    }

    #[inline(always)]
    pub fn read(self, registers: &[Plane]) -> Plane {
        let inversion = Plane::splat(self.0);
        registers[self.register() as usize] ^ inversion
    }
}

/// Each but [`Instruction::Send`] fills a register.
#[derive(Clone, Copy, Debug)]
pub(super) enum Instruction {
    Share {
        to: u32,
        operand: u8,
        place: u8,
    },
    Entry {
        to: u32,
        index: u16,
        place: u8,
    },
    /// A plane of the [`Pads`](super::Pads) whose transfers have that receiver.
    Pad {
        to: u32,
        receiver: Side,
        plane: u32,
    },
    Xor {
        to: u32,
        left: u32,
        right: u32,
    },
    And {
        to: u32,
        left: Operand,
        right: Operand,
    },
    Receive {
        to: u32,
    },
    Send(Operand),
}

/// What a party does between receiving one message and sending the next.
#[derive(Clone, Debug, Default)]
pub(super) struct Turn {
    pub instructions: Vec<Instruction>,
    pub bits_sent: usize,
}

/// One party's half of an activation.
#[derive(Debug)]
pub(super) struct Program {
    pub turns: Vec<Turn>,
    pub registers: usize,
    pub result: Vec<Operand>,
}

/// A [`Function`], ready to run. All its counts are for one value.
///
/// Each party has one more turn than there are round trips. The client's last message needs no
/// reply, so it can travel with whatever the client sends next.
#[derive(Debug)]
pub struct Activation {
    pub(super) programs: Both<Program>,
    /// By receiver, the bits of pad that each transfer gives.
    pub(super) pad_bits: Both<Vec<usize>>,
}

impl Activation {
    /// Builds `function` in so many `pieces`.
    ///
    /// # Panics
    ///
    /// Unless that is one of [`Function::pieces`], and its widths are as their types say.
    pub fn new(function: Function, pieces: usize) -> Self {
        assert!(function.pieces().any(|allowed| allowed == pieces));
        let mut circuit = Circuit::new();
        let result = function.build(&mut circuit, pieces);
        Self::assemble(&circuit, &result)
    }

    fn assemble(circuit: &Circuit, result: &Shared) -> Self {
        let live = live_nodes(circuit, result);
        let last_flight = live.iter().map(|&node| circuit.nodes[node].flight).max();
        let turns = last_flight.unwrap_or(0).div_ceil(2).max(2) as usize;
        let places = PadPlaces::new(circuit, &live);
        let programs = Both::from_fn(|side| {
            Assembler::new(circuit, &places).program(side, &live, turns, &result[side])
        });
        Self {
            programs,
            pad_bits: places.pad_bits,
        }
    }

    /// The times that the client waits for the server.
    pub fn round_trips(&self) -> usize {
        self.programs[Side::Client].turns.len() - 1
    }

    /// The transfers in which that party is the `receiver`.
    pub fn transfers(&self, receiver: Side) -> usize {
        self.pad_bits[receiver].len()
    }

    /// The bits that a party sends, over all its turns.
    pub fn bits_sent(&self, side: Side) -> usize {
        let turns = self.programs[side].turns.iter();
        turns.map(|turn| turn.bits_sent).sum()
    }

    /// The bytes of the message that a party's `turn` reads, in a tile of so many `values`.
    ///
    /// # Panics
    ///
    /// If the other party has no turn that could have sent it.
    pub fn incoming_length(&self, side: Side, turn: usize, values: usize) -> usize {
        let senders_turn = match side {
            Side::Client => turn.checked_sub(1),
            Side::Server => Some(turn),
        };
        let turns = &self.programs[side.other()].turns;
        senders_turn.map_or(0, |turn| turns[turn].bits_sent) * plane::length(values)
    }

    /// The bits that a party holds in its [`Pads`](super::Pads) of both directions.
    pub fn bits_of_pads(&self, side: Side) -> usize {
        let total = |receiver: Side| self.pad_bits[receiver].iter().sum::<usize>();
        let choices_and_strings = self.transfers(side) + total(side);
        let both_strings = 2 * total(side.other());
        choices_and_strings + both_strings
    }

    /// The further bits that a party holds in a [`Tile`](super::Tile).
    pub fn bits_of_state(&self, side: Side) -> usize {
        self.programs[side].registers + 2 * u32::BITS as usize
    }

    /// The bytes that this itself takes.
    pub fn memory(&self) -> usize {
        let turns = self.programs.0.iter().flat_map(|program| &program.turns);
        turns.map(|turn| size_of_val(&turn.instructions[..])).sum()
    }
}

/// The nodes that the result depends on, in order, without the constant.
fn live_nodes(circuit: &Circuit, result: &Shared) -> Vec<usize> {
    let mut is_live = vec![false; circuit.nodes.len()];
    for bit in result.0.iter().flatten() {
        is_live[bit.node()] = true;
    }
    for (index, node) in circuit.nodes.iter().enumerate().rev() {
        if is_live[index] {
            for input in node.gate.inputs() {
                is_live[input.node()] = true;
            }
        }
    }
    (1..is_live.len()).filter(|&node| is_live[node]).collect()
}

/// Gives each live row its own place in the strings of its transfer.
///
/// In a receiver's planes, each transfer has its choice and then its string. In a sender's it has
/// one string and then the other.
struct PadPlaces {
    pad_bits: Both<Vec<usize>>,
    /// For each row, its bit of the strings.
    offsets: Vec<u32>,
    /// By transfer.
    spans: Vec<Span>,
}

/// Where the pads of one transfer lie.
#[derive(Clone, Copy, Default)]
struct Span {
    /// The bits in each string.
    length: u32,
    /// The receiver's first plane, which holds its choice.
    at_receiver: u32,
    /// The sender's first plane.
    at_sender: u32,
}

impl PadPlaces {
    fn new(circuit: &Circuit, live: &[usize]) -> Self {
        let mut lengths: Vec<Option<u32>> = vec![None; circuit.receivers.len()];
        let mut offsets = vec![None; circuit.rows.len()];
        for &node in live {
            match circuit.nodes[node].gate {
                Gate::Choice { transfer } => {
                    lengths[transfer as usize].get_or_insert(0);
                }
                Gate::Pad { row, .. } if offsets[row as usize].is_none() => {
                    let transfer = circuit.rows[row as usize];
                    let length = lengths[transfer as usize].get_or_insert(0);
                    offsets[row as usize] = Some(*length);
                    *length += 1;
                }
                _ => {}
            }
        }
        let mut pad_bits = Both::<Vec<usize>>::default();
        // By receiver, the planes that each end has given out so far.
        let mut receiver_planes = Both([0; 2]);
        let mut sender_planes = Both([0; 2]);
        let mut spans = vec![Span::default(); lengths.len()];
        for (transfer, &receiver) in circuit.receivers.iter().enumerate() {
            let Some(length) = lengths[transfer] else {
                continue;
            };
            spans[transfer] = Span {
                length,
                at_receiver: receiver_planes[receiver],
                at_sender: sender_planes[receiver],
            };
            receiver_planes[receiver] += 1 + length;
            sender_planes[receiver] += 2 * length;
            pad_bits[receiver].push(length as usize);
        }
        Self {
            pad_bits,
            offsets: offsets.into_iter().map(Option::unwrap_or_default).collect(),
            spans,
        }
    }

    fn plane(&self, transfer: u32, row: u32, of: PadOf) -> u32 {
        let span = self.spans[transfer as usize];
        let string = match of {
            PadOf::Chosen => span.at_receiver + 1,
            PadOf::Zero => span.at_sender,
            PadOf::One => span.at_sender + span.length,
        };
        string + self.offsets[row as usize]
    }
}

/// Orders one party's gates by flight, and reuses a register after its last reader.
struct Assembler<'a> {
    circuit: &'a Circuit,
    places: &'a PadPlaces,
    /// By node, the reads still to come.
    reads_left: Vec<u32>,
    /// By node, its register, or 0 before it is computed.
    register_of: Vec<u32>,
    free_registers: Vec<u32>,
    registers: u32,
    turn: Turn,
}

impl<'a> Assembler<'a> {
    fn new(circuit: &'a Circuit, places: &'a PadPlaces) -> Self {
        Self {
            circuit,
            places,
            reads_left: vec![0; circuit.nodes.len()],
            register_of: vec![0; circuit.nodes.len()],
            free_registers: Vec::new(),
            registers: 1,
            turn: Turn::default(),
        }
    }

    fn program(mut self, side: Side, live: &[usize], turns: usize, result: &[Bit]) -> Program {
        // Both parties meet a message's bits in the order of their nodes.
        let mut work = vec![Vec::new(); turns];
        for &index in live {
            let node = self.circuit.nodes[index];
            let flight = match node.gate {
                Gate::Received(_) if node.owner() != side => node.flight - 1,
                Gate::Received(_) | Gate::Xor(..) | Gate::And(..) if node.owner() == side => {
                    node.flight
                }
                _ => continue,
            };
            work[(flight as usize - 1) / 2].push(index);
            for input in node.gate.inputs() {
                self.reads_left[input.node()] += 1;
            }
        }
        // The extra read keeps a bit of the result in its register to the end.
        for bit in result {
            self.reads_left[bit.node()] += 2;
        }

        let mut program = Vec::new();
        for (turn, nodes) in work.into_iter().enumerate() {
            for node in nodes {
                self.emit(side, node);
            }
            if turn + 1 < turns {
                program.push(std::mem::take(&mut self.turn));
            }
        }
        let result = result.iter().map(|&bit| self.read([bit])[0]).collect();
        program.push(self.turn);
        Program {
            turns: program,
            registers: self.registers as usize,
            result,
        }
    }

    /// Loads those of `bits` that are inputs and not yet in a register, and frees what is then spent.
    fn read<const N: usize>(&mut self, bits: [Bit; N]) -> [Operand; N] {
        let operands = bits.map(|bit| {
            if self.register_of[bit.node()] == 0 && !bit.is_constant() {
                self.emit(self.circuit.nodes[bit.node()].owner(), bit.node());
            }
            Operand::new(self.register_of[bit.node()], bit.inversion() == Bit::ONE)
        });
        for bit in bits.into_iter().filter(|bit| !bit.is_constant()) {
            self.reads_left[bit.node()] -= 1;
            if self.reads_left[bit.node()] == 0 {
                self.free_registers.push(self.register_of[bit.node()]);
            }
        }
        operands
    }

    fn allocate(&mut self, node: usize) -> u32 {
        self.register_of[node] = self.free_registers.pop().unwrap_or_else(|| {
            self.registers += 1;
            self.registers - 1
        });
        self.register_of[node]
    }

    fn emit(&mut self, side: Side, node: usize) {
        let circuit = self.circuit;
        let places = self.places;
        let instruction = match circuit.nodes[node].gate {
            Gate::Zero => unreachable!("register 0 holds it"),
            Gate::Share { operand, place } => Instruction::Share {
                to: self.allocate(node),
                operand,
                place,
            },
            Gate::Entry { index, place } => Instruction::Entry {
                to: self.allocate(node),
                index,
                place,
            },
            Gate::Choice { transfer } => Instruction::Pad {
                to: self.allocate(node),
                receiver: side,
                plane: places.spans[transfer as usize].at_receiver,
            },
            Gate::Pad { row, of } => {
                let transfer = circuit.rows[row as usize];
                Instruction::Pad {
                    to: self.allocate(node),
                    receiver: circuit.receivers[transfer as usize],
                    plane: places.plane(transfer, row, of),
                }
            }
            Gate::Xor(left, right) => {
                // `Circuit::xor` gives this gate no inverted input.
                let [left, right] = self.read([left, right]).map(Operand::register);
                let to = self.allocate(node);
                Instruction::Xor { to, left, right }
            }
            Gate::And(left, right) => {
                let [left, right] = self.read([left, right]);
                let to = self.allocate(node);
                Instruction::And { to, left, right }
            }
            Gate::Received(_) if circuit.nodes[node].owner() == side => Instruction::Receive {
                to: self.allocate(node),
            },
            Gate::Received(sent) => {
                self.turn.bits_sent += 1;
                Instruction::Send(self.read([sent])[0])
            }
        };
        self.turn.instructions.push(instruction);
    }
}
