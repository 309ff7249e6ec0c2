//! The little of ASN.1's DER that certificates need, and the fields that renewal looks at. Verifying them is left to rustls.

use crate::system::clock;
use crate::tls::pem;

pub const BOOLEAN: u8 = 0x01;
pub const INTEGER: u8 = 0x02;
pub const BIT_STRING: u8 = 0x03;
pub const OCTET_STRING: u8 = 0x04;
const OID: u8 = 0x06;
pub const UTF8_STRING: u8 = 0x0c;
const SEQUENCE: u8 = 0x30;
pub const SET: u8 = 0x31;
/// The `[0]` around a certificate's version.
pub const VERSION: u8 = 0xa0;
const UTC_TIME: u8 = 0x17;
const GENERALIZED_TIME: u8 = 0x18;

/// A tag, a length, and `parts` one after the other.
pub fn element(tag: u8, parts: &[&[u8]]) -> Vec<u8> {
    let content = parts.concat();
    let bytes = content.len().to_be_bytes().into_iter();
    let length: Vec<u8> = bytes.skip_while(|byte| *byte == 0).collect();
    let header = match *length {
        [] => vec![tag, 0],
        [short @ ..0x80] => vec![tag, short],
        _ => [&[tag, 0x80 | length.len() as u8], &*length].concat(),
    };
    [header, content].concat()
}

pub fn sequence(parts: &[&[u8]]) -> Vec<u8> {
    element(SEQUENCE, parts)
}

pub fn oid(encoded: &[u8]) -> Vec<u8> {
    element(OID, &[encoded])
}

/// RFC 5280 wants a two-digit year until 2049.
pub fn time(unix_seconds: u64) -> Vec<u8> {
    let [year, month, day, hour, minute, second] = clock::calendar(unix_seconds);
    let (tag, year) = if year < 2050 {
        (UTC_TIME, format!("{:02}", year % 100))
    } else {
        (GENERALIZED_TIME, year.to_string())
    };
    let text = format!("{year}{month:02}{day:02}{hour:02}{minute:02}{second:02}Z");
    element(tag, &[text.as_bytes()])
}

/// Reads elements one after the other, as tag and content.
struct DerReader<'d>(pub &'d [u8]);

impl<'d> Iterator for DerReader<'d> {
    type Item = (u8, &'d [u8]);

    fn next(&mut self) -> Option<Self::Item> {
        let ([tag, first], rest) = self.0.split_first_chunk()?;
        let (length, rest) = match first {
            ..=0x7f => (usize::from(*first), rest),
            0x80..=0x83 => {
                let (bytes, rest) = rest.split_at_checked(usize::from(first & 0x7f))?;
                let append = |length: usize, byte: &u8| length << 8 | usize::from(*byte);
                (bytes.iter().fold(0, append), rest)
            }
            _ => return None,
        };
        let (content, rest) = rest.split_at_checked(length)?;
        self.0 = rest;
        Some((*tag, content))
    }
}

fn read_time((tag, content): (u8, &[u8])) -> Option<u64> {
    let mut pairs = content.strip_suffix(b"Z")?.chunks(2);
    let mut next = || str::from_utf8(pairs.next()?).ok()?.parse::<u64>().ok();
    let year = match (tag, next()?) {
        (UTC_TIME, year @ ..50) => 2000 + year,
        (UTC_TIME, year) => 1900 + year,
        (_, century) => 100 * century + next()?,
    };
    let date = [year, next()?, next()?, next()?, next()?, next()?];
    Some(clock::unix_seconds(date))
}

/// The few fields of a certificate that renewal goes by.
#[derive(Clone)]
pub struct Certificate {
    pub der: Vec<u8>,
    /// The contents of each name, and of the key's bit string.
    pub issuer: Vec<u8>,
    pub subject: Vec<u8>,
    pub public_key: Vec<u8>,
    /// The start of its validity, in Unix seconds.
    pub not_before: u64,
    pub not_after: u64,
}

impl Certificate {
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let (_, signed) = DerReader(DerReader(bytes).next()?.1).next()?;
        // After the serial number and the signature's algorithm.
        let mut fields = DerReader(signed)
            .skip_while(|(tag, _)| *tag == VERSION)
            .skip(2)
            .map(|(_, content)| content);
        let issuer = fields.next()?;
        let mut validity = DerReader(fields.next()?);
        let subject = fields.next()?;
        let (_, key_bits) = DerReader(fields.next()?).nth(1)?;
        Some(Self {
            der: bytes.to_vec(),
            issuer: issuer.to_vec(),
            subject: subject.to_vec(),
            public_key: key_bits.get(1..)?.to_vec(),
            not_before: read_time(validity.next()?)?,
            not_after: read_time(validity.next()?)?,
        })
    }

    /// The certificates in a PEM file that can be read, in order.
    pub fn all_in(pem: &[u8]) -> Vec<Self> {
        let all = pem::certificates(pem).unwrap_or_default();
        all.iter().filter_map(|der| Self::parse(der)).collect()
    }

    pub fn is_valid_for(&self, name: &str) -> bool {
        let der = rustls::pki_types::CertificateDer::from(&*self.der);
        let parsed = rustls::server::ParsedCertificate::try_from(&der);
        let name = name.try_into();
        matches!((parsed, name), (Ok(parsed), Ok(name)) if rustls::client::verify_server_name(&parsed, &name).is_ok())
    }
}
