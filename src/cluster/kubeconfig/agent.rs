//! An HTTP client with all that a kubeconfig can ask for.

use std::sync::Arc;

use rustls::crypto::{CryptoProvider, KeyProvider};
use rustls::pki_types::PrivateKeyDer;
use rustls::sign::{Signer, SigningKey};
use rustls::{SignatureAlgorithm, SignatureScheme};
use ureq::http::Uri;
use ureq::tls::{Certificate, ClientCert, PrivateKey};
use ureq::unversioned::resolver::DefaultResolver;
use ureq::unversioned::transport::{
    ConnectProxyConnector, ConnectionDetails, Connector, RustlsConnector, TcpConnector, Transport,
};
use ureq::{Agent, Proxy, ProxyProtocol};

use crate::document::{Invalid, invalid};
use crate::tls::TlsError;
use crate::tls::client::{agent_config, trusting};
use crate::tls::pem::{certificates, identity, private_key, provider, without_mark};

/// How a kubeconfig says to connect, besides its certificates.
#[derive(Default)]
pub struct Route {
    pub skip_verification: bool,
    pub proxy: Option<String>,
    /// The name to ask for and to verify, if it is not the URL's.
    pub server_name: Option<String>,
}

impl Route {
    /// `identity` is a client certificate's chain, and its key. ureq would panic on a bad one.
    pub fn agent(
        &self,
        ca: Option<&[u8]>,
        identity: Option<&(Vec<u8>, Vec<u8>)>,
    ) -> Result<Agent, Invalid> {
        let tls = trusting(ca)?;
        let client = identity
            .map(|(chain, key)| client_certificate(chain, key))
            .transpose();
        let tls = tls
            .unversioned_rustls_crypto_provider(Arc::new(CryptoProvider {
                key_provider: &UncomparedKeys,
                ..Arc::unwrap_or_clone(provider())
            }))
            .client_cert(client.map_err(|why| why.within("the client certificate"))?)
            .disable_verification(self.skip_verification);
        let proxy = self.proxy.as_deref().map(Proxy::new).transpose();
        let proxy = proxy.map_err(|error| Invalid(format!("the proxy: {error}")))?;
        if proxy.as_ref().is_some_and(|proxy| {
            !matches!(proxy.protocol(), ProxyProtocol::Http | ProxyProtocol::Https)
        }) {
            return invalid(
                "a SOCKS proxy is not supported; use an HTTP proxy, or forward a port with ssh -L",
            );
        }
        let named = self
            .server_name
            .as_ref()
            .map(|name| format!("https://{name}/").parse())
            .transpose()
            .map_err(|_| Invalid("tls-server-name is not a host name".to_owned()))?;
        let connector =
            ().chain(ConnectProxyConnector::default())
                .chain(TcpConnector::default())
                .chain(NamedTls {
                    named,
                    tls: RustlsConnector::default(),
                });
        let config = agent_config(tls.build()).proxy(proxy).build();
        Ok(Agent::with_parts(
            config,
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
