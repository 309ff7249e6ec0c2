//! A kubeconfig's `exec`: a program that prints credentials.

use std::io::{ErrorKind, IsTerminal};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::Mutex;

use serde_json::{Value, json};

use crate::system::clock;
use crate::system::threads::lock;

/// How to run it, and its last answer.
pub struct Plugin {
    pub command: PathBuf,
    pub arguments: Vec<String>,
    pub environment: Vec<(String, String)>,
    pub api_version: String,
    /// The `cluster` of its input, if it asked for one.
    pub cluster: Option<Value>,
    pub install_hint: Option<String>,
    pub interaction: Interaction,
    pub status: Mutex<Option<Value>>,
}

/// Whether it is given the terminal.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Interaction {
    Never,
    IfAvailable,
    Always,
}

impl Plugin {
    /// It runs again when its answer has expired, or the API server no longer takes it.
    pub fn status(&self) -> Result<Value, String> {
        let mut cached = lock(&self.status);
        if let Some(status) = &*cached
            && !has_expired(status)
        {
            return Ok(status.clone());
        }
        let is_interactive =
            self.interaction != Interaction::Never && std::io::stdin().is_terminal();
        if self.interaction == Interaction::Always && !is_interactive {
            return Err(
                "its interactiveMode is Always, and standard input is not a terminal".to_owned(),
            );
        }
        let spec = match &self.cluster {
            Some(cluster) => json!({"interactive": is_interactive, "cluster": cluster}),
            None => json!({"interactive": is_interactive}),
        };
        let input = json!({"apiVersion": self.api_version, "kind": "ExecCredential", "spec": spec});
        let mut command = Command::new(&self.command);
        command
            .args(&self.arguments)
            .envs(self.environment.iter().cloned())
            .env("KUBERNETES_EXEC_INFO", input.to_string());
        command
            .stdin(if is_interactive {
                Stdio::inherit()
            } else {
                Stdio::null()
            })
            .stderr(Stdio::inherit());
        let output = command.output().map_err(|error| match &self.install_hint {
            Some(hint) if error.kind() == ErrorKind::NotFound => format!("{error}\n\n{hint}"),
            Some(_) | None => error.to_string(),
        })?;
        if !output.status.success() {
            return Err(output.status.to_string());
        }
        let credential: Value = serde_json::from_slice(&output.stdout).unwrap_or_default();
        let status = credential
            .get("status")
            .ok_or("it printed no ExecCredential")?;
        Ok(cached.insert(status.clone()).clone())
    }
}

fn has_expired(status: &Value) -> bool {
    let expiry = status.get("expirationTimestamp").and_then(Value::as_str);
    expiry
        .and_then(clock::parse_timestamp)
        .is_some_and(|expiry| expiry <= clock::since_epoch())
}
