//! Where `serve` gets its certificate.

use std::fs;
use std::io::Write as _;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::cli::error::{CommandError, usage};
use crate::cli::flags::args::{Args, Flag};
use crate::cli::flags::mint::{self, MintOptions};
use crate::cluster::Cluster;
use crate::pki::{Rotator, Tls};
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

/// The values of the TLS flags.
pub struct TlsOptions {
    source: CertificateSource,
    client_ca: Option<PathBuf>,
}

/// The three ways to have a certificate.
enum CertificateSource {
    Files {
        certificate: PathBuf,
        key: PathBuf,
    },
    Secret {
        name: String,
        registrations: Vec<String>,
        mint: MintOptions,
    },
    SelfSigned {
        ca_out: Option<PathBuf>,
        mint: MintOptions,
    },
}

impl TlsOptions {
    pub fn parse(args: &Args) -> Result<Self, CommandError> {
        if args.has(REGISTRATION) && !args.has(CERT_SECRET) {
            return Err(usage("--registration needs --cert-secret"));
        }
        let source = match (
            args.path(TLS_CERT),
            args.path(TLS_KEY),
            args.value(CERT_SECRET),
        ) {
            (Some(certificate), Some(key), None) => CertificateSource::Files { certificate, key },
            (None, None, Some(name)) => CertificateSource::Secret {
                name,
                registrations: args.all(REGISTRATION),
                mint: MintOptions::parse(args)?,
            },
            (None, None, None) => CertificateSource::SelfSigned {
                ca_out: args.path(CA_OUT),
                mint: MintOptions::parse(args)?,
            },
            _ => {
                return Err(usage(
                    "give --tls-cert with --tls-key, or --cert-secret, or neither",
                ));
            }
        };
        Ok(Self {
            source,
            client_ca: args.path(CLIENT_CA),
        })
    }

    /// `address` is where the server listens.
    pub fn start(self, cluster: &Cluster, address: SocketAddr) -> Result<Arc<Tls>, CommandError> {
        match self.source {
            CertificateSource::Files { certificate, key } => {
                Ok(Tls::from_files(certificate, key, self.client_ca)?)
            }
            CertificateSource::SelfSigned { ca_out, mint } => {
                let mut spec = mint.spec("podberth");
                spec.names
                    .extend(["localhost", "127.0.0.1", "::1"].map(str::to_owned));
                if !address.ip().is_unspecified() {
                    spec.names.push(address.ip().to_string());
                }
                let (ca, pair) = mint::mint(&spec)?;
                let whereabouts = save_ca(&ca.pair.certificate, ca_out, address.port())?;
                log::warn!("no certificate given: serving a self-signed one; {whereabouts}");
                Ok(Tls::start(pair, self.client_ca, true)?)
            }
            CertificateSource::Secret {
                name,
                registrations,
                mint,
            } => {
                let Some(live) = &cluster.live else {
                    return Err(usage("--cert-secret needs a cluster"));
                };
                let own_namespace = live.client.default_namespace().unwrap_or("podberth");
                let (namespace, secret) = name.split_once('/').unwrap_or((own_namespace, &name));
                let spec = mint.spec(namespace);
                // Probes need some certificate until the Secret is read.
                let tls = Tls::start(mint::mint(&spec)?.1, self.client_ca, false)?;
                let rotator = Rotator {
                    client: Arc::clone(&live.client),
                    tls: Arc::clone(&tls),
                    namespace: namespace.to_owned(),
                    secret: secret.to_owned(),
                    registrations,
                    spec,
                };
                rotator.start().map_err(CommandError::Start)?;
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
    Ok(
        match fs::File::create_new(&path).and_then(|mut file| file.write_all(pem)) {
            Ok(()) => saved(&path),
            Err(error) => format!(
                "{} cannot be written ({error}), so here is its CA: {}",
                path.display(),
                String::from_utf8_lossy(pem)
            ),
        },
    )
}
