//! Keeps the certificates in a Secret, and their CA in the webhook registrations.
//!
//! Replicas need no leader: every write names the version it read, so the loser of a race just reads again.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};
use std::{io, thread};

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;

use super::error::PkiError;
use super::mint::Pair;
use super::renewal::{CertificateSpec, SecretData};
use super::serving::Tls;
use super::x509::Certificate;
use crate::cluster::{ApiError, Client, Method, address};
use crate::document::Json;
use crate::kube::meta::kind::Kind;
use crate::system::random::jittered;
use crate::system::{clock, threads};
use crate::telemetry::metrics;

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
                metrics::RELOAD_OK.set(
                    &["certificate"],
                    f64::from(!matches!(round, Err(RotationError::Failed(_)))),
                );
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
        let (secret, stored) = self.read_secret(deadline)?;
        let is_settled = published
            .as_ref()
            .is_some_and(|(seen, since)| *seen == stored.bundle && since.elapsed() >= overlap);
        let now = clock::since_epoch().as_secs();
        let next = self.spec.next(&stored, now, is_settled).map_err(failed)?;
        let (contents, renewal) = match self.write_secret(secret, &stored, &next, deadline) {
            Ok(()) => (next, Ok(())),
            // Renewal starts long before expiry, so one that fails must not keep a new replica out of service.
            Err(failure @ RotationError::Failed(_)) if self.spec.can_serve(&stored, now) => {
                (stored, Err(failure))
            }
            Err(error) => return Err(error),
        };
        self.tls.serve(&contents.serving).map_err(failed)?;
        let expiry = Certificate::all_in(&contents.bundle)
            .iter()
            .map(|ca| ca.not_after)
            .max();
        metrics::EXPIRY.set(&["ca"], expiry.unwrap_or(0) as f64);

        let earlier = published
            .take()
            .filter(|(seen, _)| *seen == contents.bundle);
        let registrations = registrations?;
        let mut wrote = false;
        for (path, registration) in &registrations {
            wrote |= self.publish(path, registration, &contents.bundle, deadline)?;
        }
        *published = if wrote || earlier.is_none() {
            Some((contents.bundle, Instant::now()))
        } else {
            earlier
        };
        let is_registered = |name: &String| {
            registrations
                .iter()
                .any(|(_, found)| found.get("metadata").text("name") == name)
        };
        let unregistered = self.registrations.iter().find(|name| !is_registered(name));
        let was_trusted = self.tls.is_trusted.swap(true, Ordering::Relaxed);
        if !was_trusted && let Some(name) = unregistered {
            log::warn!("there is no webhook registration named {name} yet");
        }
        renewal.map(|()| unregistered.is_none() && !wrote)
    }

    fn read_registrations(
        &self,
        deadline: Instant,
    ) -> Result<Vec<(String, Json<'static>)>, RotationError> {
        let mut found = Vec::new();
        for (name, kind) in self
            .registrations
            .iter()
            .flat_map(|name| Kind::REGISTRATIONS.map(|kind| (name, kind)))
        {
            let path = address::of(kind, "", name);
            let registration = self
                .client
                .get(&path, deadline)
                .map_err(|error| call_failed(&path, &error))?;
            found.extend(registration.map(|registration| (path, registration)));
        }
        Ok(found)
    }

    fn secrets_path(&self, name: &str) -> String {
        address::path("v1", &self.namespace, "secrets", name)
    }

    fn read_secret(
        &self,
        deadline: Instant,
    ) -> Result<(Option<Json<'static>>, SecretData), RotationError> {
        let path = self.secrets_path(&self.secret);
        let secret = self
            .client
            .get(&path, deadline)
            .map_err(|error| call_failed(&path, &error))?;
        let stored = |key| {
            secret
                .as_ref()
                .and_then(|secret| STANDARD.decode(secret.get("data").text(key)).ok())
                .unwrap_or_default()
        };
        let [bundle, ca_key, certificate, key] = KEYS.map(stored);
        Ok((
            secret,
            SecretData {
                bundle,
                ca_key,
                serving: Pair { certificate, key },
            },
        ))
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
        let (method, name) = if secret.is_some() {
            (Method::Put, &*self.secret)
        } else {
            (Method::Post, "")
        };
        let mut secret = secret.unwrap_or_else(|| {
            let metadata = Json::object([("name", self.secret.clone().into())]);
            Json::object([
                ("apiVersion", "v1".into()),
                ("kind", "Secret".into()),
                ("metadata", metadata),
            ])
        });
        for (key, bytes) in KEYS.into_iter().zip([
            &next.bundle,
            &next.ca_key,
            &next.serving.certificate,
            &next.serving.key,
        ]) {
            secret.set_at(&["data", key], STANDARD.encode(bytes).into());
        }
        self.client
            .send(method, &self.secrets_path(name), &secret, deadline)
            .map_err(|error| call_failed(&self.secrets_path(&self.secret), &error))?;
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
        let operation = |op: &'static str, path: String, value: &str| {
            Json::object([
                ("op", op.into()),
                ("path", path.into()),
                ("value", value.to_owned().into()),
            ])
        };
        let webhooks = registration.get("webhooks").items().iter().enumerate();
        let outdated =
            webhooks.filter(|(_, webhook)| webhook.get("clientConfig").text("caBundle") != encoded);
        let mut patch: Vec<Json> = outdated
            .map(|(index, _)| {
                operation(
                    "add",
                    format!("/webhooks/{index}/clientConfig/caBundle"),
                    &encoded,
                )
            })
            .collect();
        if patch.is_empty() {
            return Ok(false);
        }
        patch.push(operation(
            "replace",
            "/metadata/resourceVersion".to_owned(),
            registration.get("metadata").text("resourceVersion"),
        ));
        self.client
            .send(Method::Patch, path, &Json::Array(patch), deadline)
            .map_err(|error| call_failed(path, &error))?;
        log::info!("published the CA bundle in {path}");
        Ok(true)
    }
}

fn call_failed(path: &str, error: &ApiError) -> RotationError {
    if error.status == Some(409) {
        RotationError::LostARace
    } else {
        RotationError::Failed(format!("{path}: {error}"))
    }
}

fn failed(error: PkiError) -> RotationError {
    RotationError::Failed(error.to_string())
}
