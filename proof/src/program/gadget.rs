//! The nodes that are not linear. Each cuts its input into digits, and looks every digit up.
//!
//! Each digit is ranged to its own width, and the digits add up to far less than the group's order.
//! So the input leaves one choice of them, and each digit's table one choice of the rest.

use super::table::ClampDigit;
use super::{Program, Row, Step, Table};

/// The widest digit. A wider one saves look-ups, and costs a longer table.
const DIGIT_BITS: u32 = 10;

/// What a gadget reads.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Source {
    Node(usize),
    /// The sum of this stage.
    Sum(usize),
}

/// `min(max(x >> shift, 0), 2^bits)`, for an `x` of that `width` with its sign.
#[derive(Clone, Copy)]
pub struct Clamping {
    pub width: u32,
    pub shift: u32,
    pub bits: u32,
}

/// Its witness is some *columns*, each with an integer for each of its values.
pub struct Gadget {
    pub source: Source,
    /// The digits add up to the input plus this.
    pub input_offset: i64,
    /// The highest first.
    pub digits: Vec<Digit>,
    /// The bits of each column.
    pub columns: Vec<u32>,
    /// The result is the sum of these columns by their factors, plus the offset.
    pub output: Vec<(usize, i64)>,
    pub output_offset: i64,
}

pub struct Digit {
    /// It stands for its value times two to this power.
    pub low_bit: u32,
    /// The number of its table.
    pub table: usize,
    /// The column of each cell of its row.
    pub columns: Row<Option<usize>>,
}

impl Digit {
    /// The column of the digit itself.
    pub fn column(&self) -> usize {
        self.columns.digit.expect("every digit has a bit")
    }
}

impl Gadget {
    fn new(source: Source, input_offset: i64) -> Self {
        Self {
            source,
            input_offset,
            digits: Vec::new(),
            columns: Vec::new(),
            output: Vec::new(),
            output_offset: 0,
        }
    }
}

impl Program<'_> {
    pub(super) fn clamp(&mut self, source: Source, clamping: Clamping) -> usize {
        let Clamping { width, shift, bits } = clamping;
        let end_of_range = shift + bits;
        debug_assert!(end_of_range < width);
        let mut gadget = Gadget::new(source, 1 << (width - 1));
        for [low, high] in digits(0, width) {
            let table = if high <= shift {
                Table::Range(high - low)
            } else {
                Table::Clamp(ClampDigit {
                    width: high - low,
                    dropped: shift.saturating_sub(low),
                    kept: high.min(end_of_range).saturating_sub(low.max(shift)),
                    has_sign: high == width,
                    saturates: (low..high).contains(&end_of_range),
                    passes_state: low > shift,
                })
            };
            let columns = self.add_digit(&mut gadget, low, table);
            if let Some(column) = columns.output {
                gadget.output.push((column, 1 << low.saturating_sub(shift)));
            }
        }
        self.push_gadget(gadget)
    }

    /// 1 for each `x` of that `width` that is above 0, and otherwise 0.
    pub(super) fn is_positive(&mut self, node: usize, width: u32) -> usize {
        let to_one_bit = Clamping {
            width,
            shift: 0,
            bits: 0,
        };
        self.clamp(Source::Node(node), to_one_bit)
    }

    /// `x >> shift`, for each `x` of that `width` with its sign. No other `x` has a witness.
    pub(super) fn floor(&mut self, source: Source, width: u32, shift: u32) -> usize {
        debug_assert!(shift < width);
        let mut gadget = Gadget::new(source, 1 << (width - 1));
        gadget.output_offset = -(gadget.input_offset >> shift);
        for [low, high] in digits(shift, width).chain(digits(0, shift)) {
            let columns = self.add_digit(&mut gadget, low, Table::Range(high - low));
            if let Some(column) = columns.digit
                && low >= shift
            {
                gadget.output.push((column, 1 << (low - shift)));
            }
        }
        self.push_gadget(gadget)
    }

    /// The output that `table` has for each value of a `node`.
    pub(super) fn look_up(&mut self, node: usize, table: Table) -> usize {
        let mut gadget = Gadget::new(Source::Node(node), 0);
        let columns = self.add_digit(&mut gadget, 0, table);
        if let Some(column) = columns.output {
            gadget.output.push((column, 1));
        }
        self.push_gadget(gadget)
    }

    fn add_digit(&mut self, gadget: &mut Gadget, low_bit: u32, table: Table) -> Row<Option<usize>> {
        // The state before a digit is the very column that the last digit left.
        let own_bits = Row {
            state_before: 0,
            ..table.bits()
        };
        let mut columns = own_bits.map(|bits| {
            (bits > 0).then(|| {
                gadget.columns.push(bits);
                gadget.columns.len() - 1
            })
        });
        columns.state_before = gadget
            .digits
            .last()
            .and_then(|last| last.columns.state_after);
        debug_assert_eq!(
            columns.state_before.is_some(),
            table.bits().state_before > 0
        );
        gadget.digits.push(Digit {
            low_bit,
            table: self.tables.number(table),
            columns,
        });
        columns
    }

    fn push_gadget(&mut self, gadget: Gadget) -> usize {
        let size = match gadget.source {
            Source::Node(node) => self.size(node),
            Source::Sum(stage) => self.sum(stage).shape.size(),
        };
        self.push(size, Step::Gadget(gadget))
    }
}

/// The bits from `low` up to `high`, in the fewest digits of about one width. The highest comes first.
fn digits(low: u32, high: u32) -> impl Iterator<Item = [u32; 2]> {
    let count = (high - low).div_ceil(DIGIT_BITS);
    let boundary = move |digit: u32| low + (high - low) * digit / count;
    (0..count)
        .rev()
        .map(move |digit| [boundary(digit), boundary(digit + 1)])
}
