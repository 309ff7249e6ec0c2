//! Reads and changes the ConfigMap of closed pools. It is never cached or mounted, since both would lag.

use std::time::Instant;

use crate::cluster::{ApiError, Client, Method, address};
use crate::document::{Invalid, Json};
use crate::split::{CLOSED_KEY, ClosedPools};

/// Each conflict means that another writer has got through.
const MAX_ATTEMPTS: usize = 8;

/// The ConfigMap that records the closed pools.
pub struct ClosedPoolsMap {
    pub path: String,
}

impl ClosedPoolsMap {
    /// From `[NS/]NAME`. The namespace is the client's own unless it is given.
    pub fn new(name: &str, client: &Client) -> Self {
        let (namespace, name) = client.qualify(name);
        Self {
            path: address::path("v1", namespace, "configmaps", name),
        }
    }

    /// A record that is missing or forbidden closes nothing. Then nothing can be deleted either.
    pub fn read(&self, client: &Client, deadline: Instant) -> Result<ClosedPools, ApiError> {
        match client.get(&self.path, deadline) {
            Ok(Some(map)) => Ok(record_in(&map).unwrap_or_default()),
            Ok(None)
            | Err(ApiError {
                status: Some(403), ..
            }) => Ok(ClosedPools::default()),
            Err(error) => Err(error),
        }
    }

    /// By compare-and-swap, so `change` may be called again.
    pub fn change(
        &self,
        client: &Client,
        deadline: Instant,
        change: impl Fn(&mut ClosedPools) -> Result<(), Invalid>,
    ) -> Result<(), ApiError> {
        let unusable = |why: Invalid| ApiError::unusable(why.to_string());
        for _ in 0..MAX_ATTEMPTS {
            let missing = || {
                ApiError::unusable(
                    "its ConfigMap does not exist; components/split-fallback ships it",
                )
            };
            let mut map = client.get(&self.path, deadline)?.ok_or_else(missing)?;
            let before = record_in(&map).map_err(unusable)?;
            let mut record = before.clone();
            change(&mut record).map_err(unusable)?;
            if record == before {
                return Ok(());
            }
            map.set_at(&["data", CLOSED_KEY], record.text().into());
            match client.request(Method::Put, &self.path, &map, deadline) {
                Err(ApiError {
                    status: Some(409), ..
                }) => {}
                sent => return sent.map(drop),
            }
        }
        Err(ApiError::unusable("others keep changing the ConfigMap"))
    }
}

fn record_in(map: &Json) -> Result<ClosedPools, Invalid> {
    ClosedPools::parse(map.get("data").text(CLOSED_KEY))
}
