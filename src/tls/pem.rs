//! The provider of cryptography, and certificates and keys from PEM.

use std::path::Path;
use std::sync::Arc;

use rustls::RootCertStore;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::CertifiedKey;

use super::error::TlsError;
use crate::system::files;

/// Certificates, keys and tokens are a few KiB. A system's bundle of roots is a few hundred.
const MAX_PEM_BYTES: usize = 4 << 20;

const SYSTEM_ROOTS: [&str; 3] = [
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/cert.pem",
];

#[expect(
    deprecated,
    reason = "ring has no post-quantum key exchange, but a tenth of the alternative's source to audit"
)]
pub fn provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

/// Reads certificates, a key or a token.
pub fn read(path: &Path) -> Result<Vec<u8>, TlsError> {
    files::read(path, MAX_PEM_BYTES).map_err(TlsError::File)
}

pub fn certificates(pem: &[u8]) -> Result<Vec<CertificateDer<'static>>, TlsError> {
    match CertificateDer::pem_slice_iter(without_mark(pem)).collect::<Result<Vec<_>, _>>() {
        Ok(certificates) if !certificates.is_empty() => Ok(certificates),
        Ok(_) => Err(TlsError::NoCertificate),
        Err(_) => Err(TlsError::DamagedCertificate),
    }
}

/// PKCS#8, PKCS#1 or SEC1. The parser's own error is not passed on, as it may quote the key.
pub fn private_key(pem: &[u8]) -> Result<PrivateKeyDer<'static>, TlsError> {
    PrivateKeyDer::from_pem_slice(without_mark(pem)).map_err(|_| TlsError::NoKey)
}

pub fn without_mark(pem: &[u8]) -> &[u8] {
    pem.strip_prefix("\u{feff}".as_bytes()).unwrap_or(pem)
}

/// A chain and the key that belongs to it.
pub fn identity(chain_pem: &[u8], key_pem: &[u8]) -> Result<CertifiedKey, TlsError> {
    let (chain, key) = (certificates(chain_pem)?, private_key(key_pem)?);
    CertifiedKey::from_der(chain, key, &provider()).map_err(|error| match error {
        rustls::Error::InconsistentKeys(_) => TlsError::KeyMismatch,
        rustls::Error::General(_) => TlsError::UnsupportedKey,
        other => TlsError::UnusablePair(other),
    })
}

pub fn roots(pem: &[u8]) -> Result<RootCertStore, TlsError> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(certificates(pem)?);
    if roots.is_empty() {
        return Err(TlsError::NoUsableCa);
    }
    Ok(roots)
}

/// The machine's CA bundle, for a server whose CA is not given.
pub fn system_roots() -> Option<Vec<u8>> {
    let chosen = std::env::var("SSL_CERT_FILE").ok();
    let mut paths = chosen.as_deref().into_iter().chain(SYSTEM_ROOTS);
    paths.find_map(|path| read(path.as_ref()).ok())
}
