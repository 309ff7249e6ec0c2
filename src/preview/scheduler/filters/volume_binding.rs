//! VolumeBinding: each claim must have a volume, or be able to get one, that the node can reach.

use std::collections::BTreeMap;

use crate::document::{Json, quoted};
use crate::kube::meta::kind::Kind;
use crate::kube::meta::selector::Requirement;
use crate::kube::pod::accessors::Pod;
use crate::kube::pod::field::PodField;
use crate::kube::scheduling::constraints::{NodeConstraints, Term};
use crate::preview::scheduler::status::{Reason, Status};
use crate::preview::snapshot::node::ClusterNode;
use crate::preview::snapshot::storage::{ClaimState, Disk, VolumeClaim, VolumeReach};
use crate::preview::snapshot::{Snapshot, supply};

/// What one pod's claims come to.
#[derive(Default)]
pub struct PodVolumes {
    /// The nodes from which each volume can be used, with its claim's name.
    pub reaches: Vec<(String, VolumeReach)>,
    /// Why the pod would wait on any node.
    pub stuck: Option<String>,
    pub unknown: Vec<String>,
    /// Those of its claims, which other pods may have too.
    pub disks: Vec<Disk>,
    /// The driver of each ephemeral volume, which is new for every pod.
    pub ephemeral_drivers: Vec<String>,
    /// The claims that are ReadWriteOncePod.
    pub single_pod_claims: Vec<String>,
    /// What its new claims would use up of a node's volumes or capacity.
    pub supplies: Vec<(String, i64)>,
    pub is_any_bound: bool,
}

/// The scheduler has rules for these, when a pod names the disk itself.
const INLINE_DISKS: [&str; 6] = [
    "awsElasticBlockStore",
    "azureDisk",
    "cinder",
    "gcePersistentDisk",
    "iscsi",
    "rbd",
];

pub fn filter<'r>(claim: &'r str, reach: &'r VolumeReach, node: &ClusterNode) -> Status<'r> {
    let Some(terms) = &reach.affinity.terms else {
        return Status::Fits;
    };
    let mut unmet = Vec::new();
    for term in terms.iter().flatten() {
        let by_name = term
            .fields
            .iter()
            .find(|need| !need.accepts(Some(node.name())));
        match term
            .labels
            .iter()
            .find(|need| !need.accepts(node.label(&need.key)))
            .or(by_name)
        {
            Some(need) if unmet.len() < 3 => unmet.push(need),
            Some(_) => {}
            None => return Status::Fits,
        }
    }
    Status::No(Reason::Volume(claim, unmet))
}

impl PodVolumes {
    /// `templates` are a StatefulSet's, from which it makes the claims that are missing.
    pub fn of(pod: &Json, templates: &[Json], snapshot: &Snapshot) -> Self {
        let namespace = pod.get("metadata").text("namespace");
        let mut volumes = Self::default();
        if let Some(kind) = Pod(pod).volume_types().find(|it| INLINE_DISKS.contains(it)) {
            volumes
                .unknown
                .push(format!("whether a node can attach its inline {kind} disk"));
        }
        for volume in pod.at(PodField::Volumes.path()).items() {
            let ephemeral = volume.at(&["ephemeral", "volumeClaimTemplate"]);
            if !ephemeral.is_null() {
                let disk = volumes.follow(
                    namespace,
                    volume.text("name"),
                    &VolumeClaim::of(ephemeral),
                    snapshot,
                );
                volumes
                    .ephemeral_drivers
                    .extend(disk.map(|disk| disk.driver));
            }
            let name = volume.get("persistentVolumeClaim").text("claimName");
            if name.is_empty() {
                continue;
            }
            let template = templates
                .iter()
                .find(|it| it.get("metadata").text("name") == volume.text("name"));
            let claim = match (snapshot.storage.claim(namespace, name), template) {
                (Some(claim), _) => claim.clone(),
                (None, Some(template)) if snapshot.has_all(Kind::Claim) => VolumeClaim {
                    state: ClaimState::Written,
                    ..VolumeClaim::of(template)
                },
                (None, _) => {
                    volumes.lack(Kind::Claim, name, snapshot);
                    continue;
                }
            };
            if claim.is_for_one_pod {
                volumes.single_pod_claims.push(name.to_owned());
            }
            if let Some(disk) = volumes.follow(namespace, name, &claim, snapshot)
                && !volumes.disks.contains(&disk)
            {
                volumes.disks.push(disk);
            }
        }
        let of_drivers = Vec::from_iter(
            volumes
                .drivers()
                .filter_map(|it| snapshot.unknown_field(Kind::CsiDriver, "", it)),
        );
        volumes.unknown.extend(of_drivers);
        volumes
    }

    pub fn drivers(&self) -> impl Iterator<Item = &String> {
        self.disks
            .iter()
            .map(|it| &it.driver)
            .chain(&self.ephemeral_drivers)
    }

    /// Returns the disk that would be attached for the claim.
    fn follow(
        &mut self,
        namespace: &str,
        name: &str,
        claim: &VolumeClaim,
        snapshot: &Snapshot,
    ) -> Option<Disk> {
        let class = snapshot.storage.class_of(claim).map_or("", |it| &it.name);
        self.unknown
            .extend(snapshot.unknown_field(Kind::Claim, namespace, name));
        self.unknown
            .extend(snapshot.unknown_field(Kind::Volume, "", &claim.volume));
        self.unknown
            .extend(snapshot.unknown_field(Kind::StorageClass, "", class));
        match claim.state {
            ClaimState::Unusable => {
                self.stuck = Some(format!("claim {} is lost or being deleted", quoted(name)));
            }
            ClaimState::Pending if !claim.volume.is_empty() => {
                self.stuck = Some(format!("claim {} is not bound", quoted(name)));
            }
            ClaimState::Written | ClaimState::Pending if claim.volume.is_empty() => {
                let driver = self.provision(namespace, name, claim, snapshot)?;
                return Some(Disk {
                    driver,
                    handle: format!("{namespace}/{name}"),
                });
            }
            ClaimState::Written | ClaimState::Pending | ClaimState::Bound => {
                if let Some(volume) = snapshot.storage.volumes.get(&claim.volume) {
                    self.reaches.push((name.to_owned(), volume.reach.clone()));
                    self.is_any_bound = true;
                    return volume.disk.clone();
                }
                self.lack(Kind::Volume, &claim.volume, snapshot);
            }
        }
        None
    }

    /// Returns the driver that would make the volume.
    fn provision(
        &mut self,
        namespace: &str,
        name: &str,
        claim: &VolumeClaim,
        snapshot: &Snapshot,
    ) -> Option<String> {
        let class = snapshot.storage.class_of(claim);
        let is_immediate = class.map_or(snapshot.has_all(Kind::StorageClass), |class| {
            !class.waits_for_pod
        });
        if claim.state == ClaimState::Pending && is_immediate {
            let mut why = format!("claim {} is not bound", quoted(name));
            if let Some(wanted) = &claim.class
                && class.is_none()
                && !wanted.is_empty()
            {
                why += &format!(", and there is no StorageClass {}", quoted(wanted));
            }
            self.stuck = Some(why);
            return None;
        }
        if let Some(node) = &claim.selected_node {
            let term = Term {
                labels: Vec::new(),
                fields: vec![Requirement::equals("metadata.name", node)],
            };
            self.reach_any(
                name,
                [&NodeConstraints {
                    terms: Some(vec![Some(term)]),
                    ..NodeConstraints::default()
                }]
                .into_iter(),
            );
            return class?.provisioner.clone();
        }
        if let Some(class) = class.filter(|it| {
            it.provisioner.is_none() && it.waits_for_pod && snapshot.knows(Kind::Volume)
        }) {
            self.take_free_volume(namespace, name, claim, &class.name, snapshot);
            return None;
        }
        let Some(class) = class.filter(|class| class.provisioner.is_some()) else {
            self.unknown.push(
                "which volume a claim will get, as no known class makes one for it".to_owned(),
            );
            return None;
        };
        self.reaches.push((name.to_owned(), class.reach.clone()));
        if is_immediate {
            self.unknown.push(
                "where a new volume will be made, as its class does not wait for the pod"
                    .to_owned(),
            );
        }
        let supply = &snapshot.storage.supply;
        if !is_immediate
            && class
                .provisioner
                .as_ref()
                .is_some_and(|it| supply.publishers.contains(it))
        {
            let offers = supply
                .capacities
                .get(&class.name)
                .into_iter()
                .flat_map(BTreeMap::values);
            let large: Vec<_> = offers
                .filter(|it| it.is_large_enough(&claim.wanted))
                .map(|it| &it.affinity)
                .collect();
            if !large.is_empty() {
                self.reach_any(name, large.into_iter());
                self.supplies.push((
                    supply::capacity_of(&class.name),
                    claim.wanted.size.in_steps(1),
                ));
            } else if snapshot.knows(Kind::StorageCapacity) {
                self.stuck = Some(format!(
                    "no node has {} of class {} free for claim {}",
                    claim.wanted.size,
                    quoted(&class.name),
                    quoted(name)
                ));
            } else {
                self.lack(Kind::StorageCapacity, name, snapshot);
            }
        }
        class.provisioner.clone()
    }

    /// For a class whose volumes are made by hand.
    fn take_free_volume(
        &mut self,
        namespace: &str,
        name: &str,
        claim: &VolumeClaim,
        class: &str,
        snapshot: &Snapshot,
    ) {
        let offers = || {
            snapshot
                .storage
                .supply
                .volumes
                .get(class)
                .into_iter()
                .flat_map(BTreeMap::values)
        };
        if let Some(own) = offers().find(|it| it.is_kept_for(namespace, name)) {
            return self.reach_any(name, [&own.affinity].into_iter());
        }
        let open = || offers().filter(|it| it.is_open_to_all());
        let suitable: Vec<_> = open()
            .filter(|it| it.suits(&claim.wanted))
            .map(|it| &it.affinity)
            .collect();
        if suitable.is_empty() {
            self.stuck = Some(format!(
                "no free volume of class {} suits claim {}",
                quoted(class),
                quoted(name)
            ));
            return;
        }
        if suitable.len() < open().count() {
            self.unknown.push(format!(
                "which claims get which volumes of class {}, as only some suit it",
                quoted(class)
            ));
        }
        self.reach_any(name, suitable.into_iter());
        self.supplies.push((supply::volumes_of(class), 1));
    }

    fn reach_any<'c>(
        &mut self,
        claim: &str,
        affinities: impl Iterator<Item = &'c NodeConstraints>,
    ) {
        let mut all = Vec::new();
        for affinity in affinities {
            let Some(terms) = &affinity.terms else {
                return;
            };
            all.extend_from_slice(terms);
        }
        all.dedup();
        let mut reach = VolumeReach::default();
        reach.affinity.terms = Some(all);
        self.reaches.push((claim.to_owned(), reach));
    }

    fn lack(&mut self, kind: Kind, name: &str, snapshot: &Snapshot) {
        if snapshot.has_all(kind) {
            self.stuck = Some(format!("there is no {} {}", kind.name(), quoted(name)));
        } else {
            self.unknown.push(format!(
                "its volumes, as the {} are not known",
                kind.api().plural
            ));
        }
    }
}
