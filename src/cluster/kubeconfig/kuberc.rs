//! kubectl's preferences. podberth heeds the one that says which credential plugins may run.

use std::path::{Path, PathBuf};

use super::credentials::CredentialError;
use crate::document::{self, Node, quoted};
use crate::system::input;

const MAX_BYTES: usize = 1 << 20;

/// Fails if the user's kuberc forbids this plugin, or cannot be understood.
pub fn check_plugin(command: &Path) -> Result<(), CredentialError> {
    let Some(path) = location() else {
        return Ok(());
    };
    let text = input::read_text(&path, MAX_BYTES)?;
    let documents = document::parse_manifests(&text, &mut Vec::new())
        .map_err(|problem| problem.in_file(path.display()))?;
    for preference in &documents {
        let policy = preference.get("credentialPluginPolicy");
        let allowlist = preference.get("credentialPluginAllowlist").items();
        let plugin = quoted(&command.to_string_lossy());
        let why = match policy.text() {
            "" | "AllowAll" if allowlist.is_empty() => continue,
            "Allowlist" if allowlist.iter().any(|entry| names(entry, command)) => continue,
            "Allowlist" => format!("the plugin {plugin} is not in credentialPluginAllowlist"),
            "DenyAll" => format!("credentialPluginPolicy forbids the plugin {plugin}"),
            "" | "AllowAll" => {
                "credentialPluginAllowlist needs credentialPluginPolicy: Allowlist".to_owned()
            }
            _ => "credentialPluginPolicy must be AllowAll, DenyAll or Allowlist".to_owned(),
        };
        let place = if policy.is_null() { preference } else { policy };
        return Err(place.problem(why).in_file(path.display()).into());
    }
    Ok(())
}

/// A file that `KUBERC` names must exist. The default one need not.
fn location() -> Option<PathBuf> {
    match std::env::var_os("KUBERC").filter(|value| !value.is_empty()) {
        Some(value) if value == "off" => None,
        Some(value) => Some(value.into()),
        None => Some(std::env::home_dir()?.join(".kube/kuberc")).filter(|path| path.exists()),
    }
}

/// Kubernetes 1.35 calls the field `name`, and later releases call it `command`.
fn names(entry: &Node, command: &Path) -> bool {
    let Some(allowed) = entry.find("command").or(entry.find("name")) else {
        return false;
    };
    let allowed = Path::new(allowed.text());
    allowed == command || on_path(allowed).is_some_and(|it| Some(it) == on_path(command))
}

/// The file that running this command would run.
fn on_path(command: &Path) -> Option<PathBuf> {
    if command.components().count() > 1 {
        return Some(command.to_owned());
    }
    std::env::split_paths(&std::env::var_os("PATH")?)
        .map(|directory| directory.join(command))
        .find(|path| path.is_file())
}
