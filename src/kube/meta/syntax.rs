//! The API server's rules for names. What fails here would make it refuse the whole pod.

use crate::document::{Invalid, quoted, require};

const NAME_RULE: &str = "at most 63 letters, digits and - _ . with a letter or digit at both ends";

pub fn label_key(key: &str) -> Result<(), Invalid> {
    let is_valid = match key.split_once('/') {
        Some((prefix, name)) => is_dns_subdomain(prefix) && is_name(name),
        None => is_name(key),
    };
    require(is_valid, || {
        format!(
            "{} is not a valid key: an optional DNS prefix and /, then {NAME_RULE}",
            quoted(key)
        )
    })
}

/// An annotation's key is like a label's, but its prefix may have capitals.
pub fn annotation_key(key: &str) -> Result<(), Invalid> {
    label_key(&key.to_ascii_lowercase()).or_else(|_| label_key(key))
}

pub fn label_value(value: &str) -> Result<(), Invalid> {
    require(value.is_empty() || is_name(value), || {
        format!("{} is not a valid label value: {NAME_RULE}", quoted(value))
    })
}

pub fn dns_subdomain(name: &str) -> Result<(), Invalid> {
    require(is_dns_subdomain(name), || {
        let rule =
            "at most 253 lower-case letters, digits, - and . with a letter or digit at both ends";
        format!("{} is not a valid name: {rule}", quoted(name))
    })
}

pub fn env_name(name: &str) -> Result<(), Invalid> {
    let is_valid = !name.is_empty()
        && name
            .bytes()
            .all(|byte| matches!(byte, b' '..=b'~') && byte != b'=');
    require(is_valid, || {
        format!(
            "{} is not a valid variable name: printable ASCII, with no =",
            quoted(name)
        )
    })
}

/// Whether API servers before 1.32 accept it too.
pub fn is_plain_env_name(name: &str) -> bool {
    name.starts_with(|c: char| !c.is_ascii_digit())
        && name.bytes().all(is_name_byte)
        && name != "."
        && !name.starts_with("..")
}

pub fn is_namespace_name(name: &str) -> bool {
    name.len() <= 63 && is_dns_label(name)
}

fn is_dns_subdomain(name: &str) -> bool {
    name.len() <= 253 && name.split('.').all(is_dns_label)
}

fn is_dns_label(label: &str) -> bool {
    has_alphanumeric_ends(label)
        && label
            .bytes()
            .all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'))
}

fn is_name(name: &str) -> bool {
    name.len() <= 63 && has_alphanumeric_ends(name) && name.bytes().all(is_name_byte)
}

fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_' | b'.')
}

fn has_alphanumeric_ends(text: &str) -> bool {
    let is_alphanumeric = |c: char| c.is_ascii_alphanumeric();
    text.starts_with(is_alphanumeric) && text.ends_with(is_alphanumeric)
}
