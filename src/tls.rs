//! The choice of cryptography, PEM, and ureq set up safely. Leaving ring would start here.

use crate::system::files;
use std::fmt;
use std::sync::Arc;

use rustls::RootCertStore;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::CertifiedKey;
use ureq::tls::{Certificate, ClientCert, PrivateKey, RootCerts, TlsConfig};
use ureq::{Agent, Proxy};

/// Certificates, keys and tokens are a few KiB. A system's bundle of roots is a few hundred.
pub const MAX_PEM_BYTES: usize = 4 << 20;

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

fn without_mark(pem: &[u8]) -> &[u8] {
    pem.strip_prefix("\u{feff}".as_bytes()).unwrap_or(pem)
}

/// A chain and the key that belongs to it.
pub fn identity(chain_pem: &[u8], key_pem: &[u8]) -> Result<CertifiedKey, TlsError> {
    CertifiedKey::from_der(certificates(chain_pem)?, private_key(key_pem)?, &provider()).map_err(
        |error| match error {
            rustls::Error::InconsistentKeys(_) => TlsError::KeyMismatch,
            other => TlsError::UnusablePair(other),
        },
    )
}

pub fn roots(pem: &[u8]) -> Result<RootCertStore, TlsError> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(certificates(pem)?);
    if roots.is_empty() {
        Err(TlsError::NoUsableCa)
    } else {
        Ok(roots)
    }
}

/// For a server whose CA is not given.
pub fn system_roots() -> Option<Vec<u8>> {
    let paths = std::env::var("SSL_CERT_FILE")
        .into_iter()
        .chain(SYSTEM_ROOTS.map(str::to_owned));
    paths
        .into_iter()
        .find_map(|path| files::read(path.as_ref(), MAX_PEM_BYTES).ok())
}

/// All that an HTTP client is built from.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct ClientSettings {
    pub ca: Option<Vec<u8>>,
    /// Chain and key.
    pub identity: Option<(Vec<u8>, Vec<u8>)>,
    pub skip_verification: bool,
    pub proxy: Option<String>,
}

impl ClientSettings {
    /// ureq's defaults follow redirects, take a proxy from the environment, and panic on a bad key or no roots.
    pub fn agent(&self) -> Result<Agent, TlsError> {
        let mut trusted = Vec::new();
        if let Some(ca) = &self.ca {
            roots(ca).map_err(|why| TlsError::InCa(Box::new(why)))?;
            trusted.extend(
                certificates(ca)?
                    .iter()
                    .map(|der| Certificate::from_der(der).to_owned()),
            );
        }
        let client = match &self.identity {
            Some((chain, key)) => Some(client_certificate(chain, key)?),
            None => None,
        };
        let tls = TlsConfig::builder()
            .unversioned_rustls_crypto_provider(provider())
            .root_certs(RootCerts::new_with_certs(&trusted))
            .client_cert(client)
            .disable_verification(self.skip_verification);
        let proxy = self
            .proxy
            .as_deref()
            .map(Proxy::new)
            .transpose()
            .map_err(TlsError::Proxy)?;
        let config = Agent::config_builder()
            .tls_config(tls.build())
            .proxy(proxy)
            .max_redirects(0)
            .http_status_as_error(false)
            .max_idle_connections(16)
            .max_idle_connections_per_host(16)
            .input_buffer_size(32 << 10)
            .output_buffer_size(32 << 10)
            .user_agent(concat!("podberth/", env!("CARGO_PKG_VERSION")));
        Ok(config.build().new_agent())
    }
}

fn client_certificate(chain: &[u8], key: &[u8]) -> Result<ClientCert, TlsError> {
    let checked =
        identity(chain, key).map_err(|why| TlsError::InClientCertificate(Box::new(why)))?;
    let chain: Vec<_> = checked
        .cert
        .iter()
        .map(|der| Certificate::from_der(der).to_owned())
        .collect();
    let key = PrivateKey::from_pem(without_mark(key)).map_err(|_| TlsError::ClientKey)?;
    Ok(ClientCert::new_with_certs(&chain, key))
}

/// Why PEM, or a client's settings, cannot be used. None quotes a key.
#[derive(Debug)]
pub enum TlsError {
    NoCertificate,
    DamagedCertificate,
    NoKey,
    KeyMismatch,
    UnusablePair(rustls::Error),
    NoUsableCa,
    InCa(Box<Self>),
    InClientCertificate(Box<Self>),
    ClientKey,
    Proxy(ureq::Error),
}

impl fmt::Display for TlsError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoCertificate => f.write_str("no PEM certificate found"),
            Self::DamagedCertificate => f.write_str("a PEM certificate is cut short or damaged"),
            Self::NoKey => f.write_str("no complete, unencrypted PEM private key found"),
            Self::KeyMismatch => f.write_str("the key does not belong to the certificate"),
            Self::UnusablePair(error) => {
                write!(f, "the certificate and key cannot be used: {error}")
            }
            Self::NoUsableCa => f.write_str("no usable CA certificate found"),
            Self::InCa(error) => write!(f, "the CA: {error}"),
            Self::InClientCertificate(error) => write!(f, "the client certificate: {error}"),
            Self::ClientKey => f.write_str("the client key cannot be read"),
            Self::Proxy(error) => write!(f, "the proxy: {error}"),
        }
    }
}
