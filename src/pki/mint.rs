//! Mints a CA and serving certificates, all ECDSA P-256.

use std::net::IpAddr;
use std::time::Duration;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use ring::rand::{SecureRandom, SystemRandom};
use ring::signature::{ECDSA_P256_SHA256_ASN1_SIGNING as ALGORITHM, EcdsaKeyPair, KeyPair};

use super::der::{
    self, BIT_STRING, BOOLEAN, Certificate, INTEGER, OCTET_STRING, SET, UTF8_STRING, element, oid,
    sequence,
};
use crate::kube::meta::syntax;
use crate::system::clock::random;
use crate::tls::{TlsError, pem};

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
    pub fn mint(now: u64, lifetime: Duration) -> Result<Self, TlsError> {
        let (key, key_pem) = generate_key()?;
        // Two CAs share a bundle during a roll, and are told apart by name.
        let name = name(&format!("podberth CA {:016x}", random()));
        let is_ca_of_leaves_only =
            sequence(&[&element(BOOLEAN, &[&[0xff]]), &element(INTEGER, &[&[0]])]);
        let signs_certificates = element(BIT_STRING, &[&[2, 0b0000_0100]]);
        let extensions = [
            extension(BASIC_CONSTRAINTS, true, &is_ca_of_leaves_only),
            extension(KEY_USAGE, true, &signs_certificates),
        ];
        let itself = (&*name, &key);
        let der = sign(itself, itself, now, lifetime, &extensions.concat())?;
        let certificate = Certificate::parse(&der).ok_or(TlsError::DamagedCertificate)?;
        Ok(Self {
            certificate,
            key,
            pair: Pair::of(&der, key_pem),
        })
    }

    /// The CA in `bundle` that `key_pem` belongs to.
    pub(super) fn find(bundle: &[Certificate], key_pem: &[u8]) -> Option<Self> {
        let key = parse_key(pem::private_key(key_pem).ok()?.secret_der()).ok()?;
        let public_key = key.public_key().as_ref();
        let certificate = bundle.iter().find(|it| it.public_key == public_key)?;
        Some(Self {
            pair: Pair::of(&certificate.der, key_pem.to_vec()),
            certificate: certificate.clone(),
            key,
        })
    }

    /// A serving certificate for DNS names and IP addresses.
    pub fn issue(&self, names: &[String], now: u64, lifetime: Duration) -> Result<Pair, TlsError> {
        let (key, key_pem) = generate_key()?;
        let mut alternatives = Vec::new();
        for name in names {
            alternatives.extend(alternative_name(name)?);
        }
        let signs_handshakes = element(BIT_STRING, &[&[7, 0b1000_0000]]);
        let own_key_id = element(0x80, &[&key_id(&self.key)]);
        let extensions = [
            extension(BASIC_CONSTRAINTS, true, &sequence(&[])),
            extension(KEY_USAGE, true, &signs_handshakes),
            extension(EXTENDED_KEY_USAGE, false, &sequence(&[&oid(SERVER_AUTH)])),
            extension(ALTERNATIVE_NAMES, false, &sequence(&[&alternatives])),
            extension(AUTHORITY_KEY_ID, false, &sequence(&[&own_key_id])),
        ];
        let subject = (&*name("podberth"), &key);
        let issuer = (&*self.certificate.subject, &self.key);
        let der = sign(subject, issuer, now, lifetime, &extensions.concat())?;
        Ok(Pair::of(&der, key_pem))
    }
}

impl Pair {
    fn of(der: &[u8], key: Vec<u8>) -> Self {
        let certificate = to_pem("CERTIFICATE", der);
        Self { certificate, key }
    }
}

/// A name and its key.
type Party<'p> = (&'p [u8], &'p EcdsaKeyPair);

fn sign(
    (subject, subject_key): Party,
    (issuer, issuer_key): Party,
    now: u64,
    lifetime: Duration,
    extensions: &[u8],
) -> Result<Vec<u8>, TlsError> {
    let random = SystemRandom::new();
    let mut serial = [0; 15];
    random.fill(&mut serial).map_err(no_randomness)?;
    let algorithm = sequence(&[&oid(ECDSA_WITH_SHA256)]);
    let not_before = der::time(now.saturating_sub(BACKDATE_SECONDS));
    let key_type = sequence(&[&oid(EC_PUBLIC_KEY), &oid(P256)]);
    let key_bits = element(BIT_STRING, &[&[0], subject_key.public_key().as_ref()]);
    let key_id = element(OCTET_STRING, &[&key_id(subject_key)]);
    let extensions = sequence(&[extensions, &extension(SUBJECT_KEY_ID, false, &key_id)]);
    let signed = sequence(&[
        &element(der::VERSION, &[&element(INTEGER, &[&[2]])]),
        // The first byte keeps the number positive and its encoding minimal.
        &element(INTEGER, &[&[0x40], &serial]),
        &algorithm,
        &sequence(&[issuer]),
        &sequence(&[&not_before, &der::time(now + lifetime.as_secs())]),
        &sequence(&[subject]),
        &sequence(&[&key_type, &key_bits]),
        &element(0xa3, &[&extensions]),
    ]);
    let signature = issuer_key.sign(&random, &signed).map_err(no_randomness)?;
    let signature = element(BIT_STRING, &[&[0], signature.as_ref()]);
    Ok(sequence(&[&signed, &algorithm, &signature]))
}

fn generate_key() -> Result<(EcdsaKeyPair, Vec<u8>), TlsError> {
    let pkcs8 = EcdsaKeyPair::generate_pkcs8(&ALGORITHM, &SystemRandom::new());
    let pkcs8 = pkcs8.map_err(no_randomness)?;
    Ok((
        parse_key(pkcs8.as_ref())?,
        to_pem("PRIVATE KEY", pkcs8.as_ref()),
    ))
}

fn parse_key(pkcs8: &[u8]) -> Result<EcdsaKeyPair, TlsError> {
    EcdsaKeyPair::from_pkcs8(&ALGORITHM, pkcs8, &SystemRandom::new()).map_err(no_randomness)
}

fn no_randomness<E>(_: E) -> TlsError {
    TlsError::NoRandomness
}

fn key_id(key: &EcdsaKeyPair) -> Vec<u8> {
    let digest = ring::digest::digest(&ring::digest::SHA256, key.public_key().as_ref());
    digest.as_ref().iter().copied().take(20).collect()
}

fn name(common_name: &str) -> Vec<u8> {
    let text = element(UTF8_STRING, &[common_name.as_bytes()]);
    element(SET, &[&sequence(&[&oid(COMMON_NAME), &text])])
}

fn alternative_name(name: &str) -> Result<Vec<u8>, TlsError> {
    match name.parse() {
        Ok(IpAddr::V4(address)) => Ok(element(0x87, &[&address.octets()])),
        Ok(IpAddr::V6(address)) => Ok(element(0x87, &[&address.octets()])),
        Err(_) if syntax::dns_subdomain(name).is_ok() => Ok(element(0x82, &[name.as_bytes()])),
        Err(_) => Err(TlsError::BadName(name.to_owned())),
    }
}

fn extension(id: u8, is_critical: bool, value: &[u8]) -> Vec<u8> {
    let mut parts = oid(&[0x55, 0x1d, id]);
    if is_critical {
        parts.extend(element(BOOLEAN, &[&[0xff]]));
    }
    sequence(&[&parts, &element(OCTET_STRING, &[value])])
}

pub(super) fn to_pem(label: &str, der: &[u8]) -> Vec<u8> {
    let lines: Vec<String> = der.chunks(48).map(|chunk| STANDARD.encode(chunk)).collect();
    let lines = lines.join("\n");
    format!("-----BEGIN {label}-----\n{lines}\n-----END {label}-----\n").into_bytes()
}
