//! What a filter makes of a pod on a node.

use std::fmt;

use serde::{Serialize, Serializer};

use crate::document::quoted;
use crate::kube::meta::quantity::Quantity;
use crate::kube::meta::selector::Requirement;
use crate::kube::scheduling::toleration::Taint;

/// Every filter's answer.
pub enum Status<'r> {
    Fits,
    No(Reason<'r>),
    /// With what is not known, worded for `notJudged`.
    Unknown(&'static str),
}

/// Why a filter keeps a pod off a node.
pub enum Reason<'r> {
    NodeName(&'r str),
    Cordon,
    Taint(Taint<'r>),
    Selector(&'r Requirement),
    /// For each term, a requirement that the node does not meet.
    NodeAffinity(Vec<Option<&'r Requirement>>),
    /// No instance of a NodePool has all the labels that the pod and its volumes need.
    NoInstance,
    /// A resource that the node has none of, and what the pod asks for.
    NoResource(&'r str, Quantity),
    TooSmall(&'r str, Quantity),
    /// Why a claim would keep it waiting on any node.
    Claim(&'r str, Cause),
    Devices(String),
    Feature(&'r str),
    NoDriver(&'r str),
    /// A claim, and what the node lacks for its volume.
    Volume(&'r str, Vec<&'r Requirement>),
    /// A topology key that the node lacks, and whether a spread or an affinity needs it.
    TopologyKey(&'r str, Cause),
    Insufficient,
    HostPort(i64),
    VolumeLimit(&'r str),
    ClaimInUse(&'r str),
    /// This and the next three have the topology key.
    AntiAffinity(&'r str),
    OthersAntiAffinity(&'r str),
    PodAffinity(&'r str),
    Spread(&'r str),
}

/// Why a pod does not run, in the order that `pending` reports.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Cause {
    Denied,
    Quota,
    Selector,
    Taint,
    Size,
    Room,
    Port,
    Volume,
    Device,
    Affinity,
    Spread,
    Stale,
    Gate,
    Scheduler,
    Starting,
    /// Its node is dead, or the kubelet there would refuse it.
    Node,
    /// Its controller will not make it again.
    Controller,
    Unknown,
}

/// What keeps a pod off the nodes that it came nearest to.
#[derive(Clone, PartialEq, Eq)]
pub struct Obstacle {
    pub cause: Cause,
    pub reason: String,
    /// Where there is one that is particular to the case.
    pub cure: Option<&'static str>,
}

impl Cause {
    pub fn name(self) -> &'static str {
        match self {
            Self::Denied => "denied",
            Self::Quota => "quota",
            Self::Selector => "selector",
            Self::Taint => "taint",
            Self::Size => "size",
            Self::Room => "room",
            Self::Port => "port",
            Self::Volume => "volume",
            Self::Device => "device",
            Self::Affinity => "affinity",
            Self::Spread => "spread",
            Self::Stale => "stale",
            Self::Gate => "gate",
            Self::Scheduler => "scheduler",
            Self::Starting => "starting",
            Self::Node => "node",
            Self::Controller => "controller",
            Self::Unknown => "unknown",
        }
    }
}

impl Serialize for Cause {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

impl Status<'_> {
    /// An unknown keeps no pod off a node. It is reported instead.
    pub fn may_fit(&self) -> bool {
        match self {
            Self::Fits | Self::Unknown(_) => true,
            Self::No(_) => false,
        }
    }
}

impl Obstacle {
    pub fn new(cause: Cause, reason: impl Into<String>) -> Self {
        Self {
            cause,
            reason: reason.into(),
            cure: None,
        }
    }

    pub fn with_cure(&self) -> String {
        match self.cure {
            Some(cure) => format!("{}; {cure}", self.reason),
            None => self.reason.clone(),
        }
    }
}

impl Reason<'_> {
    pub fn cause(&self) -> Cause {
        match self {
            Self::NodeName(_) | Self::Selector(_) | Self::NodeAffinity(_) | Self::NoInstance => {
                Cause::Selector
            }
            Self::Cordon | Self::Taint(_) => Cause::Taint,
            Self::NoResource(..) | Self::TooSmall(..) => Cause::Size,
            Self::NoDriver(_) | Self::Volume(..) | Self::VolumeLimit(_) | Self::ClaimInUse(_) => {
                Cause::Volume
            }
            Self::Claim(_, cause) | Self::TopologyKey(_, cause) => *cause,
            Self::Devices(_) => Cause::Device,
            Self::Feature(_) => Cause::Node,
            Self::Insufficient => Cause::Room,
            Self::HostPort(_) => Cause::Port,
            Self::AntiAffinity(_) | Self::OthersAntiAffinity(_) | Self::PodAffinity(_) => {
                Cause::Affinity
            }
            Self::Spread(_) => Cause::Spread,
        }
    }
}

impl fmt::Display for Reason<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let plain = str::escape_debug;
        match self {
            Self::NodeName(name) => write!(f, "nodeName is {}", plain(name)),
            Self::Cordon => f.write_str("the node is cordoned"),
            Self::Taint(taint) => write!(f, "taint {taint} is not tolerated"),
            Self::Selector(requirement) => write!(f, "nodeSelector needs {requirement}"),
            Self::NodeAffinity(unmet) => {
                let needs = unmet
                    .iter()
                    .map(|need| need.map_or("an empty term".to_owned(), Requirement::to_string));
                write!(
                    f,
                    "affinity needs {}",
                    needs.collect::<Vec<_>>().join(", or ")
                )
            }
            Self::NoInstance => f.write_str("no new node would have the labels that it needs"),
            Self::NoResource(resource, amount) => {
                write!(
                    f,
                    "it asks for {amount} of {}, and the node has none",
                    plain(resource)
                )
            }
            Self::TooSmall(resource, amount) => {
                write!(
                    f,
                    "it asks for {amount} of {}, which is more than the node has",
                    plain(resource)
                )
            }
            Self::Claim(why, _) => f.write_str(why),
            Self::Devices(why) => f.write_str(why),
            Self::Feature(feature) => write!(f, "the node does not declare the feature {feature}"),
            Self::NoDriver(driver) => write!(f, "the node lacks the driver {}", plain(driver)),
            Self::Volume(claim, unmet) => {
                let needs: Vec<String> = unmet.iter().map(ToString::to_string).collect();
                write!(
                    f,
                    "the volume of claim {} needs {}",
                    quoted(claim),
                    needs.join(", or ")
                )
            }
            Self::TopologyKey(key, _) => write!(
                f,
                "its spread or pod affinity needs the label {}",
                plain(key)
            ),
            Self::Insufficient => f.write_str("too little is free"),
            Self::HostPort(port) => write!(f, "host port {port} is taken"),
            Self::VolumeLimit(driver) => write!(f, "{} can attach no more volumes", plain(driver)),
            Self::ClaimInUse(claim) => {
                write!(
                    f,
                    "claim {} is ReadWriteOncePod, and another pod uses it",
                    quoted(claim)
                )
            }
            Self::AntiAffinity(key) => {
                write!(
                    f,
                    "its anti-affinity keeps it from a pod in the same {}",
                    plain(key)
                )
            }
            Self::OthersAntiAffinity(key) => {
                write!(
                    f,
                    "the anti-affinity of a pod in the same {} keeps it away",
                    plain(key)
                )
            }
            Self::PodAffinity(key) => {
                write!(
                    f,
                    "its affinity finds no matching pod in the same {}",
                    plain(key)
                )
            }
            Self::Spread(key) => write!(f, "its spread by {} would be too uneven", plain(key)),
        }
    }
}
