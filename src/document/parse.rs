//! Bytes to text, and text to documents, whichever of JSON and YAML it is.

use super::node::{Node, Settle};
use super::problem::{Position, Problem};
use super::read_json;
#[cfg(feature = "yaml")]
use super::read_yaml::parse as parse_yaml;

/// Windows editors add a byte order mark, and PowerShell's `>` writes UTF-16.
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

/// The documents of a file, without the empty ones.
pub fn parse(text: &str) -> Result<Vec<Node>, Problem> {
    read(text, &|_, _| {})
}

pub(super) fn read(text: &str, settle: Settle) -> Result<Vec<Node>, Problem> {
    let mut documents = if text.trim_start().starts_with(['{', '[']) {
        // YAML can open with a bracket too. If the text is not YAML either, it was meant as JSON.
        read_json::parse(text).or_else(|as_json| parse_yaml(text, settle).map_err(|_| as_json))?
    } else {
        parse_yaml(text, settle)?
    };
    documents.retain(|document| !document.is_null());
    Ok(documents)
}

/// The document of a file that may hold only one. An empty file is null.
pub fn parse_one(text: &str) -> Result<Node, Problem> {
    let mut documents = parse(text)?.into_iter();
    match (documents.next(), documents.next()) {
        (_, Some(second)) => Err(second.problem("this file may hold only one document")),
        (first, None) => Ok(first.unwrap_or_default()),
    }
}

#[cfg(not(feature = "yaml"))]
fn parse_yaml(text: &str, _: Settle) -> Result<Vec<Node>, Problem> {
    if text.trim().is_empty() {
        return Ok(Vec::new());
    }
    let why = "not a JSON object, and this build of podberth reads no YAML";
    Err(Problem::new(Position::START, why))
}
