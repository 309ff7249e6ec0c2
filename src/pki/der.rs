//! The little of ASN.1's DER that certificates need.

use crate::system::clock;

pub const BOOLEAN: u8 = 0x01;
pub const INTEGER: u8 = 0x02;
pub const BIT_STRING: u8 = 0x03;
pub const OCTET_STRING: u8 = 0x04;
pub const OID: u8 = 0x06;
pub const UTF8_STRING: u8 = 0x0c;
pub const SEQUENCE: u8 = 0x30;
pub const SET: u8 = 0x31;
/// The `[0]` around a certificate's version.
pub const VERSION: u8 = 0xa0;
const UTC_TIME: u8 = 0x17;
const GENERALIZED_TIME: u8 = 0x18;

/// A tag, a length, and `parts` one after the other.
pub fn element(tag: u8, parts: &[&[u8]]) -> Vec<u8> {
    let content = parts.concat();
    let length: Vec<u8> = content
        .len()
        .to_be_bytes()
        .into_iter()
        .skip_while(|byte| *byte == 0)
        .collect();
    let header = match *length {
        [] => vec![tag, 0],
        [short @ ..0x80] => vec![tag, short],
        _ => [&[tag, 0x80 | length.len() as u8], &*length].concat(),
    };
    [header, content].concat()
}

/// RFC 5280 wants a two-digit year until 2049.
pub fn time(unix_seconds: u64) -> Vec<u8> {
    let [year, month, day, hour, minute, second] = clock::calendar(unix_seconds);
    let (tag, year) = if year < 2050 {
        (UTC_TIME, format!("{:02}", year % 100))
    } else {
        (GENERALIZED_TIME, year.to_string())
    };
    element(
        tag,
        &[format!("{year}{month:02}{day:02}{hour:02}{minute:02}{second:02}Z").as_bytes()],
    )
}

/// Reads elements one after the other, as tag and content.
pub struct DerReader<'d>(pub &'d [u8]);

impl<'d> Iterator for DerReader<'d> {
    type Item = (u8, &'d [u8]);

    fn next(&mut self) -> Option<Self::Item> {
        let ([tag, first], rest) = self.0.split_first_chunk()?;
        let (length, rest) = match first {
            ..=0x7f => (usize::from(*first), rest),
            0x80..=0x83 => {
                let (bytes, rest) = rest.split_at_checked(usize::from(first & 0x7f))?;
                (
                    bytes
                        .iter()
                        .fold(0, |length, byte| length << 8 | usize::from(*byte)),
                    rest,
                )
            }
            _ => return None,
        };
        let (content, rest) = rest.split_at_checked(length)?;
        self.0 = rest;
        Some((*tag, content))
    }
}

pub fn read_time((tag, content): (u8, &[u8])) -> Option<u64> {
    let mut pairs = content
        .strip_suffix(b"Z")?
        .chunks(2)
        .map(|pair| str::from_utf8(pair).ok()?.parse::<u64>().ok());
    let mut next = || pairs.next().flatten();
    let year = match (tag, next()?) {
        (UTC_TIME, year @ ..50) => 2000 + year,
        (UTC_TIME, year) => 1900 + year,
        (_, century) => 100 * century + next()?,
    };
    Some(clock::unix_seconds([
        year,
        next()?,
        next()?,
        next()?,
        next()?,
        next()?,
    ]))
}
