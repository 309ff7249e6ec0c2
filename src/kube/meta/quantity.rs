//! Kubernetes quantities, such as `500m` and `1.5Gi`, with no floating point.

use std::fmt;

use crate::document::{Invalid, is_not};

pub(super) const NANOS_PER_UNIT: i128 = 1_000_000_000;
const BINARY_LIMIT: i128 = i64::MAX as i128 * NANOS_PER_UNIT;

/// In billionths, rounded away from zero as Kubernetes does. It saturates near 10^29.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Quantity(pub(super) i128);

impl Quantity {
    pub const ZERO: Self = Self(0);

    pub fn parse(text: &str) -> Result<Self, Invalid> {
        Self::try_parse(text).ok_or_else(|| is_not(text, "a quantity, such as 2, 500m or 1.5Gi"))
    }

    fn try_parse(text: &str) -> Option<Self> {
        if text.is_empty() {
            return None;
        }
        let (whole, rest) = split_digits(text.strip_prefix(['-', '+']).unwrap_or(text));
        let (fraction, suffix) = rest.strip_prefix('.').map_or(("", rest), split_digits);
        let (power_of_ten, power_of_two) = scale(suffix)?;
        let digits = whole.bytes().chain(fraction.bytes());
        let digits = digits.map(|digit| i128::from(digit - b'0'));
        let exponent = i64::from(power_of_ten) + 9 - i64::try_from(fraction.len()).ok()?;
        let mut nanos = multiply_rounding_up(digits, exponent, 1 << power_of_two);
        if power_of_two > 0 {
            nanos = nanos.min(BINARY_LIMIT);
        }
        Some(Self(if text.starts_with('-') { -nanos } else { nanos }))
    }

    /// This quantity, with the next smaller and the next larger one.
    pub fn and_neighbours(self) -> [Self; 3] {
        [-1, 0, 1].map(|step| self.plus(Self(step)))
    }

    pub fn plus(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

fn split_digits(text: &str) -> (&str, &str) {
    text.split_at(text.bytes().take_while(u8::is_ascii_digit).count())
}

/// A suffix as powers of ten and of two.
fn scale(suffix: &str) -> Option<(i32, u32)> {
    const DECIMAL: [&str; 10] = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];
    const BINARY: [&str; 6] = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];
    for (name, step) in DECIMAL.into_iter().zip(-3..) {
        if name == suffix {
            return Some((3 * step, 0));
        }
    }
    for (name, step) in BINARY.into_iter().zip(1..) {
        if name == suffix {
            return Some((0, 10 * step));
        }
    }
    // Kubernetes reads the exponent as 64 bits and keeps the low 32.
    let exponent: i64 = suffix.strip_prefix(['e', 'E'])?.parse().ok()?;
    Some((exponent as i32, 0))
}

/// `digits * 10^exponent * factor`, by long multiplication from the right so that any length is exact.
fn multiply_rounding_up(
    digits: impl DoubleEndedIterator<Item = i128>,
    exponent: i64,
    factor: i128,
) -> i128 {
    let mut digits = digits.rev();
    let mut carry = 0;
    let mut inexact = false;
    for _ in exponent..0 {
        let product = match digits.next() {
            None if carry == 0 => break,
            digit => digit.unwrap_or(0) * factor + carry,
        };
        inexact |= product % 10 != 0;
        carry = product / 10;
    }
    let whole = digits.rev().fold(0_i128, |sum, digit| {
        sum.saturating_mul(10).saturating_add(digit)
    });
    let shift = 10_i128.saturating_pow(u32::try_from(exponent.clamp(0, 40)).unwrap_or(0));
    whole
        .saturating_mul(shift)
        .saturating_mul(factor)
        .saturating_add(carry + i128::from(inexact))
}

impl fmt::Display for Quantity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const UNITS: [(&str, i128); 6] = [
            ("Gi", NANOS_PER_UNIT << 30),
            ("Mi", NANOS_PER_UNIT << 20),
            ("", NANOS_PER_UNIT),
            ("m", 1_000_000),
            ("u", 1_000),
            ("n", 1),
        ];
        // A binary suffix cannot spell more than this.
        let is_huge = self.0.unsigned_abs() > BINARY_LIMIT.unsigned_abs();
        for (suffix, nanos) in UNITS {
            if self.0 != 0 && self.0 % nanos == 0 && !(is_huge && suffix.ends_with('i')) {
                return write!(f, "{}{suffix}", self.0 / nanos);
            }
        }
        f.write_str("0")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rounded(quantity: Quantity, nanos: i128) -> Option<i64> {
        let magnitude = quantity.0.unsigned_abs().div_ceil(nanos.unsigned_abs());
        i64::try_from(magnitude)
            .ok()
            .map(|magnitude| magnitude * quantity.0.signum() as i64)
    }

    #[test]
    fn agrees_with_kubernetes() {
        let vectors = include_str!("../../../testdata/vectors/quantity.jsonl");
        assert!(vectors.lines().count() > 100);
        for line in vectors.lines() {
            let case: serde_json::Value = serde_json::from_str(line).unwrap();
            let parsed = Quantity::parse(case["text"].as_str().unwrap());
            assert_eq!(parsed.is_ok(), case["valid"], "{line}");
            if let Ok(quantity) = parsed {
                assert_eq!(
                    rounded(quantity, NANOS_PER_UNIT),
                    case["value"].as_i64(),
                    "{line}"
                );
                assert_eq!(
                    rounded(quantity, 1_000_000),
                    case["milli"].as_i64(),
                    "{line}"
                );
                assert_eq!(
                    Quantity::parse(&quantity.to_string()),
                    Ok(quantity),
                    "{line}"
                );
            }
        }
    }

    #[test]
    fn huge_exponents_take_no_time() {
        assert_eq!(Quantity::parse("1e-2000000000"), Ok(Quantity(1)));
        assert_eq!(Quantity::parse("1e2000000000"), Ok(Quantity(i128::MAX)));
    }
}
