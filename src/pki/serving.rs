//! The TLS settings that new connections get, and their reload.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use rustls::ServerConfig;
use rustls::server::{NoServerSessionStorage, WebPkiClientVerifier};
use rustls::sign::SingleCertAndKey;

use super::error::PkiError;
use super::mint::Pair;
use super::x509::Certificate;
use crate::config::reload;
use crate::config::reload::Rejection;
use crate::system::sync::{Swap, lock};
use crate::system::{clock, files};
use crate::telemetry::metrics;
use crate::tls::{self, MAX_PEM_BYTES};

/// What new connections are served with.
pub struct Tls {
    config: Swap<Arc<ServerConfig>>,
    pems: Mutex<Pems>,
    pub restricts_callers: bool,
    /// When the certificate in service expires, in Unix seconds.
    not_after: AtomicU64,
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
    ) -> Result<Arc<Self>, PkiError> {
        let ca = client_ca.as_deref().map(read_ca).transpose()?;
        let pems = Pems {
            pair,
            client_ca: ca.clone(),
        };
        let tls = Arc::new(Self {
            config: Swap::new(pems.config()?),
            not_after: not_after(&pems.pair).into(),
            pems: Mutex::new(pems),
            restricts_callers: ca.is_some(),
            is_trusted: is_trusted.into(),
        });
        if let (Some(path), Some(ca)) = (client_ca, ca) {
            let tls = Arc::clone(&tls);
            let apply = move |ca: &Vec<u8>| {
                tls.change(|pems| pems.client_ca = Some(ca.clone()))
                    .map(|()| None)
                    .map_err(Rejection::lasting)
            };
            reload::watch("client CA", ca, move || read_ca(&path), apply, |_| {})
                .map_err(PkiError::Thread)?;
        }
        Ok(tls)
    }

    /// Serves the pair in these files, and whatever good pair replaces it there.
    pub fn from_files(
        certificate: PathBuf,
        key: PathBuf,
        client_ca: Option<PathBuf>,
    ) -> Result<Arc<Self>, PkiError> {
        let read = move || read_pair(&certificate, &key);
        let pair = read()?;
        let tls = Self::start(pair.clone(), client_ca, true)?;
        let serving = Arc::clone(&tls);
        reload::watch(
            "certificate",
            pair,
            read,
            move |pair| {
                if not_after(pair) < clock::since_epoch().as_secs() {
                    return Err(Rejection::lasting(PkiError::Expired));
                }
                serving
                    .serve(pair)
                    .map(|()| None)
                    .map_err(Rejection::lasting)
            },
            |_| {},
        )
        .map_err(PkiError::Thread)?;
        Ok(tls)
    }

    pub fn config(&self) -> Arc<ServerConfig> {
        Arc::clone(&self.config.get())
    }

    pub fn has_expired(&self) -> bool {
        self.not_after.load(Ordering::Relaxed) < clock::since_epoch().as_secs()
    }

    pub fn is_trusted(&self) -> bool {
        self.is_trusted.load(Ordering::Relaxed)
    }

    pub(super) fn serve(&self, pair: &Pair) -> Result<(), PkiError> {
        self.change(|pems| pems.pair = pair.clone())
    }

    /// A change that cannot be served leaves all as it was.
    fn change(&self, change: impl FnOnce(&mut Pems)) -> Result<(), PkiError> {
        let mut pems = lock(&self.pems);
        let mut changed = pems.clone();
        change(&mut changed);
        if changed != *pems {
            self.config.set(changed.config()?);
            self.not_after
                .store(not_after(&changed.pair), Ordering::Relaxed);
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

fn read_pair(certificate: &Path, key: &Path) -> Result<Pair, PkiError> {
    let pair = Pair {
        certificate: files::read(certificate, MAX_PEM_BYTES)?,
        key: files::read(key, MAX_PEM_BYTES)?,
    };
    let names = format!("{} and {}", certificate.display(), key.display());
    tls::identity(&pair.certificate, &pair.key).map_err(|why| PkiError::InFiles(names, why))?;
    Ok(pair)
}

fn read_ca(path: &Path) -> Result<Vec<u8>, PkiError> {
    let pem = files::read(path, MAX_PEM_BYTES)?;
    tls::roots(&pem).map_err(|why| PkiError::InFiles(path.display().to_string(), why))?;
    Ok(pem)
}

impl Pems {
    fn config(&self) -> Result<Arc<ServerConfig>, PkiError> {
        let identity = tls::identity(&self.pair.certificate, &self.pair.key)?;
        let leaf = identity
            .cert
            .first()
            .and_then(|leaf| Certificate::parse(leaf));
        let verifier = match &self.client_ca {
            // The kubelet's probes bring no certificate. The routes that decide require one.
            Some(ca) => WebPkiClientVerifier::builder_with_provider(
                Arc::new(tls::roots(ca)?),
                tls::provider(),
            )
            .allow_unauthenticated()
            .build()
            .map_err(PkiError::Verifier)?,
            None => WebPkiClientVerifier::no_client_auth(),
        };
        let mut config = ServerConfig::builder_with_provider(tls::provider())
            .with_safe_default_protocol_versions()
            .map_err(PkiError::Rustls)?
            .with_client_cert_verifier(verifier)
            .with_cert_resolver(Arc::new(SingleCertAndKey::from(identity)));
        config.alpn_protocols = vec![b"http/1.1".to_vec()];
        // The API server keeps its connections, and resumes none.
        config.session_storage = Arc::new(NoServerSessionStorage {});
        config.send_tls13_tickets = 0;
        if let Some(leaf) = leaf {
            metrics::EXPIRY.set(&["serving"], leaf.not_after as f64);
            if leaf.not_after < clock::since_epoch().as_secs() {
                log::error!(
                    "the serving certificate has expired, and the API server will refuse it"
                );
            }
        }
        Ok(Arc::new(config))
    }
}
