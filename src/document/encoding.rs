//! Bytes to text. Windows editors add a byte order mark, and PowerShell's `>` writes UTF-16.

use super::{Position, Problem};

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Encoding {
    Utf8,
    Utf16 { big_endian: bool },
}

impl Encoding {
    /// The encoding of a file that starts with `start`, and the length of its byte order mark.
    pub fn detect(start: &[u8]) -> (Self, usize) {
        match start {
            [0xEF, 0xBB, 0xBF, ..] => (Self::Utf8, 3),
            [0xFF, 0xFE, ..] => (Self::Utf16 { big_endian: false }, 2),
            [0xFE, 0xFF, ..] => (Self::Utf16 { big_endian: true }, 2),
            [1..=255, 0, ..] => (Self::Utf16 { big_endian: false }, 0),
            [0, 1..=255, ..] => (Self::Utf16 { big_endian: true }, 0),
            _ => (Self::Utf8, 0),
        }
    }
}

pub fn decode(bytes: &[u8]) -> Result<String, Problem> {
    let (encoding, mark) = Encoding::detect(bytes);
    let bytes = bytes.get(mark..).unwrap_or_default();
    match encoding {
        Encoding::Utf8 => decode_utf8(bytes),
        Encoding::Utf16 { big_endian } => decode_utf16(bytes, big_endian),
    }
}

fn decode_utf8(bytes: &[u8]) -> Result<String, Problem> {
    match bytes.utf8_chunks().next() {
        Some(chunk) if !chunk.invalid().is_empty() => Err(undecodable(chunk.valid(), "UTF-8")),
        chunk => Ok(chunk.map_or("", |chunk| chunk.valid()).to_owned()),
    }
}

fn decode_utf16(bytes: &[u8], big_endian: bool) -> Result<String, Problem> {
    let (pairs, odd_byte) = bytes.as_chunks::<2>();
    let unit = if big_endian {
        u16::from_be_bytes
    } else {
        u16::from_le_bytes
    };
    let mut text = String::with_capacity(pairs.len());
    for decoded in char::decode_utf16(pairs.iter().copied().map(unit)) {
        text.push(decoded.map_err(|_| undecodable(&text, "UTF-16"))?);
    }
    if odd_byte.is_empty() {
        Ok(text)
    } else {
        Err(undecodable(&text, "UTF-16"))
    }
}

fn undecodable(before: &str, encoding: &str) -> Problem {
    Problem::new(
        Position::START.after(before),
        format!("not valid {encoding}; save the file as UTF-8"),
    )
}
