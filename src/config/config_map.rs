//! The files of a ConfigMap, as a pod that mounts it would find them.

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;

use crate::document::Json;
use crate::policy::load::PolicyFile;

/// In name order, each named by its key. Hidden ones are passed over, as in a directory.
pub fn files(config_map: &Json) -> Vec<PolicyFile> {
    let mut files = Vec::new();
    for (name, text) in config_map.get("data").pairs() {
        files.push(PolicyFile {
            name: name.to_owned(),
            bytes: text.into(),
        });
    }
    for (name, encoded) in config_map.get("binaryData").pairs() {
        files.push(PolicyFile {
            name: name.to_owned(),
            bytes: STANDARD.decode(encoded).unwrap_or_default(),
        });
    }
    files.retain(|file| !file.name.starts_with('.'));
    files.sort_unstable_by(|a, b| a.name.cmp(&b.name));
    files
}
