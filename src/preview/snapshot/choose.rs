//! Nodes as flags name them, and what the user says of the cluster besides its objects.

use super::node::{ClusterNode, NEW_HOSTNAME};
use super::node_group::NodeGroup;
use super::reader::SnapshotReader;
use super::store::Snapshot;
use super::stored_pod::Role;
use crate::document::{Invalid, quoted, require};
use crate::kube::meta::kind::Kind;
use crate::kube::meta::selector::{Selector, Tags};

/// Some nodes, as a flag names them.
#[derive(Clone)]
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

    /// The nodes that it names. `flag` is for the message, if there is none.
    pub fn nodes<'s>(
        &self,
        flag: &str,
        snapshot: &'s Snapshot,
    ) -> Result<Vec<&'s ClusterNode>, Invalid> {
        if let Some(nodes) = snapshot
            .unjudged
            .iter()
            .find(|it| it.unread == Some(Kind::Node))
        {
            return Err(Invalid(format!("{flag}: nodes: {}", nodes.reason)));
        }
        let found: Vec<&ClusterNode> = snapshot
            .nodes
            .values()
            .filter(|node| self.includes(node))
            .collect();
        require(!found.is_empty(), || match self {
            Self::Name(name) => format!("{flag}: no node is named {}", quoted(name)),
            Self::Labels(selector) => format!("{flag}: no node matches {selector}"),
        })?;
        Ok(found)
    }

    pub fn includes(&self, node: &ClusterNode) -> bool {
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

    /// More nodes like the first that `choice` names.
    pub fn add_nodes(&mut self, choice: &NodeChoice, count: usize) -> Result<(), Invalid> {
        let snapshot = &mut self.snapshot;
        let like = choice
            .nodes("--add", snapshot)?
            .first()
            .map(|it| (*it).clone());
        for like in like.iter().cycle().take(count) {
            let name = format!("{}-new-{}", like.name(), snapshot.nodes.len() + 1);
            snapshot
                .added_like
                .insert(name.clone(), like.name().to_owned());
            snapshot
                .nodes
                .insert(name.clone(), like.fresh_copy(&name, like));
        }
        Ok(())
    }

    /// An upgrade replaces each node with one like this, in the same zone.
    pub fn set_successor(&mut self, successor: &ClusterNode) {
        let Snapshot { nodes, copies, .. } = &mut self.snapshot;
        for node in nodes.values() {
            let position = copies.add(successor.fresh_copy(NEW_HOSTNAME, node), node.name(), 0);
            copies.successors.insert(node.name().to_owned(), position);
        }
    }

    /// For a question about nodes or scale. All that is stored is then the cluster, and only manifests are input.
    pub fn take_as_cluster(&mut self) -> Result<(), Invalid> {
        let snapshot = &mut self.snapshot;
        require(snapshot.knows_pods(), || {
            "no pod is known; give the cluster's pods too".to_owned()
        })?;
        snapshot.is_about_all = true;
        snapshot.read += snapshot.nodes.len();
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
                pod.role = Role::Background;
            }
        }
        Ok(())
    }
}
