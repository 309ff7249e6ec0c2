//! Which Kubernetes the cluster runs.

use serde_json::Value;

use super::api_error::ApiError;
use super::client::Client;
use crate::kube::version::Minor;

pub fn server_version(client: &Client) -> Result<Minor, ApiError> {
    let reply = client.read("/version")?;
    let reply: Value = serde_json::from_str(&reply).unwrap_or_default();
    let git_version = reply.get("gitVersion").and_then(Value::as_str);
    git_version
        .and_then(Minor::parse)
        .ok_or_else(|| ApiError::unusable("its reply names no version of Kubernetes"))
}
