//! The serving certificate: minted, read from files, or kept in a Secret. It can change while serving.

mod der;
pub mod keeper;
pub mod mint;
mod renewal;
mod x509;

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use rustls::ServerConfig;
use rustls::server::{NoServerSessionStorage, WebPkiClientVerifier};
use rustls::sign::SingleCertAndKey;

use crate::runtime::threads::{Swap, lock};
use crate::runtime::tls::{self, MAX_PEM_BYTES};
use crate::runtime::{clock, files, metrics, reload};

/// A certificate chain and its key, in PEM.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Pair {
    pub certificate: Vec<u8>,
    pub key: Vec<u8>,
}

/// What new connections are served with.
pub struct Tls {
    config: Swap<Arc<ServerConfig>>,
    /// The pair, and the CA that callers must have a certificate from.
    parts: std::sync::Mutex<(Pair, Option<Vec<u8>>)>,
    pub restricts_callers: bool,
    /// False while a stand-in serves the probes, until the API server can trust what is served.
    is_trusted: AtomicBool,
}

impl Tls {
    pub fn start(
        pair: Pair,
        client_ca: Option<PathBuf>,
        is_trusted: bool,
    ) -> Result<Arc<Self>, String> {
        let ca = client_ca.as_ref().map(|path| read_ca(path)).transpose()?;
        let tls = Arc::new(Self {
            config: Swap::new(config(&pair, ca.as_deref())?),
            restricts_callers: ca.is_some(),
            parts: (pair, ca.clone()).into(),
            is_trusted: is_trusted.into(),
        });
        if let Some((path, ca)) = client_ca.zip(ca) {
            let tls = Arc::clone(&tls);
            let apply = move |ca: &Vec<u8>| tls.change(|parts| parts.1 = Some(ca.clone()));
            reload::watch("client CA", ca, move || read_ca(&path), apply)
                .map_err(|error| error.to_string())?;
        }
        Ok(tls)
    }

    /// Serves the pair in these files, and whatever good pair replaces it there.
    pub fn from_files(
        certificate: PathBuf,
        key: PathBuf,
        client_ca: Option<PathBuf>,
    ) -> Result<Arc<Self>, String> {
        let read = move || {
            let pair = Pair {
                certificate: files::read(&certificate, MAX_PEM_BYTES)?,
                key: files::read(&key, MAX_PEM_BYTES)?,
            };
            let checked = tls::identity(&pair.certificate, &pair.key);
            checked
                .map(|_| pair)
                .map_err(|why| format!("{} and {}: {why}", certificate.display(), key.display()))
        };
        let pair = read()?;
        let tls = Self::start(pair.clone(), client_ca, true)?;
        let serving = Arc::clone(&tls);
        reload::watch("certificate", pair, read, move |pair| serving.serve(pair))
            .map_err(|error| error.to_string())?;
        Ok(tls)
    }

    pub fn config(&self) -> Arc<ServerConfig> {
        Arc::clone(&self.config.get())
    }

    pub fn is_trusted(&self) -> bool {
        self.is_trusted.load(Ordering::Relaxed)
    }

    fn serve(&self, pair: &Pair) -> Result<(), String> {
        self.change(|parts| parts.0 = pair.clone())
    }

    fn change(&self, change: impl FnOnce(&mut (Pair, Option<Vec<u8>>))) -> Result<(), String> {
        let mut parts = lock(&self.parts);
        let mut changed = parts.clone();
        change(&mut changed);
        if changed != *parts {
            self.config.set(config(&changed.0, changed.1.as_deref())?);
            *parts = changed;
        }
        Ok(())
    }
}

fn read_ca(path: &std::path::Path) -> Result<Vec<u8>, String> {
    let pem = files::read(path, MAX_PEM_BYTES)?;
    tls::roots(&pem)
        .map(|_| pem)
        .map_err(|why| format!("{}: {why}", path.display()))
}

fn config(pair: &Pair, client_ca: Option<&[u8]>) -> Result<Arc<ServerConfig>, String> {
    let identity = tls::identity(&pair.certificate, &pair.key)?;
    let expiry = identity
        .cert
        .first()
        .and_then(|leaf| x509::Certificate::parse(leaf))
        .map(|leaf| leaf.not_after);
    let verifier = match client_ca {
        // The kubelet's probes bring no certificate. The routes that decide require one.
        Some(ca) => {
            WebPkiClientVerifier::builder_with_provider(Arc::new(tls::roots(ca)?), tls::provider())
                .allow_unauthenticated()
                .build()
                .map_err(|error| error.to_string())?
        }
        None => WebPkiClientVerifier::no_client_auth(),
    };
    let mut config = ServerConfig::builder_with_provider(tls::provider())
        .with_safe_default_protocol_versions()
        .map_err(|error| error.to_string())?
        .with_client_cert_verifier(verifier)
        .with_cert_resolver(Arc::new(SingleCertAndKey::from(identity)));
    config.alpn_protocols = vec![b"http/1.1".to_vec()];
    // The API server keeps its connections, and resumes none.
    config.session_storage = Arc::new(NoServerSessionStorage {});
    config.send_tls13_tickets = 0;
    if let Some(expiry) = expiry {
        metrics::EXPIRY.set(&["serving"], expiry as f64);
        if expiry < clock::since_epoch().as_secs() {
            log::warn!("the serving certificate has expired, and the API server will refuse it");
        }
    }
    Ok(Arc::new(config))
}
