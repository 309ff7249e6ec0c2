//! Mints a CA and serving certificates, all ECDSA P-256.

use std::net::IpAddr;
use std::time::Duration;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use ring::rand::{SecureRandom, SystemRandom};
use ring::signature::{ECDSA_P256_SHA256_ASN1_SIGNING as ALGORITHM, EcdsaKeyPair, KeyPair};

use super::der::{
    self, BIT_STRING, BOOLEAN, INTEGER, OCTET_STRING, OID, SEQUENCE, SET, UTF8_STRING, element,
};
use super::error::PkiError;
use super::x509::Certificate;
use crate::kube::meta::syntax;
use crate::system::random::random;
use crate::tls;

/// The API server's clock may be behind ours.
pub const BACKDATE_SECONDS: u64 = 3600;
pub const CA_LIFETIME: Duration = Duration::from_secs(3650 * 86_400);
pub const SERVING_LIFETIME: Duration = Duration::from_secs(365 * 86_400);

const ECDSA_WITH_SHA256: &[u8] = &[0x2a, 0x86, 0x48, 0xce, 0x3d, 0x04, 0x03, 0x02];
const EC_PUBLIC_KEY: &[u8] = &[0x2a, 0x86, 0x48, 0xce, 0x3d, 0x02, 0x01];
const P256: &[u8] = &[0x2a, 0x86, 0x48, 0xce, 0x3d, 0x03, 0x01, 0x07];
const SERVER_AUTH: &[u8] = &[0x2b, 0x06, 0x01, 0x05, 0x05, 0x07, 0x03, 0x01];
const COMMON_NAME: &[u8] = &[0x55, 0x04, 0x03];

/// Extensions, by the last number of their OID under 2.5.29.
const SUBJECT_KEY_ID: u8 = 14;
const KEY_USAGE: u8 = 15;
const ALTERNATIVE_NAMES: u8 = 17;
const BASIC_CONSTRAINTS: u8 = 19;
const AUTHORITY_KEY_ID: u8 = 35;
const EXTENDED_KEY_USAGE: u8 = 37;

/// A CA that can sign.
pub struct Authority {
    pub(super) certificate: Certificate,
    key: EcdsaKeyPair,
    pub pair: Pair,
}

/// A certificate chain and its key, in PEM.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Pair {
    pub certificate: Vec<u8>,
    pub key: Vec<u8>,
}

impl Authority {
    pub fn mint(now: u64, lifetime: Duration) -> Result<Self, PkiError> {
        let (key, key_pem) = generate_key()?;
        // Two CAs share a bundle during a roll, and are told apart by name.
        let name = name(&format!("podberth CA {:016x}", random()));
        let is_ca_of_leaves_only = element(
            SEQUENCE,
            &[&element(BOOLEAN, &[&[0xff]]), &element(INTEGER, &[&[0]])],
        );
        let signs_certificates = element(BIT_STRING, &[&[2, 0b0000_0100]]);
        let extensions = [
            extension(BASIC_CONSTRAINTS, true, &is_ca_of_leaves_only),
            extension(KEY_USAGE, true, &signs_certificates),
        ];
        let der = sign(
            (&name, &key),
            (&name, &key),
            now,
            lifetime,
            &extensions.concat(),
        )?;
        let certificate = Certificate::parse(&der).ok_or(PkiError::UnreadableCa)?;
        Ok(Self {
            certificate,
            key,
            pair: Pair {
                certificate: pem("CERTIFICATE", &der),
                key: key_pem,
            },
        })
    }

    /// The CA in `bundle` that `key_pem` belongs to.
    pub(super) fn find(bundle: &[Certificate], key_pem: &[u8]) -> Option<Self> {
        let key = EcdsaKeyPair::from_pkcs8(
            &ALGORITHM,
            tls::private_key(key_pem).ok()?.secret_der(),
            &SystemRandom::new(),
        )
        .ok()?;
        let certificate = bundle
            .iter()
            .find(|certificate| certificate.public_key == key.public_key().as_ref())?
            .clone();
        let pair = Pair {
            certificate: pem("CERTIFICATE", &certificate.der),
            key: key_pem.to_vec(),
        };
        Some(Self {
            certificate,
            key,
            pair,
        })
    }

    /// A serving certificate for DNS names and IP addresses.
    pub fn issue(&self, names: &[String], now: u64, lifetime: Duration) -> Result<Pair, PkiError> {
        let (key, key_pem) = generate_key()?;
        let names = names
            .iter()
            .map(|name| alternative_name(name))
            .collect::<Result<Vec<_>, _>>()?;
        let signs_handshakes = element(BIT_STRING, &[&[7, 0b1000_0000]]);
        let extensions = [
            extension(BASIC_CONSTRAINTS, true, &element(SEQUENCE, &[])),
            extension(KEY_USAGE, true, &signs_handshakes),
            extension(
                EXTENDED_KEY_USAGE,
                false,
                &element(SEQUENCE, &[&element(OID, &[SERVER_AUTH])]),
            ),
            extension(
                ALTERNATIVE_NAMES,
                false,
                &element(SEQUENCE, &[&names.concat()]),
            ),
            extension(
                AUTHORITY_KEY_ID,
                false,
                &element(SEQUENCE, &[&element(0x80, &[&key_id(&self.key)])]),
            ),
        ];
        let der = sign(
            (&name("podberth"), &key),
            (&self.certificate.subject, &self.key),
            now,
            lifetime,
            &extensions.concat(),
        )?;
        Ok(Pair {
            certificate: pem("CERTIFICATE", &der),
            key: key_pem,
        })
    }
}

/// A name and its key.
type Party<'p> = (&'p [u8], &'p EcdsaKeyPair);

fn sign(
    subject: Party,
    issuer: Party,
    now: u64,
    lifetime: Duration,
    extensions: &[u8],
) -> Result<Vec<u8>, PkiError> {
    let mut serial = [0; 15];
    SystemRandom::new()
        .fill(&mut serial)
        .map_err(no_randomness)?;
    let algorithm = element(SEQUENCE, &[&element(OID, &[ECDSA_WITH_SHA256])]);
    let key_type = element(
        SEQUENCE,
        &[&element(OID, &[EC_PUBLIC_KEY]), &element(OID, &[P256])],
    );
    let subject_key_id = extension(
        SUBJECT_KEY_ID,
        false,
        &element(OCTET_STRING, &[&key_id(subject.1)]),
    );
    let signed = element(
        SEQUENCE,
        &[
            &element(der::VERSION, &[&element(INTEGER, &[&[2]])]),
            // The first byte keeps the number positive and its encoding minimal.
            &element(INTEGER, &[&[0x40], &serial]),
            &algorithm,
            &element(SEQUENCE, &[issuer.0]),
            &element(
                SEQUENCE,
                &[
                    &der::time(now.saturating_sub(BACKDATE_SECONDS)),
                    &der::time(now + lifetime.as_secs()),
                ],
            ),
            &element(SEQUENCE, &[subject.0]),
            &element(
                SEQUENCE,
                &[
                    &key_type,
                    &element(BIT_STRING, &[&[0], subject.1.public_key().as_ref()]),
                ],
            ),
            &element(0xa3, &[&element(SEQUENCE, &[extensions, &subject_key_id])]),
        ],
    );
    let signature = issuer
        .1
        .sign(&SystemRandom::new(), &signed)
        .map_err(no_randomness)?;
    Ok(element(
        SEQUENCE,
        &[
            &signed,
            &algorithm,
            &element(BIT_STRING, &[&[0], signature.as_ref()]),
        ],
    ))
}

fn generate_key() -> Result<(EcdsaKeyPair, Vec<u8>), PkiError> {
    let pkcs8 =
        EcdsaKeyPair::generate_pkcs8(&ALGORITHM, &SystemRandom::new()).map_err(no_randomness)?;
    let key = EcdsaKeyPair::from_pkcs8(&ALGORITHM, pkcs8.as_ref(), &SystemRandom::new())
        .map_err(no_randomness)?;
    Ok((key, pem("PRIVATE KEY", pkcs8.as_ref())))
}

fn no_randomness<E>(_: E) -> PkiError {
    PkiError::NoRandomness
}

fn key_id(key: &EcdsaKeyPair) -> Vec<u8> {
    ring::digest::digest(&ring::digest::SHA256, key.public_key().as_ref())
        .as_ref()
        .iter()
        .copied()
        .take(20)
        .collect()
}

fn name(common_name: &str) -> Vec<u8> {
    element(
        SET,
        &[&element(
            SEQUENCE,
            &[
                &element(OID, &[COMMON_NAME]),
                &element(UTF8_STRING, &[common_name.as_bytes()]),
            ],
        )],
    )
}

fn alternative_name(name: &str) -> Result<Vec<u8>, PkiError> {
    match name.parse() {
        Ok(IpAddr::V4(address)) => Ok(element(0x87, &[&address.octets()])),
        Ok(IpAddr::V6(address)) => Ok(element(0x87, &[&address.octets()])),
        Err(_) if syntax::dns_subdomain(name).is_ok() => Ok(element(0x82, &[name.as_bytes()])),
        Err(_) => Err(PkiError::BadName(name.to_owned())),
    }
}

fn extension(id: u8, is_critical: bool, value: &[u8]) -> Vec<u8> {
    let critical = if is_critical {
        element(BOOLEAN, &[&[0xff]])
    } else {
        Vec::new()
    };
    element(
        SEQUENCE,
        &[
            &element(OID, &[&[0x55, 0x1d, id]]),
            &critical,
            &element(OCTET_STRING, &[value]),
        ],
    )
}

pub(super) fn pem(label: &str, der: &[u8]) -> Vec<u8> {
    let lines: Vec<String> = der.chunks(48).map(|chunk| STANDARD.encode(chunk)).collect();
    format!(
        "-----BEGIN {label}-----\n{}\n-----END {label}-----\n",
        lines.join("\n")
    )
    .into_bytes()
}
