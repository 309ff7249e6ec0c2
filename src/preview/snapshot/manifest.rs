//! Finds the pod, or the pod template, in an object as it is written.

use crate::document::{Json, Problem};
use crate::kube::meta::kind::{Kind, WorkloadKind};
use crate::kube::meta::metadata::OBJECT;
use crate::kube::pod::field::POD;
use crate::objects::Manifest;

/// A pod or a workload, with the types in its template checked. `None` for any other object.
pub fn pod_or_workload(manifest: Manifest) -> Result<Option<(Kind, Json<'static>)>, Problem> {
    let node = manifest.node;
    let Some(kind) = manifest
        .kind()
        .filter(|kind| kind.is_in(manifest.api_version))
    else {
        return Ok(None);
    };
    let path = match kind {
        Kind::Pod => &[],
        Kind::Workload(WorkloadKind::Rollout) if node.get("spec").find("template").is_none() => {
            return Ok(Some((kind, OBJECT.convert(node)?)));
        }
        Kind::Workload(workload) => workload.template_path(),
        _ => return Ok(None),
    };
    let template = path.iter().fold(node, |parent, key| parent.get(key));
    if !template.get("spec").is_map() {
        let place = [path, &["spec"]].concat().join(".");
        return Err(node.problem(format!("this {} has no {place}", manifest.kind_name)));
    }
    let pod = POD.convert(template)?;
    if kind == Kind::Pod {
        return Ok(Some((kind, pod)));
    }
    let mut object = OBJECT.convert(node)?;
    object.set_at(path, pod);
    Ok(Some((kind, object)))
}

/// Puts `default` in if the object names no namespace, and returns the one that it has then.
pub fn settle_namespace(object: &mut Json, default: &str) -> String {
    let own = object.get("metadata").text("namespace");
    if !own.is_empty() {
        return own.to_owned();
    }
    object.set_at(&["metadata", "namespace"], default.to_owned().into());
    default.to_owned()
}
