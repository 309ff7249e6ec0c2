//! Bytes to text. Windows editors add a byte order mark, and PowerShell's `>` writes UTF-16.

use super::position::Position;
use super::problem::Problem;

pub fn decode(bytes: &[u8]) -> Result<String, Problem> {
    let utf16 = |unit: fn([u8; 2]) -> u16| {
        let (pairs, odd_byte) = bytes.as_chunks();
        let units = pairs.iter().copied().map(unit);
        let text: String = char::decode_utf16(units).map_while(Result::ok).collect();
        let is_whole = odd_byte.is_empty() && text.encode_utf16().count() == pairs.len();
        (text, is_whole, "UTF-16")
    };
    let (mut text, is_whole, encoding) = match bytes {
        [0xFF, 0xFE, ..] => utf16(u16::from_le_bytes),
        [0xFE, 0xFF, ..] => utf16(u16::from_be_bytes),
        _ => {
            let text = bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid());
            (text.to_owned(), text.len() == bytes.len(), "UTF-8")
        }
    };
    if text.starts_with('\u{feff}') {
        text.remove(0);
    }
    if let Some((before, _)) = text.split_once('\0') {
        let message = "a NUL character: this is not text, or is UTF-16 with no byte order mark; save the file as UTF-8";
        return Err(Problem::new(Position::START.after(before), message));
    }
    if is_whole {
        return Ok(text);
    }
    let message = format!("not valid {encoding}; save the file as UTF-8");
    Err(Problem::new(Position::START.after(&text), message))
}
