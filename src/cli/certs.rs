//! `podberth certs`

use std::fs::OpenOptions;
use std::io::{self, Write as _};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::args::{Args, Command, Flag};
use super::error::{CommandError, Status, usage};
use super::output::print;
use crate::document::Invalid;
use crate::pki::mint::{Authority, CA_LIFETIME, SERVING_LIFETIME};
use crate::pki::{Pair, PkiError, Terms};
use crate::system::{clock, files};

pub const COMMAND: Command = Command {
    name: "certs",
    summary: "Mint a CA and a serving certificate, offline",
    operands: "",
    details: "Writes ca.crt, tls.crt and tls.key. The CA's key is not kept, so it can sign nothing else.",
    flags: &[&[OUT, NAMESPACE], MINT_FLAGS],
    run,
};

const OUT: Flag = Flag(
    "--out DIR",
    "Where to write them. Default: the current directory. No file is overwritten.",
);
const NAMESPACE: Flag = Flag(
    "-n, --namespace NAME",
    "The Service's namespace. Default podberth.",
);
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

/// What `certs` was told.
struct CertsOptions {
    directory: PathBuf,
    namespace: String,
    mint: MintOptions,
}

/// What [`MINT_FLAGS`] say.
pub struct MintOptions {
    service: String,
    more_names: Vec<String>,
    serving_lifetime: Duration,
    ca_lifetime: Duration,
}

fn run(args: &Args) -> Result<Status, CommandError> {
    let options = CertsOptions {
        directory: args.path(OUT).unwrap_or(PathBuf::from(".")),
        namespace: args.value(NAMESPACE).unwrap_or("podberth".to_owned()),
        mint: MintOptions::parse(args)?,
    };
    let terms = options.mint.terms(&options.namespace);
    let (ca, pair) = mint(&terms)?;
    let outputs = [
        ("ca.crt", &ca.pair.certificate, 0o644),
        ("tls.crt", &pair.certificate, 0o644),
        ("tls.key", &pair.key, 0o600),
    ]
    .map(|(name, bytes, mode)| (options.directory.join(name), bytes, mode));
    if let Some((path, ..)) = outputs.iter().find(|(path, ..)| path.exists()) {
        return Err(usage(format!(
            "{} exists; choose another directory with --out",
            path.display()
        )));
    }
    for (path, bytes, mode) in outputs {
        write_new(&options.directory, &path, bytes, mode).map_err(files::unwritable(&path))?;
    }
    let expiry = clock::since_epoch() + terms.serving_lifetime;
    print(&format!(
        "Wrote ca.crt, tls.crt and tls.key to {}\nFor:   {}\nUntil: {}\n",
        options.directory.display(),
        terms.names.join(", "),
        clock::timestamp(Duration::from_secs(expiry.as_secs())),
    ))?;
    Ok(Status::Success)
}

fn write_new(directory: &Path, path: &Path, bytes: &[u8], mode: u32) -> io::Result<()> {
    std::fs::create_dir_all(directory)?;
    OpenOptions::new()
        .write(true)
        .create_new(true)
        .mode(mode)
        .open(path)?
        .write_all(bytes)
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

    /// For the Service in this namespace.
    pub fn terms(&self, namespace: &str) -> Terms {
        let service = format!("{}.{namespace}.svc", self.service);
        let mut names = vec![service.clone(), format!("{service}.cluster.local")];
        names.extend_from_slice(&self.more_names);
        Terms {
            names,
            serving_lifetime: self.serving_lifetime,
            ca_lifetime: self.ca_lifetime,
        }
    }
}

/// A new CA, and a serving pair from it.
pub fn mint(terms: &Terms) -> Result<(Authority, Pair), PkiError> {
    let now = clock::since_epoch().as_secs();
    let ca = Authority::mint(now, terms.ca_lifetime)?;
    let pair = ca.issue(&terms.names, now, terms.serving_lifetime)?;
    Ok((ca, pair))
}
