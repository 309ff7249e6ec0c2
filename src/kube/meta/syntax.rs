//! The API server's rules for names. What fails here would make it refuse the whole pod.

use crate::document::{Invalid, require_is};

const NAME_RULE: &str = "at most 63 letters, digits and - _ . with a letter or digit at both ends";

pub fn label_key(key: &str) -> Result<(), Invalid> {
    let is_valid = match key.split_once('/') {
        Some((prefix, name)) => is_dns_subdomain(prefix) && is_name(name),
        None => is_name(key),
    };
    let what = format_args!("a valid key: an optional DNS prefix and /, then {NAME_RULE}");
    require_is(is_valid, key, what)
}

/// An annotation's key is like a label's, but its prefix may have capitals.
pub fn annotation_key(key: &str) -> Result<(), Invalid> {
    label_key(&key.to_ascii_lowercase()).or_else(|_| label_key(key))
}

pub fn label_value(value: &str) -> Result<(), Invalid> {
    let what = format_args!("a valid label value: {NAME_RULE}");
    require_is(value.is_empty() || is_name(value), value, what)
}

pub fn dns_subdomain(name: &str) -> Result<(), Invalid> {
    let what = "a valid name: at most 253 lower-case letters, digits, - and . with a letter or digit at both ends";
    require_is(is_dns_subdomain(name), name, what)
}

pub fn env_name(name: &str) -> Result<(), Invalid> {
    let is_allowed = |byte| matches!(byte, b' '..=b'~') && byte != b'=';
    let what = "a valid variable name: printable ASCII, with no =";
    require_is(!name.is_empty() && name.bytes().all(is_allowed), name, what)
}

pub fn is_namespace_name(name: &str) -> bool {
    name.len() <= 63 && is_dns_label(name)
}

fn is_dns_subdomain(name: &str) -> bool {
    name.len() <= 253 && name.split('.').all(is_dns_label)
}

fn is_dns_label(label: &str) -> bool {
    let is_allowed = |byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-');
    has_alphanumeric_ends(label) && label.bytes().all(is_allowed)
}

fn is_name(name: &str) -> bool {
    name.len() <= 63 && has_alphanumeric_ends(name) && name.bytes().all(is_name_byte)
}

pub fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_' | b'.')
}

fn has_alphanumeric_ends(text: &str) -> bool {
    let is_alphanumeric = |c: char| c.is_ascii_alphanumeric();
    text.starts_with(is_alphanumeric) && text.ends_with(is_alphanumeric)
}
