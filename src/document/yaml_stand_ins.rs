//! Two things that YAML forbids, and that policies in use may hold as text: a control character, and a `|` or `>` at
//! the start of a value inside brackets. The parser is shown a private-use character in the place of each.

use granit_parser::{ErrorKind, Parser};

/// A character's stand-in is this far above it.
const OFFSET: u32 = 0x10_FE00;
/// Each `|` or `>` is found by parsing the text once more.
const MAX_PASSES: usize = 100;

/// `None` if the text has nothing to hide.
pub(super) fn hide(text: &str, options: &granit_parser::Options) -> Option<String> {
    let mut characters: Vec<char> = text.chars().collect();
    for character in &mut characters {
        if character.is_control() && !matches!(character, '\t' | '\n' | '\r' | '\u{85}') {
            *character = stand_in(*character);
        }
    }
    for _ in 0..MAX_PASSES {
        let hidden = String::from_iter(&characters);
        let mut events = Parser::new_from_str_with_options(&hidden, options.clone());
        let Some(error) = events.find_map(Result::err) else {
            break;
        };
        let is_unexpected = matches!(error.kind(), ErrorKind::UnexpectedCharacter { .. });
        match characters.get_mut(error.marker().index()) {
            Some(character @ ('|' | '>')) if is_unexpected => *character = stand_in(*character),
            Some(_) | None => break,
        }
    }
    let hidden = String::from_iter(characters);
    (hidden != text).then_some(hidden)
}

pub(super) fn restore(value: &str) -> String {
    value.chars().map(original).collect()
}

fn stand_in(character: char) -> char {
    char::from_u32(u32::from(character) + OFFSET).unwrap_or(character)
}

fn original(character: char) -> char {
    match u32::from(character).checked_sub(OFFSET).map(u8::try_from) {
        Some(Ok(byte)) => char::from(byte),
        Some(Err(_)) | None => character,
    }
}
