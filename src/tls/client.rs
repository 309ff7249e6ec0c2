//! ureq, set up safely.

use std::sync::Arc;

use rustls::crypto::{CryptoProvider, KeyProvider};
use rustls::pki_types::PrivateKeyDer;
use rustls::sign::{Signer, SigningKey};
use rustls::{SignatureAlgorithm, SignatureScheme};
use ureq::http::Uri;
use ureq::tls::{Certificate, ClientCert, PrivateKey, RootCerts, TlsConfig};
use ureq::unversioned::resolver::DefaultResolver;
use ureq::unversioned::transport::{
    ConnectProxyConnector, ConnectionDetails, Connector, RustlsConnector, TcpConnector, Transport,
};
use ureq::{Agent, Proxy, ProxyProtocol};

use super::error::TlsError;
use super::pem::{certificates, identity, private_key, provider, roots, without_mark};

/// All that an HTTP client is built from.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct ClientSettings {
    pub ca: Option<Vec<u8>>,
    /// A client certificate's chain, and its key.
    pub identity: Option<(Vec<u8>, Vec<u8>)>,
    pub skip_verification: bool,
    pub proxy: Option<String>,
    /// The name to ask for and to verify, if it is not the URL's.
    pub server_name: Option<String>,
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
        let client = self
            .identity
            .as_ref()
            .map(|(chain, key)| client_certificate(chain, key))
            .transpose();
        let tls = TlsConfig::builder()
            .unversioned_rustls_crypto_provider(Arc::new(CryptoProvider {
                key_provider: &UncomparedKeys,
                ..Arc::unwrap_or_clone(provider())
            }))
            .root_certs(RootCerts::new_with_certs(&trusted))
            .client_cert(client.map_err(|why| TlsError::InClientCertificate(Box::new(why)))?)
            .disable_verification(self.skip_verification);
        let proxy = self
            .proxy
            .as_deref()
            .map(Proxy::new)
            .transpose()
            .map_err(TlsError::Proxy)?;
        if proxy.as_ref().is_some_and(|proxy| {
            !matches!(proxy.protocol(), ProxyProtocol::Http | ProxyProtocol::Https)
        }) {
            return Err(TlsError::SocksProxy);
        }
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
        let named = self
            .server_name
            .as_ref()
            .map(|name| format!("https://{name}/").parse())
            .transpose()
            .map_err(|_| TlsError::ServerName)?;
        let connector =
            ().chain(ConnectProxyConnector::default())
                .chain(TcpConnector::default())
                .chain(NamedTls {
                    named,
                    tls: RustlsConnector::default(),
                });
        Ok(Agent::with_parts(
            config.build(),
            connector,
            DefaultResolver::default(),
        ))
    }
}

fn client_certificate(chain: &[u8], key: &[u8]) -> Result<ClientCert, TlsError> {
    UncomparedKeys
        .load_private_key(private_key(key)?)
        .map_err(|_| TlsError::UnsupportedKey)?;
    if let Err(TlsError::KeyMismatch) = identity(chain, key) {
        return Err(TlsError::KeyMismatch);
    }
    let chain: Vec<_> = certificates(chain)?
        .iter()
        .map(|der| Certificate::from_der(der).to_owned())
        .collect();
    Ok(ClientCert::new_with_certs(
        &chain,
        PrivateKey::from_pem(without_mark(key)).map_err(|_| TlsError::NoKey)?,
    ))
}

/// TLS, under another name than the URL's if one is given. A proxy keeps its own.
#[derive(Debug)]
struct NamedTls {
    named: Option<Uri>,
    tls: RustlsConnector,
}

impl<In: Transport> Connector<In> for NamedTls {
    type Out = <RustlsConnector as Connector<In>>::Out;

    fn connect(
        &self,
        details: &ConnectionDetails,
        chained: Option<In>,
    ) -> Result<Option<Self::Out>, ureq::Error> {
        // ureq reaches a proxy by a URL that has no query and no path.
        let uri = match &self.named {
            Some(named) if details.needs_tls() && details.uri.path() != "/" => named,
            Some(_) | None => details.uri,
        };
        let renamed = ConnectionDetails {
            uri,
            addrs: details.addrs.clone(),
            current_time: Arc::clone(&details.current_time),
            run_connector: Arc::clone(&details.run_connector),
            register_shutdown: Arc::clone(&details.register_shutdown),
            ..*details
        };
        self.tls.connect(&renamed, chained)
    }
}

/// rustls parses a client's certificate only to compare it with the key, and cannot parse X.509 v1,
/// which MicroK8s issues. It skips that for a key that does not show its public half.
#[derive(Debug)]
struct UncomparedKeys;

/// A key that does not.
#[derive(Debug)]
struct UncomparedKey(Arc<dyn SigningKey>);

impl KeyProvider for UncomparedKeys {
    fn load_private_key(
        &self,
        der: PrivateKeyDer<'static>,
    ) -> Result<Arc<dyn SigningKey>, rustls::Error> {
        Ok(Arc::new(UncomparedKey(
            provider().key_provider.load_private_key(der)?,
        )))
    }
}

impl SigningKey for UncomparedKey {
    fn choose_scheme(&self, offered: &[SignatureScheme]) -> Option<Box<dyn Signer>> {
        self.0.choose_scheme(offered)
    }

    fn algorithm(&self) -> SignatureAlgorithm {
        self.0.algorithm()
    }
}

/// For a call that failed. Where rustls is stricter than Go, it says what to do.
pub fn plainly(error: &ureq::Error) -> String {
    let text = error.to_string();
    let known = [
        (
            "CaUsedAsEndEntity",
            "the server's certificate is a CA's; give it one that a CA has signed",
        ),
        (
            "UnsupportedCertVersion",
            "the server's certificate is X.509 v1; give it a v3 one",
        ),
        (
            "UnsupportedSignatureAlgorithm",
            "the server's certificate is signed with an algorithm that podberth lacks, such as P-521 or SHA-1",
        ),
        (
            "HandshakeFailure",
            "the server shares no algorithm with podberth; its key may be P-521, which is not supported",
        ),
    ];
    known
        .into_iter()
        .find(|(name, _)| text.contains(name))
        .map_or(text.clone(), |(_, sentence)| sentence.to_owned())
}
