//! VolumeBinding: each claim must have a volume, or be able to get one, that the node can reach.

use crate::document::{Json, quoted};
use crate::kube::meta::kind::Kind;
use crate::kube::pod::field::PodField;
use crate::preview::scheduler::status::{Reason, Status};
use crate::preview::snapshot::Snapshot;
use crate::preview::snapshot::node::ClusterNode;
use crate::preview::snapshot::storage::{ClaimState, Disk, VolumeClaim, VolumeReach};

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
}

pub fn filter<'r>(claim: &'r str, reach: &'r VolumeReach, node: &ClusterNode) -> Status<'r> {
    let Some(terms) = &reach.affinity.terms else {
        return Status::Fits;
    };
    let mut unmet = Vec::new();
    for term in terms.iter().flatten() {
        match term
            .labels
            .iter()
            .find(|need| !need.accepts(node.label(&need.key)))
        {
            Some(need) => unmet.push(need),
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
        volumes
    }

    /// Returns the disk that would be attached for the claim.
    fn follow(
        &mut self,
        namespace: &str,
        name: &str,
        claim: &VolumeClaim,
        snapshot: &Snapshot,
    ) -> Option<Disk> {
        match claim.state {
            ClaimState::Unusable => {
                self.stuck = Some(format!("claim {} is lost or being deleted", quoted(name)));
            }
            ClaimState::Pending if !claim.volume.is_empty() => {
                self.stuck = Some(format!("claim {} is not bound", quoted(name)));
            }
            ClaimState::Written | ClaimState::Pending if claim.volume.is_empty() => {
                let driver = self.provision(name, claim, snapshot)?;
                return Some(Disk {
                    driver,
                    handle: format!("{namespace}/{name}"),
                });
            }
            ClaimState::Written | ClaimState::Pending | ClaimState::Bound => {
                if let Some(volume) = snapshot.storage.volumes.get(&claim.volume) {
                    self.reaches.push((name.to_owned(), volume.reach.clone()));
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
        class.provisioner.clone()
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
