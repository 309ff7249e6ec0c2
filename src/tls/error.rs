//! Why TLS cannot be set up.

use std::fmt;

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
    UnsupportedKey,
    ServerName,
    SocksProxy,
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
            Self::UnsupportedKey => {
                f.write_str("the key must be RSA of 2,048 to 4,096 bits, P-256, P-384 or Ed25519")
            }
            Self::ServerName => f.write_str("tls-server-name is not a host name"),
            Self::SocksProxy => f.write_str(
                "a SOCKS proxy is not supported; use an HTTP proxy, or forward a port with ssh -L",
            ),
            Self::Proxy(error) => write!(f, "the proxy: {error}"),
        }
    }
}
