//! What the certificate Secret should hold next. Any replica can take any step, since the state is all in it.
//!
//! A CA rolls in three steps, so that the API server always trusts what is served: the new CA joins the
//! bundle; once that has been published for a while it signs the serving certificate; later the old one goes.

use std::time::Duration;

use super::der::Certificate;
use super::mint::{self, Authority, BACKDATE_SECONDS, Pair};
use crate::system::clock;
use crate::tls::{TlsError, pem};

/// What a minted certificate is for, and how long it and its CA last.
#[derive(Clone)]
pub struct CertificateSpec {
    pub names: Vec<String>,
    pub serving_lifetime: Duration,
    pub ca_lifetime: Duration,
}

/// The Secret's four keys, in PEM.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct SecretData {
    /// Every CA that the API server should trust.
    pub bundle: Vec<u8>,
    /// The private key of the newest CA.
    pub ca_key: Vec<u8>,
    pub serving: Pair,
}

impl CertificateSpec {
    /// A new CA, and a serving pair from it.
    pub fn mint(&self) -> Result<(Authority, Pair), TlsError> {
        let now = clock::since_epoch().as_secs();
        let ca = Authority::mint(now, self.ca_lifetime)?;
        let pair = ca.issue(&self.names, now, self.serving_lifetime)?;
        Ok((ca, pair))
    }

    /// `is_settled` says that the stored bundle has been in the registrations long enough for every API server.
    pub fn next(
        &self,
        stored: &SecretData,
        now: u64,
        is_settled: bool,
    ) -> Result<SecretData, TlsError> {
        let is_due = |certificate: &Certificate, lifetime: Duration| {
            certificate.not_after < now + lifetime.as_secs() / 3
        };
        let mut bundle = Certificate::all_in(&stored.bundle);
        bundle.retain(|ca| ca.not_after > now);
        let leaf = self.usable_leaf(&stored.serving, &bundle, now);
        let issue = |ca: &Authority| ca.issue(&self.names, now, self.serving_lifetime);

        let (ca, serving) = match Authority::find(&bundle, &stored.ca_key) {
            Some(ca) if !is_due(&ca.certificate, self.ca_lifetime) => {
                let is_by_this_ca = leaf
                    .as_ref()
                    .is_some_and(|leaf| leaf.issuer == ca.certificate.subject);
                let must_issue = match &leaf {
                    None => true,
                    Some(leaf) if is_by_this_ca => is_due(leaf, self.serving_lifetime),
                    Some(_) => is_settled,
                };
                // By now every certificate that an older CA signed has expired.
                let born = ca.certificate.not_before + BACKDATE_SECONDS;
                if is_by_this_ca && now > born + self.serving_lifetime.as_secs() {
                    bundle = vec![ca.certificate.clone()];
                }
                let serving = if must_issue {
                    issue(&ca)?
                } else {
                    stored.serving.clone()
                };
                (ca, serving)
            }
            outgoing => {
                let ca = Authority::mint(now, self.ca_lifetime)?;
                bundle.push(ca.certificate.clone());
                let serving = match (&outgoing, leaf) {
                    // Its last signature, which has to outlast the overlap.
                    (Some(outgoing), _) => issue(outgoing)?,
                    (None, Some(_)) => stored.serving.clone(),
                    (None, None) => issue(&ca)?,
                };
                (ca, serving)
            }
        };
        let as_pem = |ca: &Certificate| mint::to_pem("CERTIFICATE", &ca.der);
        let bundle = bundle.iter().flat_map(as_pem).collect();
        Ok(SecretData {
            bundle,
            ca_key: ca.pair.key,
            serving,
        })
    }

    pub fn can_serve(&self, stored: &SecretData, now: u64) -> bool {
        self.usable_leaf(&stored.serving, &Certificate::all_in(&stored.bundle), now)
            .is_some()
    }

    /// The serving certificate, if the API server would accept it today.
    fn usable_leaf(&self, pair: &Pair, bundle: &[Certificate], now: u64) -> Option<Certificate> {
        pem::identity(&pair.certificate, &pair.key).ok()?;
        let leaf = Certificate::all_in(&pair.certificate).into_iter().next()?;
        let is_usable = leaf.not_after > now
            && bundle.iter().any(|ca| ca.subject == leaf.issuer)
            && self.names.iter().all(|name| leaf.is_valid_for(name));
        is_usable.then_some(leaf)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::pki::der::Certificate;

    const DAY: u64 = 86_400;

    fn spec() -> CertificateSpec {
        CertificateSpec {
            names: vec!["podberth.podberth.svc".into()],
            serving_lifetime: mint::SERVING_LIFETIME,
            ca_lifetime: mint::CA_LIFETIME,
        }
    }

    /// Thirty years, which cross the change of date format in 2050. The API server and the other replica are
    /// always one step behind.
    #[test]
    fn what_is_served_is_always_trusted() {
        let spec = spec();
        let start = 1_800_000_000;
        let mut stored = spec.next(&SecretData::default(), start, false).unwrap();
        let mut writes = 0;
        let mut authorities = std::collections::HashSet::new();
        for now in (start..start + 30 * 365 * DAY).step_by(10 * DAY as usize) {
            let next = spec.next(&stored, now, true).unwrap();
            for (pair, bundle) in [(&next, &stored), (&stored, &next), (&next, &next)] {
                let leaf = spec
                    .usable_leaf(&pair.serving, &Certificate::all_in(&bundle.bundle), now)
                    .unwrap();
                assert!(leaf.not_after > now + 100 * DAY);
            }
            assert!(Certificate::all_in(&next.bundle).len() <= 2);
            writes += usize::from(next != stored);
            authorities.insert(next.ca_key.clone());
            stored = next;
        }
        assert_eq!(authorities.len(), 5);
        assert!((44..60).contains(&writes), "{writes}");
    }

    #[test]
    fn removing_the_ca_key_starts_a_roll_that_waits_for_the_bundle() {
        let spec = spec();
        let now = 1_800_000_000;
        let first = spec.next(&SecretData::default(), now, false).unwrap();
        let rolling = spec
            .next(
                &SecretData {
                    ca_key: Vec::new(),
                    ..first.clone()
                },
                now,
                true,
            )
            .unwrap();
        assert!(
            rolling.serving == first.serving && Certificate::all_in(&rolling.bundle).len() == 2
        );
        assert!(spec.next(&rolling, now, false).unwrap() == rolling);
        assert!(spec.next(&rolling, now, true).unwrap().serving != first.serving);
    }

    #[test]
    fn a_damaged_pair_or_a_new_name_is_reissued_by_the_same_ca() {
        let mut spec = spec();
        let now = 1_800_000_000;
        let first = spec.next(&SecretData::default(), now, false).unwrap();
        let damaged = SecretData {
            serving: Pair {
                key: first.ca_key.clone(),
                ..first.serving.clone()
            },
            ..first.clone()
        };
        let mended = spec.next(&damaged, now, false).unwrap();
        assert!(
            mended.bundle == first.bundle
                && pem::identity(&mended.serving.certificate, &mended.serving.key).is_ok()
        );
        spec.names.push("10.0.0.1".into());
        let renamed = spec.next(&first, now, false).unwrap();
        assert!(
            renamed.bundle == first.bundle
                && Certificate::all_in(&renamed.serving.certificate)[0].is_valid_for("10.0.0.1")
        );
    }
}
