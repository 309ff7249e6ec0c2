//! NodePorts: two pods on a node cannot have the same host port.

use crate::kube::pod::accessors::Pod;
use crate::preview::scheduler::status::{Reason, Status};

const ANY_ADDRESS: &str = "0.0.0.0";

/// A port of the node's that a pod holds.
#[derive(PartialEq, Eq, Hash)]
pub struct HostPort {
    pub port: i64,
    protocol: String,
    address: String,
}

impl HostPort {
    /// An init container has ended by the time that the pod runs, unless it is a sidecar.
    pub fn all_of(pod: Pod) -> Vec<Self> {
        let init = pod.spec().get("initContainers").items().iter();
        let sidecars = init.filter(|it| it.text("restartPolicy") == "Always");
        let mut ports = Vec::new();
        for container in pod.spec().get("containers").items().iter().chain(sidecars) {
            for written in container.get("ports").items() {
                let mut port = written.get("hostPort").as_i64().unwrap_or(0);
                if port == 0 && pod.spec().get("hostNetwork").is_true() {
                    port = written.get("containerPort").as_i64().unwrap_or(0);
                }
                let text_or = |field, default| match written.text(field) {
                    "" => String::from(default),
                    text => text.to_owned(),
                };
                if port > 0 {
                    ports.push(Self {
                        port,
                        protocol: text_or("protocol", "TCP"),
                        address: text_or("hostIP", ANY_ADDRESS),
                    });
                }
            }
        }
        ports
    }

    pub fn clashes_with(&self, other: &Self) -> bool {
        self.port == other.port
            && self.protocol == other.protocol
            && (self.address == other.address
                || self.address == ANY_ADDRESS
                || other.address == ANY_ADDRESS)
    }
}

/// `holders` counts the pods whose ports clash with this one.
pub fn filter(port: &HostPort, holders: Option<i64>) -> Status<'static> {
    match holders {
        Some(1..) => Status::No(Reason::HostPort(port.port)),
        Some(_) | None => Status::Fits,
    }
}
