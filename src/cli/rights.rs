//! Gives up the rights that only an admission policy could confine, on a cluster that has no such policies.
//!
//! kubectl grants them even though it fails on the policy. They go to the account, and so also to replicas that were
//! started without `--split`. So every replica does this, and none stops, which would be an outage.

use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{io, thread};

use crate::cluster::{ApiError, CALL_TIMEOUT, Client, Method};
use crate::document::Json;
use crate::kube::version::Feature;
use crate::system::threads;

const BINDINGS: &str = "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings";
/// Each binding, with the verb on pods that it grants.
const CONFINED: [(&str, &str); 2] = [
    ("podberth-split", "patch"),
    ("podberth-split-fallback", "delete"),
];
const INTERVAL: Duration = Duration::from_secs(10);

/// It ends once the cluster is seen to be recent enough.
pub fn watch(client: Arc<Client>) -> io::Result<()> {
    let watch = move || {
        loop {
            match client.server_version() {
                Ok(version) if version >= Feature::ValidatingAdmissionPolicy.since() => return,
                Ok(_) => {
                    for (binding, verb) in CONFINED {
                        if let Err(error) = give_up(&client, binding, verb) {
                            log::error!(
                                "the ClusterRoleBinding {binding} may be unconfined, and cannot be deleted: {error}"
                            );
                        }
                    }
                }
                Err(error) => log::debug!("the cluster's version cannot be read: {error}"),
            }
            thread::sleep(INTERVAL);
        }
    };
    threads::spawn("rights", watch)
}

fn give_up(client: &Client, binding: &str, verb: &str) -> Result<(), ApiError> {
    let deadline = Instant::now() + CALL_TIMEOUT;
    if !client.may(verb, "pods", deadline)? {
        return Ok(());
    }
    let options = Json::texts([("kind", "DeleteOptions"), ("apiVersion", "v1")]);
    let path = format!("{BINDINGS}/{binding}");
    match client.request(Method::Delete, &path, &options, deadline) {
        Ok(_) => log::warn!(
            "deleted the ClusterRoleBinding {binding}, since nothing confines its rights before Kubernetes 1.30"
        ),
        Err(error) if error.status == Some(404) => {}
        Err(error) => return Err(error),
    }
    Ok(())
}
