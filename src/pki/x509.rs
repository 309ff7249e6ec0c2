//! The few fields of a certificate that renewal looks at. Verifying certificates is left to rustls.

use super::der::{self, DerReader};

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
            .skip_while(|(tag, _)| *tag == der::VERSION)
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
            not_before: der::read_time(validity.next()?)?,
            not_after: der::read_time(validity.next()?)?,
        })
    }

    /// The certificates in a PEM file that can be read, in order.
    pub fn all_in(pem: &[u8]) -> Vec<Self> {
        crate::tls::certificates(pem)
            .unwrap_or_default()
            .iter()
            .filter_map(|der| Self::parse(der))
            .collect()
    }

    pub fn is_valid_for(&self, name: &str) -> bool {
        let der = rustls::pki_types::CertificateDer::from(&*self.der);
        let parsed = rustls::server::ParsedCertificate::try_from(&der);
        let name = name.try_into();
        matches!((parsed, name), (Ok(parsed), Ok(name)) if rustls::client::verify_server_name(&parsed, &name).is_ok())
    }
}
