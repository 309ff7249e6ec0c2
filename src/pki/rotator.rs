//! Keeps the certificates in a Secret, and their CA in the webhook registrations.
//!
//! Replicas need no leader: every write names the version it read, so the loser of a race just reads again.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};
use std::{io, thread};

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;

use super::der::Certificate;
use super::mint::Pair;
use super::renewal::{CertificateSpec, SecretData};
use super::serving::Tls;
use crate::cluster::{ApiError, Client, Method, address};
use crate::document::Json;
use crate::kube::meta::kind::Kind;
use crate::system::clock::{self, jittered};
use crate::system::threads;
use crate::telemetry::metrics;
use crate::tls::TlsError;

const KEYS: [&str; 4] = ["ca.crt", "ca.key", "tls.crt", "tls.key"];

const INTERVAL: Duration = Duration::from_secs(10);
/// After a failure, and while a registration is yet to be created.
const SHORT_INTERVAL: Duration = Duration::from_secs(2);
/// For every API server to see a new bundle. They take well under a second.
const OVERLAP: Duration = Duration::from_secs(300);
const ROUND_TIMEOUT: Duration = Duration::from_secs(10);

/// Keeps the certificate Secret and the registrations' CA bundle up to date, from one replica.
pub struct Rotator {
    pub client: Arc<Client>,
    pub tls: Arc<Tls>,
    pub namespace: String,
    pub secret: String,
    pub registrations: Vec<String>,
    pub spec: CertificateSpec,
}

/// A bundle, and since when this replica has seen it in every registration.
type Published = Option<(Vec<u8>, Instant)>;

/// Why a round did not finish.
enum RotationError {
    LostARace,
    Failed(String),
}

impl Rotator {
    pub fn start(self) -> io::Result<()> {
        threads::spawn_vital("certificate keeper", move || {
            let mut published = None;
            loop {
                let round = self.round(&mut published);
                let pause = match &round {
                    Ok(true) => INTERVAL,
                    Ok(false) => SHORT_INTERVAL,
                    Err(RotationError::LostARace) => Duration::from_millis(100),
                    Err(RotationError::Failed(why)) => {
                        log::warn!("the certificates cannot be kept up to date: {why}");
                        SHORT_INTERVAL
                    }
                };
                let has_failed = matches!(round, Err(RotationError::Failed(_)));
                metrics::RELOAD_OK.set(&["certificate"], f64::from(!has_failed));
                thread::sleep(jittered(pause.min(self.spec.serving_lifetime / 24)));
            }
        })
    }

    /// Returns whether every name has a registration.
    fn round(&self, published: &mut Published) -> Result<bool, RotationError> {
        let deadline = Instant::now() + ROUND_TIMEOUT;
        // Read before the Secret: if another replica publishes a newer bundle after this, our patch fails.
        let registrations = self.read_registrations(deadline);
        let overlap = OVERLAP.min(self.spec.serving_lifetime / 8);
        let secret = self.get(&self.secrets_path(&self.secret), deadline)?;
        let stored = data_of(secret.as_ref().unwrap_or(&Json::Null));
        let is_settled = published
            .as_ref()
            .is_some_and(|(seen, since)| *seen == stored.bundle && since.elapsed() >= overlap);
        let now = clock::since_epoch().as_secs();
        let next = self.spec.next(&stored, now, is_settled)?;
        let (contents, renewal) = match self.write_secret(secret, &stored, &next, deadline) {
            Ok(()) => (next, Ok(())),
            // Renewal starts long before expiry, so one that fails must not keep a new replica out of service.
            Err(failure @ RotationError::Failed(_)) if self.spec.can_serve(&stored, now) => {
                (stored, Err(failure))
            }
            Err(error) => return Err(error),
        };
        self.tls.serve(&contents.serving)?;
        let authorities = Certificate::all_in(&contents.bundle);
        let expiry = authorities.iter().map(|ca| ca.not_after).max();
        metrics::EXPIRY.set(&["ca"], expiry.unwrap_or(0) as f64);

        let earlier = published.take().filter(|it| it.0 == contents.bundle);
        let mut unregistered: Vec<&String> = self.registrations.iter().collect();
        let mut wrote = false;
        for (path, registration) in &registrations? {
            wrote |= self.publish(path, registration, &contents.bundle, deadline)?;
            unregistered.retain(|name| *name != registration.get("metadata").text("name"));
        }
        let unchanged = earlier.filter(|_| !wrote);
        *published = unchanged.or(Some((contents.bundle, Instant::now())));
        let was_trusted = self.tls.is_trusted.swap(true, Ordering::Relaxed);
        if !was_trusted && let Some(name) = unregistered.first() {
            log::warn!("there is no webhook registration named {name} yet");
        }
        renewal.map(|()| unregistered.is_empty() && !wrote)
    }

    fn read_registrations(
        &self,
        deadline: Instant,
    ) -> Result<Vec<(String, Json<'static>)>, RotationError> {
        let mut found = Vec::new();
        for name in &self.registrations {
            for kind in Kind::REGISTRATIONS {
                let path = address::of(kind, "", name);
                found.extend(self.get(&path, deadline)?.map(|it| (path, it)));
            }
        }
        Ok(found)
    }

    fn get(&self, path: &str, deadline: Instant) -> Result<Option<Json<'static>>, RotationError> {
        self.client.get(path, deadline).map_err(call_failed(path))
    }

    fn secrets_path(&self, name: &str) -> String {
        address::path("v1", &self.namespace, "secrets", name)
    }

    fn write_secret(
        &self,
        secret: Option<Json>,
        stored: &SecretData,
        next: &SecretData,
        deadline: Instant,
    ) -> Result<(), RotationError> {
        if next == stored {
            return Ok(());
        }
        let (method, name, mut secret) = match secret {
            Some(secret) => (Method::Put, &*self.secret, secret),
            None => (
                Method::Post,
                "",
                Json::texts([("apiVersion", "v1"), ("kind", "Secret")]),
            ),
        };
        secret.set_at(&["metadata", "name"], self.secret.clone().into());
        let Pair { certificate, key } = &next.serving;
        let values = [&next.bundle, &next.ca_key, certificate, key];
        for (key, bytes) in KEYS.into_iter().zip(values) {
            secret.set_at(&["data", key], STANDARD.encode(bytes).into());
        }
        self.client
            .send(method, &self.secrets_path(name), &secret, deadline)
            .map_err(call_failed(&self.secrets_path(&self.secret)))?;
        let what = match (next.ca_key == stored.ca_key, next.serving == stored.serving) {
            (false, _) => "a new CA",
            (true, false) => "a new serving certificate",
            (true, true) => "the bundle without its old CA",
        };
        log::info!("wrote {what} to the Secret {}", self.secret);
        Ok(())
    }

    /// Writes that one field, and only where it differs, so that GitOps tools see no drift.
    fn publish(
        &self,
        path: &str,
        registration: &Json,
        bundle: &[u8],
        deadline: Instant,
    ) -> Result<bool, RotationError> {
        let encoded = STANDARD.encode(bundle);
        let mut patch = Vec::new();
        for (index, webhook) in registration.get("webhooks").items().iter().enumerate() {
            if webhook.get("clientConfig").text("caBundle") != encoded {
                let path = format!("/webhooks/{index}/clientConfig/caBundle");
                patch.push(
                    Json::texts([("op", "add"), ("path", &path), ("value", &encoded)]).owned(),
                );
            }
        }
        if patch.is_empty() {
            return Ok(false);
        }
        let version = registration.get("metadata").text("resourceVersion");
        let place = "/metadata/resourceVersion";
        patch.push(Json::texts([
            ("op", "replace"),
            ("path", place),
            ("value", version),
        ]));
        self.client
            .send(Method::Patch, path, &Json::Array(patch), deadline)
            .map_err(call_failed(path))?;
        log::info!("published the CA bundle in {path}");
        Ok(true)
    }
}

fn data_of(secret: &Json) -> SecretData {
    let decoded = KEYS.map(|key| STANDARD.decode(secret.get("data").text(key)));
    let [bundle, ca_key, certificate, key] = decoded.map(Result::unwrap_or_default);
    SecretData {
        bundle,
        ca_key,
        serving: Pair { certificate, key },
    }
}

fn call_failed(path: &str) -> impl Fn(ApiError) -> RotationError {
    move |error| match error.status {
        Some(409) => RotationError::LostARace,
        Some(_) | None => RotationError::Failed(format!("{path}: {error}")),
    }
}

impl From<TlsError> for RotationError {
    fn from(error: TlsError) -> Self {
        Self::Failed(error.to_string())
    }
}
