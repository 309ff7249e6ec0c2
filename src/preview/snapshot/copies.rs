//! New nodes that are like those which exist, for a question about adding or replacing some.

use std::collections::HashMap;

use super::node::ClusterNode;

/// One new node for each sort of node.
#[derive(Default)]
pub struct Copies {
    /// Each with the name of a node that it is like.
    pub nodes: Vec<(ClusterNode, String)>,
    /// By a node's name, the position of its copy.
    pub of_node: HashMap<String, usize>,
    /// The same for the node that an upgrade would put in its place, where that is no copy.
    pub successors: HashMap<String, usize>,
    positions: HashMap<(String, usize), usize>,
}

impl Copies {
    /// Returns the position of the new node, or of one that is the same and has as many devices.
    pub fn add(&mut self, new: ClusterNode, like: &str, devices: usize) -> usize {
        let position = *self
            .positions
            .entry((new.sort(), devices))
            .or_insert(self.nodes.len());
        if position == self.nodes.len() {
            self.nodes.push((new, like.to_owned()));
        }
        position
    }
}
