//! Data elements (PS3.5 section 7), borrowed from the file and decoded only when asked for.
//!
//! Nothing is allocated on the word of a length field, and nesting is bounded.

use std::borrow::Cow;
use std::collections::BTreeMap;

use super::tag::{self, Tag};
use crate::scan::Error;
use crate::scan::samples::integer;

const MAX_SEQUENCES: usize = 64;
/// A sequence and its item are a level each.
const MAX_NESTING: usize = 2 * MAX_SEQUENCES;
const MAX_ELEMENTS: usize = 1 << 16;
const UNDEFINED_LENGTH: u32 = u32::MAX;

#[derive(Clone, Copy)]
pub struct Encoding {
    explicit: bool,
    big_endian: bool,
}

/// The elements at one level of nesting.
#[derive(Default)]
pub struct Dataset<'a>(BTreeMap<Tag, Element<'a>>);

#[derive(Clone, Copy)]
pub struct Element<'a> {
    tag: Tag,
    representation: [u8; 2],
    pub value: &'a [u8],
    /// Whether the value is items that end with a delimiter, as compressed pixels are.
    pub delimited: bool,
    /// Of the value.
    encoding: Encoding,
}

impl Encoding {
    const IMPLICIT: Self = Self {
        explicit: false,
        big_endian: false,
    };

    /// Goes by the first element, since writers misstate whether types are explicit.
    pub fn of(body: &[u8], big_endian: bool) -> Self {
        let explicit = matches!(body, [_, _, _, _, b'A'..=b'Z', b'A'..=b'Z', ..]);
        Self {
            explicit,
            big_endian,
        }
    }

    fn word(self, bytes: [u8; 2]) -> u16 {
        if self.big_endian {
            u16::from_be_bytes(bytes)
        } else {
            u16::from_le_bytes(bytes)
        }
    }

    fn length(self, bytes: [u8; 4]) -> u32 {
        if self.big_endian {
            u32::from_be_bytes(bytes)
        } else {
            u32::from_le_bytes(bytes)
        }
    }
}

impl<'a> Dataset<'a> {
    /// Group 2, and the bytes after it.
    pub fn file_header(mut bytes: &'a [u8]) -> Result<(Self, &'a [u8]), Error> {
        let encoding = Encoding::of(bytes, false);
        let mut elements = BTreeMap::new();
        while bytes.starts_with(&[2, 0]) {
            let element = Element::take(&mut bytes, encoding, 0)?;
            elements.insert(element.tag, element);
        }
        Ok((Self(elements), bytes))
    }

    /// Reads as far as the pixel data. After an error, the elements before it are kept.
    pub fn read(&mut self, mut bytes: &'a [u8], encoding: Encoding) -> Result<(), Error> {
        let elements = &mut self.0;
        while !bytes.is_empty() && !elements.contains_key(&tag::PIXEL_DATA) {
            if elements.len() == MAX_ELEMENTS {
                return Err(Error::damaged("it has too many tags"));
            }
            let element = Element::take(&mut bytes, encoding, 0)?;
            elements.insert(element.tag, element);
        }
        Ok(())
    }

    /// An empty element counts as absent.
    pub fn get(&self, tag: Tag) -> Option<Element<'a>> {
        self.0
            .get(&tag)
            .copied()
            .filter(|element| !element.value.is_empty())
    }

    pub fn word(&self, tag: Tag) -> Option<u16> {
        self.get(tag)?.words().next()
    }

    /// The first of the element's values.
    pub fn text(&self, tag: Tag) -> Option<&'a str> {
        let first = self.get(tag)?.value.split(|&byte| byte == b'\\').next()?;
        // Bytes that are no text must not pass for an absent tag.
        let first = str::from_utf8(first).unwrap_or("?");
        Some(first.trim_matches([' ', '\0'])).filter(|text| !text.is_empty())
    }

    pub fn number(&self, tag: Tag) -> Result<Option<f64>, Error> {
        let parse = |text: &str| {
            let number = text.parse().ok().filter(|number: &f64| number.is_finite());
            number.ok_or_else(|| {
                Error::damaged(format!(
                    "tag ({:04X},{:04X}) is not a number",
                    tag >> 16,
                    tag as u16
                ))
            })
        };
        self.text(tag).map(parse).transpose()
    }

    /// The first item of a sequence.
    pub fn item(&self, tag: Tag) -> Result<Option<Self>, Error> {
        self.items(tag).next().transpose()
    }

    /// The items of a sequence, up to the first error.
    pub fn items(&self, tag: Tag) -> impl Iterator<Item = Result<Self, Error>> + use<'a> {
        self.get(tag).into_iter().flat_map(|sequence| {
            sequence.items().map(move |item| {
                let mut dataset = Self::default();
                dataset.read(item?, sequence.encoding)?;
                Ok(dataset)
            })
        })
    }
}

impl<'a> Element<'a> {
    pub fn words(self) -> impl Iterator<Item = u16> {
        self.value
            .as_chunks()
            .0
            .iter()
            .map(move |&bytes| self.encoding.word(bytes))
    }

    /// The value as 8-bit samples, which a big-endian file swaps if it stores them as words.
    pub fn bytes(self) -> Cow<'a, [u8]> {
        if self.is_big_endian() && self.is_of_type(b"OW") {
            self.words().flat_map(u16::to_le_bytes).collect()
        } else {
            self.value.into()
        }
    }

    /// The number at `index`, if they are `width` bytes each.
    pub fn integer(self, index: usize, width: usize) -> Option<u64> {
        let bytes = self.value.get(index * width..(index + 1) * width)?;
        Some(integer(bytes, self.is_big_endian()))
    }

    pub fn is_big_endian(self) -> bool {
        self.encoding.big_endian
    }

    pub fn is_of_type(self, representation: &[u8; 2]) -> bool {
        &self.representation == representation
    }

    pub fn items(self) -> impl Iterator<Item = Result<&'a [u8], Error>> {
        let mut rest = self.value;
        std::iter::from_fn(move || {
            let item = (!rest.is_empty()).then(|| Self::take(&mut rest, self.encoding, 0))?;
            // Nothing says where the item after a damaged one starts.
            if item.is_err() {
                rest = &[];
            }
            Some(item.map(|item| item.value))
        })
    }

    fn take(bytes: &mut &'a [u8], mut encoding: Encoding, nesting: usize) -> Result<Self, Error> {
        let group = encoding.word(take(bytes)?);
        let element = encoding.word(take(bytes)?);
        let tag = tag::of(group, element);
        let typed = encoding.explicit && group != tag::ITEM_GROUP;
        let representation = if typed { take(bytes)? } else { [0; 2] };
        let length = match &representation {
            _ if !typed => encoding.length(take(bytes)?),
            [b'O', _] | b"SQ" | b"SV" | b"UC" | b"UN" | b"UR" | b"UT" | b"UV" => {
                let [_, _, length @ ..] = take::<6>(bytes)?;
                encoding.length(length)
            }
            _ => encoding.word(take(bytes)?).into(),
        };
        if &representation == b"UN" {
            encoding = Encoding::IMPLICIT;
        }
        let delimited = length == UNDEFINED_LENGTH;
        let value = if delimited {
            take_delimited(bytes, encoding, nesting + 1)?
        } else {
            bytes.split_off(..length as usize).ok_or_else(cut_short)?
        };
        Ok(Self {
            tag,
            representation,
            value,
            delimited,
            encoding,
        })
    }
}

fn take_delimited<'a>(
    bytes: &mut &'a [u8],
    encoding: Encoding,
    nesting: usize,
) -> Result<&'a [u8], Error> {
    if nesting > MAX_NESTING {
        return Err(Error::damaged(format!(
            "its sequences nest over {MAX_SEQUENCES} deep"
        )));
    }
    let start = *bytes;
    loop {
        let length = start.len() - bytes.len();
        if let tag::ITEM_END | tag::SEQUENCE_END = Element::take(bytes, encoding, nesting)?.tag {
            return Ok(&start[..length]);
        }
    }
}

fn take<const N: usize>(bytes: &mut &[u8]) -> Result<[u8; N], Error> {
    let (taken, rest) = bytes.split_first_chunk().ok_or_else(cut_short)?;
    *bytes = rest;
    Ok(*taken)
}

fn cut_short() -> Error {
    Error::damaged("a DICOM element runs past the end")
}
