//! The bits of coded data (T.87 A.1). Every read gives `None` at the end of it.

pub struct Bits<'a> {
    rest: &'a [u8],
    byte: u8,
    /// Bits of `byte` that are unread.
    unread: u32,
}

impl<'a> Bits<'a> {
    pub fn new(coded: &'a [u8]) -> Self {
        Self {
            rest: coded,
            byte: 0,
            unread: 0,
        }
    }

    pub fn bit(&mut self) -> Option<bool> {
        if self.unread == 0 {
            // A zero is stuffed after 0xFF, so that data never looks like a marker.
            self.unread = if self.byte == 0xFF { 7 } else { 8 };
            self.byte = *self.rest.split_off_first()?;
        }
        self.unread -= 1;
        Some((self.byte >> self.unread) & 1 == 1)
    }

    pub fn number(&mut self, bits: u32) -> Option<i64> {
        (0..bits).try_fold(0, |number, _| Some((number << 1) | i64::from(self.bit()?)))
    }

    /// Whether only padding is left. More means that the data was read out of step.
    pub fn is_spent(&self) -> bool {
        self.rest
            .iter()
            .skip(1)
            .all(|byte| matches!(byte, 0 | 0xFF))
    }
}
