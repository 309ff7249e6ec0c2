//! Refuses a misspelt `-n`. Nothing is ever wrong in a namespace that does not exist.

use crate::cli::output::{CommandError, usage};
use crate::cluster::address;
use crate::document::quoted;
use crate::kube::meta::kind::Kind;
use crate::preview::snapshot::Snapshot;

/// Call it once the input has been read. A namespace that is only empty passes.
pub fn require_namespace(snapshot: &Snapshot, name: &str) -> Result<(), CommandError> {
    let mut entries = snapshot.workloads.entries.keys();
    if name == "default"
        || entries.any(|it| *it.namespace == *name)
        || snapshot.cluster.objects.namespace(name).is_some()
    {
        return Ok(());
    }
    let Some(client) = snapshot.client() else {
        return Err(usage(format!(
            "the files have nothing in a namespace {}",
            quoted(name)
        )));
    };
    match client.read_object(&address::of(Kind::Namespace, "", name)) {
        Ok(Some(_)) => Ok(()),
        Ok(None) => Err(usage(format!("there is no namespace {}", quoted(name)))),
        // Whoever may list its pods and no more has been given a role in it.
        Err(error) if error.is_forbidden() => Ok(()),
        Err(error) => Err(CommandError(format!(
            "namespace {name} cannot be read: {error}"
        ))),
    }
}
