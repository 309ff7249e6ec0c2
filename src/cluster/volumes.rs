//! Reads the volume that a claim is bound to. Only a split's pod that has a claim needs it, so there is no cache.

use std::time::Instant;

use super::api_error::ApiError;
use super::client::Client;
use super::{address, concurrency};
use crate::document::Json;
use crate::engine::fact::Fact;
use crate::kube::meta::kind::Kind;
use crate::kube::meta::syntax;
use crate::kube::scheduling::volume;

pub fn fetch(client: &Client, namespace: &str, claim: &str, deadline: Instant) -> Fact {
    let _permit = match concurrency::READS.acquire(deadline) {
        Ok(permit) => permit,
        Err(outage) => return Fact::Unavailable(outage),
    };
    match bound_volume(client, namespace, claim, deadline) {
        Ok(Some(bound)) => Fact::Terms(volume::terms_of(&bound)),
        Ok(None) => Fact::Absent,
        Err(error) => Fact::Unavailable(error.outage("the volume cannot be read")),
    }
}

fn bound_volume(
    client: &Client,
    namespace: &str,
    claim: &str,
    deadline: Instant,
) -> Result<Option<Json<'static>>, ApiError> {
    if !syntax::is_namespace_name(namespace) || syntax::dns_subdomain(claim).is_err() {
        return Ok(None);
    }
    let claim = client
        .get(&address::of(Kind::Claim, namespace, claim), deadline)?
        .unwrap_or_default();
    let name = claim.get("spec").text("volumeName");
    if syntax::dns_subdomain(name).is_err() {
        return Ok(None);
    }
    client.get(&address::of(Kind::Volume, "", name), deadline)
}
