//! Where a pod's volumes let it run.

use std::sync::Arc;

use crate::document::{Json, quoted};
use crate::kube::field::PodField;
use crate::kube::kind::Kind;
use crate::kube::pod::Pod;
use crate::kube::storage::{ClaimState, VolumeClaim, VolumeReach};
use crate::objects::Objects;

/// What one pod's claims come to.
#[derive(Default)]
pub struct Storage {
    /// By claim.
    pub volumes: Vec<(String, Arc<VolumeReach>)>,
    /// Why the pod would wait on any node.
    pub stuck: Option<String>,
    pub unjudged: Vec<String>,
}

pub fn has_claims(pod: &Json) -> bool {
    Pod(pod)
        .volume_types()
        .any(|kind| ["persistentVolumeClaim", "ephemeral"].contains(&kind))
}

impl Storage {
    /// `templates` are a StatefulSet's, from which it makes the claims that are missing.
    pub fn of(pod: &Json, templates: &[Json], objects: &Objects) -> Self {
        let mut storage = Self::default();
        for volume in pod.at(PodField::Volumes.path()).items() {
            let (name, own) = (
                volume.get("persistentVolumeClaim").text("claimName"),
                volume.at(&["ephemeral", "volumeClaimTemplate"]),
            );
            if !own.is_null() {
                storage.follow(volume.text("name"), &VolumeClaim::of(own), objects);
            }
            if name.is_empty() {
                continue;
            }
            let template = templates
                .iter()
                .find(|it| it.get("metadata").text("name") == volume.text("name"));
            match (
                objects.claim(pod.get("metadata").text("namespace"), name),
                template,
            ) {
                (Some(claim), _) => storage.follow(name, claim, objects),
                (None, Some(template)) if objects.has_all(Kind::Claim) => {
                    storage.follow(
                        name,
                        &VolumeClaim {
                            state: ClaimState::Written,
                            ..VolumeClaim::of(template)
                        },
                        objects,
                    );
                }
                (None, _) => storage.lack(Kind::Claim, name, objects),
            }
        }
        storage
    }

    fn follow(&mut self, name: &str, claim: &VolumeClaim, objects: &Objects) {
        match claim.state {
            ClaimState::Unusable => {
                self.stuck = Some(format!("claim {} is lost or being deleted", quoted(name)))
            }
            ClaimState::Pending if !claim.volume.is_empty() => {
                self.stuck = Some(format!("claim {} is not bound", quoted(name)))
            }
            ClaimState::Written | ClaimState::Pending if claim.volume.is_empty() => {
                self.provision(name, claim, objects)
            }
            ClaimState::Written | ClaimState::Pending | ClaimState::Bound => {
                match objects.volumes.get(&claim.volume) {
                    Some(reach) => self.volumes.push((name.to_owned(), Arc::clone(reach))),
                    None => self.lack(Kind::Volume, &claim.volume, objects),
                }
            }
        }
    }

    fn provision(&mut self, name: &str, claim: &VolumeClaim, objects: &Objects) {
        let class = match &claim.class {
            Some(class) => objects.storage_classes.get(class),
            None => objects
                .storage_classes
                .values()
                .find(|class| class.is_default),
        };
        let is_immediate = class.map_or(objects.has_all(Kind::StorageClass), |class| {
            !class.waits_for_pod
        });
        if claim.state == ClaimState::Pending && is_immediate {
            self.stuck = Some(format!("claim {} is not bound", quoted(name)));
        } else if let Some(class) = class.filter(|class| class.makes_volumes) {
            self.volumes.push((
                name.to_owned(),
                Arc::new(VolumeReach {
                    affinity: class.reach.affinity.clone(),
                    zones: Vec::new(),
                }),
            ));
            if is_immediate {
                self.unjudged.push(
                    "where a new volume will be made, as its class does not wait for the pod"
                        .to_owned(),
                );
            }
        } else {
            self.unjudged.push(
                "which volume a claim will get, as no known class makes one for it".to_owned(),
            );
        }
    }

    fn lack(&mut self, kind: Kind, name: &str, objects: &Objects) {
        if objects.has_all(kind) {
            self.stuck = Some(format!("there is no {} {}", kind.name(), quoted(name)));
        } else {
            self.unjudged.push(format!(
                "its volumes, as the {} are not known",
                kind.api().plural
            ));
        }
    }
}
