//! What an unquoted YAML scalar means to kubectl.

use super::node::{Content, Scalar};

/// kubectl reads YAML 1.1, where `yes` is true and `0644` is octal. A manifest must mean the same here.
pub(super) fn plain_scalar(text: String) -> Content {
    let scalar = match &*text {
        "" | "~" | "null" | "Null" | "NULL" => return Content::Null,
        "true" | "True" | "TRUE" | "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" => {
            Scalar::Bool(true)
        }
        "false" | "False" | "FALSE" | "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" => {
            Scalar::Bool(false)
        }
        other => json_number(other).map_or(Scalar::String, Scalar::Number),
    };
    Content::Scalar(text, scalar)
}

fn json_number(text: &str) -> Option<String> {
    let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
    if !unsigned.starts_with(|c: char| c.is_ascii_digit() || c == '.') {
        return None;
    }
    if serde_json::from_str::<serde_json::Number>(text).is_ok() {
        return Some(text.to_owned());
    }
    let sign = if text.starts_with('-') { "-" } else { "" };
    let digits = unsigned.replace('_', "");
    let (radix, rest) = match digits.split_at_checked(2) {
        Some(("0x" | "0X", rest)) => (16, rest),
        Some(("0o" | "0O", rest)) => (8, rest),
        Some(("0b" | "0B", rest)) => (2, rest),
        _ => (if digits.starts_with('0') { 8 } else { 10 }, &*digits),
    };
    match u64::from_str_radix(rest, radix) {
        Ok(integer) => Some(format!("{sign}{integer}")),
        Err(_) => digits
            .parse::<f64>()
            .ok()
            .filter(|n| n.is_finite())
            .map(|n| format!("{sign}{n}")),
    }
}
