//! The version of a workload that names none.

use crate::document::{Invalid, Json, quoted};
use crate::kube::pod::accessors::Pod;

/// The chosen container's digest or tag, and failing that a hash over all containers.
pub fn calculate(pod: Pod, container: Option<&str>) -> Result<String, Invalid> {
    let containers = pod.spec().get("containers").items();
    let chosen = match (container, containers) {
        (Some(name), _) => {
            let named = containers
                .iter()
                .find(|container| container.text("name") == name);
            Some(named.ok_or_else(|| {
                Invalid(format!(
                    "keptn.sh/container is {}, but the pod has no such container",
                    quoted(name)
                ))
            })?)
        }
        (None, [only]) => Some(only),
        (None, _) => None,
    };
    let version = chosen.and_then(|container| image_version(container.text("image")));
    Ok(version.map_or_else(|| hash(containers).to_string(), str::to_owned))
}

fn image_version(image: &str) -> Option<&str> {
    // A colon before the last slash belongs to the registry's port.
    let last_part = image.rsplit(['@', '/']).next()?;
    last_part
        .rsplit_once(':')
        .map(|(_, version)| version)
        .filter(|version| !matches!(*version, "" | "latest"))
}

/// 32-bit FNV-1a. It must not change: a new hash is a new version of every workload.
fn hash(containers: &[Json]) -> u32 {
    let mut texts = Vec::new();
    for container in containers {
        texts.extend([container.text("name"), container.text("image")]);
        for variable in container.get("env").items() {
            texts.extend([variable.text("name"), variable.text("value")]);
        }
    }
    let mut hash: u32 = 2_166_136_261;
    for byte in texts.into_iter().flat_map(str::bytes) {
        hash = (hash ^ u32::from(byte)).wrapping_mul(16_777_619);
    }
    hash
}
