//! The TLS settings that new connections get, and their reload.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use rustls::ServerConfig;
use rustls::server::{NoServerSessionStorage, WebPkiClientVerifier};
use rustls::sign::SingleCertAndKey;

use super::der::Certificate;
use super::mint::Pair;
use crate::config::reload::{self, Rejection};
use crate::system::clock;
use crate::system::threads::{Swap, lock};
use crate::telemetry::metrics;
use crate::tls::{TlsError, pem};

/// What new connections are served with.
pub struct Tls {
    config: Swap<ServerConfig>,
    pems: Mutex<Pems>,
    pub restricts_callers: bool,
    /// False while a stand-in serves the probes, until the API server can trust what is served.
    pub(super) is_trusted: AtomicBool,
}

/// What the settings are built from.
#[derive(Clone, PartialEq, Eq)]
struct Pems {
    pair: Pair,
    /// The CA that callers must have a certificate from.
    client_ca: Option<Vec<u8>>,
}

impl Tls {
    pub fn start(
        pair: Pair,
        client_ca: Option<PathBuf>,
        is_trusted: bool,
    ) -> Result<Arc<Self>, TlsError> {
        let ca = client_ca.as_deref().map(read_ca).transpose()?;
        let pems = Pems {
            pair,
            client_ca: ca.clone(),
        };
        let tls = Arc::new(Self {
            config: Swap::new(pems.config()?),
            pems: Mutex::new(pems),
            restricts_callers: ca.is_some(),
            is_trusted: is_trusted.into(),
        });
        if let (Some(path), Some(ca)) = (client_ca, ca) {
            let tls = Arc::clone(&tls);
            let apply = move |ca: &Vec<u8>| {
                let changed = tls.change(|pems| pems.client_ca = Some(ca.clone()));
                changed.map(|()| String::new()).map_err(Rejection::lasting)
            };
            let read = move || read_ca(&path);
            reload::watch("client CA", ca, read, apply, |_| {}).map_err(TlsError::Thread)?;
        }
        Ok(tls)
    }

    /// Serves the pair in these files, and whatever good pair replaces it there.
    pub fn from_files(
        certificate: PathBuf,
        key: PathBuf,
        client_ca: Option<PathBuf>,
    ) -> Result<Arc<Self>, TlsError> {
        let read = move || read_pair(&certificate, &key);
        let pair = read()?;
        let tls = Self::start(pair.clone(), client_ca, true)?;
        let serving = Arc::clone(&tls);
        let apply = move |pair: &Pair| {
            if not_after(pair) < clock::since_epoch().as_secs() {
                return Err(Rejection::lasting(TlsError::Expired));
            }
            serving.serve(pair).map_err(Rejection::lasting)?;
            Ok(String::new())
        };
        reload::watch("certificate", pair, read, apply, |_| {}).map_err(TlsError::Thread)?;
        Ok(tls)
    }

    pub fn config(&self) -> Arc<ServerConfig> {
        self.config.get()
    }

    pub fn has_expired(&self) -> bool {
        not_after(&lock(&self.pems).pair) < clock::since_epoch().as_secs()
    }

    pub fn is_trusted(&self) -> bool {
        self.is_trusted.load(Ordering::Relaxed)
    }

    pub(super) fn serve(&self, pair: &Pair) -> Result<(), TlsError> {
        self.change(|pems| pems.pair = pair.clone())
    }

    /// A change that cannot be served leaves all as it was.
    fn change(&self, change: impl FnOnce(&mut Pems)) -> Result<(), TlsError> {
        let mut pems = lock(&self.pems);
        let mut changed = pems.clone();
        change(&mut changed);
        if changed != *pems {
            self.config.set(changed.config()?);
            *pems = changed;
        }
        Ok(())
    }
}

fn not_after(pair: &Pair) -> u64 {
    Certificate::all_in(&pair.certificate)
        .first()
        .map_or(u64::MAX, |leaf| leaf.not_after)
}

fn read_pair(certificate: &Path, key: &Path) -> Result<Pair, TlsError> {
    let pair = Pair {
        certificate: pem::read(certificate)?,
        key: pem::read(key)?,
    };
    let names = format!("{} and {}", certificate.display(), key.display());
    pem::identity(&pair.certificate, &pair.key).map_err(|why| why.within(names))?;
    Ok(pair)
}

fn read_ca(path: &Path) -> Result<Vec<u8>, TlsError> {
    let pem = pem::read(path)?;
    pem::roots(&pem).map_err(|why| why.within(path.display()))?;
    Ok(pem)
}

impl Pems {
    fn config(&self) -> Result<ServerConfig, TlsError> {
        let identity = pem::identity(&self.pair.certificate, &self.pair.key)?;
        let mut verifier = WebPkiClientVerifier::no_client_auth();
        if let Some(ca) = &self.client_ca {
            let roots = Arc::new(pem::roots(ca)?);
            let builder = WebPkiClientVerifier::builder_with_provider(roots, pem::provider());
            // The kubelet's probes bring no certificate. The routes that decide require one.
            let built = builder.allow_unauthenticated().build();
            verifier = built.map_err(|_| TlsError::NoUsableCa)?;
        }
        let mut config = ServerConfig::builder_with_provider(pem::provider())
            .with_safe_default_protocol_versions()
            .map_err(TlsError::UnusablePair)?
            .with_client_cert_verifier(verifier)
            .with_cert_resolver(Arc::new(SingleCertAndKey::from(identity)));
        config.alpn_protocols = vec![b"http/1.1".to_vec()];
        // The API server keeps its connections, and resumes none.
        config.session_storage = Arc::new(NoServerSessionStorage {});
        config.send_tls13_tickets = 0;
        let not_after = not_after(&self.pair);
        metrics::EXPIRY.set(&["serving"], not_after as f64);
        if not_after < clock::since_epoch().as_secs() {
            log::error!("the serving certificate has expired, and the API server will refuse it");
        }
        Ok(config)
    }
}
