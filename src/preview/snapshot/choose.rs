//! Changes a snapshot to the cluster that the user asks about: with some nodes drained, or autoscaled.

use super::node::ClusterNode;
use super::node_group::NodeGroup;
use super::reader::SnapshotReader;
use super::stored_pod::Role;
use crate::document::{Invalid, quoted, require};
use crate::kube::meta::kind::Kind;
use crate::kube::meta::selector::{Selector, Tags};

/// Some nodes, as a flag names them.
pub enum NodeChoice {
    Name(String),
    Labels(Selector),
}

impl NodeChoice {
    /// With an `=`, or anything else that no node's name has, it is a selector.
    pub fn parse(text: &str) -> Result<Self, Invalid> {
        if text.contains(['=', '(', '!']) {
            return Selector::parse(text, Tags::Labels).map(Self::Labels);
        }
        Ok(Self::Name(
            text.strip_prefix("node/").unwrap_or(text).to_owned(),
        ))
    }

    fn includes(&self, node: &ClusterNode) -> bool {
        match self {
            Self::Name(name) => node.name() == name,
            Self::Labels(selector) => selector.matches(|key| node.label(key)),
        }
    }
}

impl SnapshotReader {
    /// The nodes that match belong to a group that can add more like them.
    pub fn autoscale(&mut self, selector: &Selector) {
        let snapshot = &mut self.snapshot;
        let nodes = snapshot
            .nodes
            .values()
            .filter(|node| selector.matches(|key| node.label(key)));
        let group = NodeGroup::like(format!("the group of {selector}"), nodes);
        if group.templates.is_empty() {
            snapshot
                .notes
                .push(format!("note: --autoscaled {selector} matches no node"));
            return;
        }
        snapshot
            .node_groups
            .insert((group.title.clone(), String::new()), group);
    }

    /// Cordons the nodes. Of all that is stored, their pods are then the only input.
    pub fn drain(&mut self, choices: &[NodeChoice]) -> Result<(), Invalid> {
        let snapshot = &mut self.snapshot;
        if let Some(nodes) = snapshot
            .unjudged
            .iter()
            .find(|it| it.unread == Some(Kind::Node))
        {
            return Err(Invalid(format!("--drain: nodes: {}", nodes.reason)));
        }
        for choice in choices {
            let mut found = false;
            for node in snapshot
                .nodes
                .values_mut()
                .filter(|node| choice.includes(node))
            {
                found = true;
                if snapshot.drained.insert(node.name().to_owned()) {
                    node.cordon();
                }
            }
            require(found, || match choice {
                NodeChoice::Name(name) => format!("--drain: no node is named {}", quoted(name)),
                NodeChoice::Labels(selector) => format!("--drain: no node matches {selector}"),
            })?;
            // A zone that is lost gives no new nodes either.
            for group in snapshot.node_groups.values_mut() {
                group
                    .templates
                    .retain(|template| !choice.includes(template));
            }
        }
        require(snapshot.knows_pods(), || {
            "--drain: no pod is known; give the cluster's pods too".to_owned()
        })?;
        snapshot.read += snapshot.drained.len();
        snapshot.workloads.drop_copies();
        snapshot.workloads.finished = 0;
        for entry in snapshot.workloads.entries.values_mut() {
            // A workload that comes with its pods and no uid is still a dump of the cluster, and no new revision.
            if entry.stored.is_none()
                && !entry.pods.is_empty()
                && let Some((_, workload)) = entry.manifests.pop_if(|(kind, _)| *kind != Kind::Pod)
            {
                entry.stored = Some((Role::Background, workload));
            }
            if let Some((role, _)) = &mut entry.stored {
                *role = Role::Background;
            }
            for pod in &mut entry.pods {
                let is_drained = pod
                    .node
                    .as_deref()
                    .is_some_and(|node| snapshot.drained.contains(node));
                pod.role = if is_drained && !pod.is_terminating {
                    Role::Input
                } else {
                    Role::Background
                };
            }
        }
        Ok(())
    }
}
