//! DynamicResources: the node must reach free devices for each of the pod's claims.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use crate::document::{Json, quoted};
use crate::kube::meta::kind::Kind;
use crate::kube::meta::quantity::Quantity;
use crate::kube::pod::accessors::Pod;
use crate::preview::devices::allocator::Task;
use crate::preview::devices::{DeviceId, Request, Requests};
use crate::preview::scheduler::status::{Reason, Status};
use crate::preview::snapshot::Snapshot;
use crate::preview::snapshot::node::ClusterNode;

/// What one pod's claims come to.
#[derive(Clone, Default)]
pub struct PodDevices {
    /// `None` if it asks for none, or they are not judged.
    pub requests: Option<SharedRequests>,
    /// The claims that it names, which other pods may name too: each one's position, and its `namespace/name`.
    pub named: Vec<(usize, String)>,
    /// Why the pod would wait on any node.
    pub stuck: Option<String>,
    pub unknown: Vec<String>,
}

/// Equal claims have one of these between them, so two are compared by their address.
#[derive(Clone)]
pub struct SharedRequests(pub Arc<Requests>);

/// Whether the node would do if none of its devices were taken. The claims at the positions `allocated` have theirs already.
pub fn filter<'r>(
    requests: &'r Requests,
    allocated: &[usize],
    node: &ClusterNode,
    devices: &[DeviceId],
) -> Status<'r> {
    let is_due = |it: &Request| !allocated.contains(&it.claim) && needs_devices(it, node);
    if (Task {
        requests,
        devices,
        is_due: &is_due,
        is_taken: &|_| false,
    })
    .is_solvable()
    {
        return Status::Fits;
    }
    for request in requests.list.iter().filter(|it| is_due(it)) {
        let is_own = |it: &Request| std::ptr::eq(it, request);
        let Some(last) = request.alternatives.last() else {
            continue;
        };
        let count =
            |test: &dyn Fn(DeviceId) -> bool| devices.iter().filter(|it| test(**it)).count();
        let (selected, usable) = (count(&|it| last.selects(it)), count(&|it| last.can_use(it)));
        let wanted = last.count.unwrap_or(selected).max(1);
        if usable >= wanted
            || (Task {
                requests,
                devices,
                is_due: &is_own,
                is_taken: &|_| false,
            })
            .is_solvable()
        {
            continue;
        }
        let lack = match count(&|it| last.is_in_class(it)) {
            0 => "the node has no device of that class".to_owned(),
            all if selected == 0 => format!("none of the node's {all} matches its selectors"),
            _ if selected < wanted => format!("the node has only {selected} that it could use"),
            _ => format!(
                "of the node's {selected}, it does not tolerate the taints of {}",
                selected - usable
            ),
        };
        return Status::No(Reason::Devices(format!(
            "it needs {}, and {lack}",
            last.text()
        )));
    }
    let why = "the node has too few devices for all of its requests together, or too few that agree in an attribute";
    Status::No(Reason::Devices(why.to_owned()))
}

pub fn needs_devices(request: &Request, node: &ClusterNode) -> bool {
    request
        .resource
        .as_ref()
        .is_none_or(|it| node.allocatable.get(it) <= Some(&Quantity::ZERO))
}

impl PodDevices {
    /// `amounts` are its requests of resources, which a class may serve.
    pub fn of(pod: Pod, amounts: &[(String, Quantity)], snapshot: &Snapshot) -> Self {
        let namespace = pod.0.get("metadata").text("namespace");
        let mut devices = Self {
            named: Self::named_by(pod),
            ..Self::default()
        };
        let mut claims = Vec::new();
        for written in pod.spec().get("resourceClaims").items() {
            let (kind, name, path): (_, _, &[&str]) = match written.entry_text("resourceClaimName")
            {
                Some(name) => (Kind::ResourceClaim, name, &["spec"]),
                None => (
                    Kind::ResourceClaimTemplate,
                    written.text("resourceClaimTemplateName"),
                    &["spec", "spec"],
                ),
            };
            let object = snapshot.devices.get(kind, namespace, name);
            if object.is_null() && snapshot.knows(kind) {
                devices.stuck = Some(format!("there is no {} {}", kind.name(), quoted(name)));
            } else if object.is_null() {
                devices.lack(kind);
            } else if kind == Kind::ResourceClaim
                && !object.at(&["metadata", "deletionTimestamp"]).is_null()
            {
                devices.stuck = Some(format!("its claim {} is being deleted", quoted(name)));
            }
            devices
                .unknown
                .extend(snapshot.unknown_field(kind, namespace, name));
            claims.push(object.at(path).clone());
        }
        for (resource, amount) in amounts {
            if let Some(class) = snapshot.devices.served.get(resource) {
                let exactly = Json::object([
                    ("deviceClassName", class.clone().into()),
                    ("count", amount.in_steps(1).into()),
                ]);
                let request =
                    Json::object([("resource", resource.clone().into()), ("exactly", exactly)]);
                claims.push(Json::array([request]).under(&["devices", "requests"]));
            }
        }
        if !claims.is_empty() && devices.stuck.is_none() {
            devices.add_requests(&claims, snapshot);
        }
        devices
    }

    pub fn named_by(pod: Pod) -> Vec<(usize, String)> {
        let namespace = pod.0.get("metadata").text("namespace");
        let claims = pod.spec().get("resourceClaims").items().iter().enumerate();
        claims
            .filter_map(|(position, it)| {
                Some((
                    position,
                    format!("{namespace}/{}", it.entry_text("resourceClaimName")?),
                ))
            })
            .collect()
    }

    /// The positions of the claims that have their devices today.
    pub fn allocated(&self, snapshot: &Snapshot) -> Vec<usize> {
        let has_devices =
            |(_, name): &&(usize, String)| snapshot.devices.inventory.of_claim.contains_key(name);
        self.named
            .iter()
            .filter(has_devices)
            .map(|(position, _)| *position)
            .collect()
    }

    /// How many it would get by claims of its own, for reports.
    pub fn count(&self) -> usize {
        let requests = self.requests.iter().flat_map(|it| &it.0.list);
        let own = requests.filter(|it| {
            it.resource.is_none() && self.named.iter().all(|(claim, _)| *claim != it.claim)
        });
        own.filter_map(|it| it.alternatives.first())
            .fold(0, |sum, it| sum.saturating_add(it.count.unwrap_or(1)))
    }

    fn add_requests(&mut self, claims: &[Json], snapshot: &Snapshot) {
        for kind in [Kind::DeviceClass, Kind::ResourceSlice] {
            if !snapshot.knows(kind) {
                self.lack(kind);
            }
        }
        if snapshot.workloads.have_devices && !snapshot.knows(Kind::ResourceClaim) {
            self.lack(Kind::ResourceClaim);
        }
        if !self.unknown.is_empty() {
            return;
        }
        let requests = snapshot.devices.requests(claims, &snapshot.nodes);
        for alternative in requests.list.iter().flat_map(|it| &it.alternatives) {
            self.unknown
                .extend(snapshot.unknown_field(Kind::DeviceClass, "", &alternative.class));
        }
        self.unknown.extend(requests.unknown.clone());
        if self.unknown.is_empty() {
            self.stuck.clone_from(&requests.stuck);
            self.requests = Some(SharedRequests(requests));
        }
    }

    fn lack(&mut self, kind: Kind) {
        self.unknown.push(format!(
            "its device claims, as the {} are not known",
            kind.api().plural
        ));
    }
}

impl PartialEq for SharedRequests {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for SharedRequests {}

impl Hash for SharedRequests {
    fn hash<H: Hasher>(&self, state: &mut H) {
        Arc::as_ptr(&self.0).hash(state);
    }
}
