//! The flags for a certificate that podberth mints, in `certs` or in `serve`.

use std::time::Duration;

use super::args::{Args, Flag};
use crate::document::Invalid;
use crate::pki::mint::{Authority, CA_LIFETIME, SERVING_LIFETIME};
use crate::pki::{CertificateSpec, Pair, PkiError};
use crate::system::clock;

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

/// A new CA, and a serving pair from it.
pub fn mint(spec: &CertificateSpec) -> Result<(Authority, Pair), PkiError> {
    let now = clock::since_epoch().as_secs();
    let ca = Authority::mint(now, spec.ca_lifetime)?;
    let pair = ca.issue(&spec.names, now, spec.serving_lifetime)?;
    Ok((ca, pair))
}
