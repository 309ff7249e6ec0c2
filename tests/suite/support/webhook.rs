//! A running `podberth serve`.

use std::process::Command;

use serde_json::Value;

use super::wire::{Client, Message};
use super::{Process, Scratch, command, eventually, patched, pod, read, review, until};

pub struct Webhook {
    pub process: Process,
    pub client: Client,
    /// In PEM.
    pub ca: String,
    scratch: Scratch,
}

impl Webhook {
    /// On a free port, with a self-signed certificate, and ready.
    pub fn start(arguments: &[&str]) -> Self {
        Self::spawn(command(), arguments, None).ready()
    }

    /// With the CA, certificate and key at these paths, and ready.
    pub fn start_with([ca, certificate, key]: &[String; 3], arguments: &[&str]) -> Self {
        Self::spawn(
            command(),
            &[arguments, &["--tls-cert", certificate, "--tls-key", key]].concat(),
            Some(ca),
        )
        .ready()
    }

    /// `ca` is the path of the CA for a certificate that `arguments` give.
    pub fn spawn(mut command: Command, arguments: &[&str], ca: Option<&str>) -> Self {
        let scratch = Scratch::new();
        let (log, own_ca) = (scratch.path("log"), scratch.path("ca.crt"));
        command
            .args(["serve", "--listen", "127.0.0.1:0", "--ca-out", &own_ca])
            .args(arguments);
        let mut process = Process::logging_to(&log, &mut command);
        let address = eventually("the webhook listens", || {
            assert!(process.0.try_wait().unwrap().is_none(), "{}", read(&log));
            Some(
                read(&log)
                    .split_once("listening on https://")?
                    .1
                    .split_once(['\n', '"'])?
                    .0
                    .to_owned(),
            )
        });
        let ca = read(ca.unwrap_or(&own_ca));
        Self {
            process,
            client: Client::new(&address, &ca, None),
            ca,
            scratch,
        }
    }

    pub fn ready(self) -> Self {
        until("the webhook is ready", || self.client.is_ready());
        self
    }

    pub fn get(&self, path: &str) -> Message {
        self.client.call("GET", path, "").unwrap()
    }

    pub fn post(&self, path: &str, body: &str) -> Message {
        self.client.call("POST", path, body).unwrap()
    }

    /// The node selector `pool` that a pod gets in this namespace.
    #[track_caller]
    pub fn pool(&self, namespace: &str) -> Value {
        let pod = pod("p", "");
        patched(
            &pod,
            &self.post("/mutate", &review(namespace, &pod)).response(),
        )["spec"]["nodeSelector"]["pool"]
            .take()
    }

    /// The sum of the series that start like this.
    pub fn metric(&self, start: &str) -> f64 {
        let metrics = self.get("/metrics").body;
        metrics
            .lines()
            .filter(|line| line.starts_with(start))
            .map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap())
            .sum()
    }

    pub fn log(&self) -> String {
        read(&self.scratch.path("log"))
    }

    pub fn await_log(&self, part: &str) -> String {
        eventually(&format!("the log has {part:?}"), || {
            self.log()
                .lines()
                .find(|line| line.contains(part))
                .map(str::to_owned)
        })
    }
}

impl Drop for Webhook {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!(
                "The end of the webhook's log:\n{}",
                self.log()
                    .lines()
                    .rev()
                    .take(10)
                    .collect::<Vec<_>>()
                    .join("\n")
            );
        }
    }
}
