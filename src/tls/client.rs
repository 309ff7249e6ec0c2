//! ureq, set up safely.

use ureq::Agent;
use ureq::config::ConfigBuilder;
use ureq::tls::{Certificate, RootCerts, TlsConfig, TlsConfigBuilder};
use ureq::typestate::AgentScope;
use ureq::unversioned::resolver::DefaultResolver;
use ureq::unversioned::transport::{Connector, RustlsConnector, TcpConnector};

use super::error::TlsError;
use super::pem::{certificates, provider, roots};

/// A client that trusts these CAs.
pub fn agent(ca: Option<&[u8]>) -> Result<Agent, TlsError> {
    let config = agent_config(trusting(ca)?.build()).build();
    let connector = ().chain(TcpConnector::default()).chain(RustlsConnector::default());
    Ok(Agent::with_parts(
        config,
        connector,
        DefaultResolver::default(),
    ))
}

/// ureq would panic if it had no roots.
pub fn trusting(ca: Option<&[u8]>) -> Result<TlsConfigBuilder, TlsError> {
    let mut trusted = Vec::new();
    if let Some(ca) = ca {
        roots(ca).map_err(|why| why.within("the CA"))?;
        for der in certificates(ca)? {
            trusted.push(Certificate::from_der(&der).to_owned());
        }
    }
    let tls = TlsConfig::builder().unversioned_rustls_crypto_provider(provider());
    Ok(tls.root_certs(RootCerts::new_with_certs(&trusted)))
}

/// ureq's defaults follow redirects, and take a proxy from the environment.
pub fn agent_config(tls: TlsConfig) -> ConfigBuilder<AgentScope> {
    Agent::config_builder()
        .tls_config(tls)
        .proxy(None)
        .max_redirects(0)
        .http_status_as_error(false)
        .max_idle_connections(16)
        .max_idle_connections_per_host(16)
        .input_buffer_size(32 << 10)
        .output_buffer_size(32 << 10)
        .user_agent(concat!("podberth/", env!("CARGO_PKG_VERSION")))
}
