//! Where `serve` gets its certificate, and the flags for one that podberth mints.

use std::fs;
use std::io::Write as _;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use super::args::{Args, Flag};
use super::output::CommandError;
use crate::cluster::Cluster;
use crate::document::{Invalid, invalid};
use crate::kube::admission::registration::DEFAULT_NAME;
use crate::pki::mint::{CA_LIFETIME, SERVING_LIFETIME};
use crate::pki::{CertificateSpec, Rotator, Tls};
use crate::system::files::{self, FileError};

const TLS_CERT: Flag = Flag("--tls-cert FILE", "The serving certificate, in PEM.");
const TLS_KEY: Flag = Flag("--tls-key FILE", "Its key: PKCS#8, PKCS#1 or SEC1.");
const CERT_SECRET: Flag = Flag(
    "--cert-secret [NS/]NAME",
    "Keep a CA and a serving certificate in this Secret, and renew them. NS defaults to the pod's own.",
);
pub const REGISTRATION: Flag = Flag(
    "--registration NAME",
    "Keep that CA in the webhook configurations of this name. Repeatable.",
);
const CA_OUT: Flag = Flag(
    "--ca-out FILE",
    "Where to save the self-signed CA. Default podberth-PORT-ca.crt in the temporary directory.",
);
const CLIENT_CA: Flag = Flag(
    "--client-ca FILE",
    "Take reviews only from callers with a certificate from this CA.",
);

pub const FLAGS: &[Flag] = &[
    TLS_CERT,
    TLS_KEY,
    CERT_SECRET,
    REGISTRATION,
    CA_OUT,
    CLIENT_CA,
];

/// The three ways to have a certificate.
pub enum CertificateSource {
    /// The certificate's file, and the key's.
    Files(PathBuf, PathBuf),
    Secret(String, MintOptions),
    SelfSigned(MintOptions),
}

impl CertificateSource {
    pub fn parse(args: &Args) -> Result<Self, Invalid> {
        if args.has(REGISTRATION) && !args.has(CERT_SECRET) {
            return invalid("--registration needs --cert-secret");
        }
        let secret = args.value(CERT_SECRET);
        match (args.path(TLS_CERT), args.path(TLS_KEY), secret) {
            (Some(certificate), Some(key), None) => Ok(Self::Files(certificate, key)),
            (None, None, Some(name)) => Ok(Self::Secret(name, MintOptions::parse(args)?)),
            (None, None, None) => Ok(Self::SelfSigned(MintOptions::parse(args)?)),
            _ => invalid("give --tls-cert with --tls-key, or --cert-secret, or neither"),
        }
    }

    /// `address` is where the server listens.
    pub fn start(
        self,
        args: &Args,
        cluster: &Cluster,
        address: SocketAddr,
    ) -> Result<Arc<Tls>, CommandError> {
        let client_ca = args.path(CLIENT_CA);
        match self {
            Self::Files(certificate, key) => Ok(Tls::from_files(certificate, key, client_ca)?),
            Self::SelfSigned(mint) => {
                let mut spec = mint.spec(DEFAULT_NAME);
                let local = ["localhost", "127.0.0.1", "::1"];
                spec.names.extend(local.map(str::to_owned));
                if !address.ip().is_unspecified() {
                    spec.names.push(address.ip().to_string());
                }
                let (ca, pair) = spec.mint()?;
                let whereabouts = save_ca(&ca.pair.certificate, args.path(CA_OUT), address.port())?;
                log::warn!("no certificate given: serving a self-signed one; {whereabouts}");
                Ok(Tls::start(pair, client_ca, true)?)
            }
            Self::Secret(name, mint) => {
                let client = cluster.client().ok_or("--cert-secret needs a cluster")?;
                let (namespace, secret) = client.qualify(&name);
                let spec = mint.spec(namespace);
                // Probes need some certificate until the Secret is read.
                let tls = Tls::start(spec.mint()?.1, client_ca, false)?;
                let rotator = Rotator {
                    client: Arc::clone(client),
                    tls: Arc::clone(&tls),
                    namespace: namespace.to_owned(),
                    secret: secret.to_owned(),
                    registrations: args.all(REGISTRATION),
                    spec,
                };
                rotator.start()?;
                Ok(tls)
            }
        }
    }
}

/// Says where a client can find it. Only a path that the user chose has to be writable.
fn save_ca(pem: &[u8], chosen: Option<PathBuf>, port: u16) -> Result<String, FileError> {
    let saved = |path: &Path| format!("its CA is in {}", path.display());
    if let Some(path) = chosen {
        fs::write(&path, pem).map_err(files::unwritable(&path))?;
        return Ok(saved(&path));
    }
    // Made anew, so that a link which someone left in the shared directory is not followed.
    let path = std::env::temp_dir().join(format!("podberth-{port}-ca.crt"));
    _ = fs::remove_file(&path);
    if let Err(error) = fs::File::create_new(&path).and_then(|mut file| file.write_all(pem)) {
        let (path, pem) = (path.display(), String::from_utf8_lossy(pem));
        return Ok(format!(
            "{path} cannot be written ({error}), so here is its CA: {pem}"
        ));
    }
    Ok(saved(&path))
}

const SERVICE: Flag = Flag(
    "--service NAME",
    "The Service that a minted certificate is for. Default podberth.",
);
const DNS_NAME: Flag = Flag(
    "--dns-name NAME",
    "A further DNS name or IP address for it. Repeatable.",
);
const LIFETIME: Flag = Flag(
    "--cert-lifetime TIME",
    "Of a minted serving certificate. Default 365d.",
);
const LIFETIME_OF_CA: Flag = Flag(
    "--ca-lifetime TIME",
    "Of a minted CA: at least twice that. Default 3650d.",
);

pub const MINT_FLAGS: &[Flag] = &[SERVICE, DNS_NAME, LIFETIME, LIFETIME_OF_CA];

/// The values of [`MINT_FLAGS`].
pub struct MintOptions {
    service: String,
    more_names: Vec<String>,
    serving_lifetime: Duration,
    ca_lifetime: Duration,
}

impl MintOptions {
    pub fn parse(args: &Args) -> Result<Self, Invalid> {
        let serving_lifetime = args
            .duration(LIFETIME, Duration::from_secs(6))?
            .unwrap_or(SERVING_LIFETIME);
        let least = 2 * serving_lifetime;
        Ok(Self {
            service: args.value(SERVICE).unwrap_or("podberth".to_owned()),
            more_names: args.all(DNS_NAME),
            serving_lifetime,
            ca_lifetime: args
                .duration(LIFETIME_OF_CA, least)?
                .unwrap_or(CA_LIFETIME.max(least)),
        })
    }

    /// The certificate that the Service in this namespace needs.
    pub fn spec(&self, namespace: &str) -> CertificateSpec {
        let service = format!("{}.{namespace}.svc", self.service);
        let mut names = vec![service.clone(), format!("{service}.cluster.local")];
        names.extend_from_slice(&self.more_names);
        CertificateSpec {
            names,
            serving_lifetime: self.serving_lifetime,
            ca_lifetime: self.ca_lifetime,
        }
    }
}
