//! Which Kubernetes the cluster runs.

use std::time::Instant;

use serde_json::Value;

use super::api_error::ApiError;
use super::client::{CALL_TIMEOUT, Client, JSON, MAX_BODY_BYTES};
use crate::kube::version::Minor;

pub fn server_version(client: &Client) -> Result<Minor, ApiError> {
    let reply = client.get_text(
        "/version",
        JSON,
        MAX_BODY_BYTES,
        Instant::now() + CALL_TIMEOUT,
    )?;
    let reply: Value = serde_json::from_str(&reply).unwrap_or_default();
    let git_version = reply.get("gitVersion").and_then(Value::as_str);
    git_version
        .and_then(Minor::parse)
        .ok_or_else(|| ApiError::unusable("its reply names no version of Kubernetes"))
}
