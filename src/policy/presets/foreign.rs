//! What the config files of the systems that podberth replaces have in common.

use crate::document::{Node, Problems};
use crate::kube::meta::syntax;

/// A list of namespaces. The originals compare names exactly, so a `*` in their files must not
/// become a wildcard here.
pub fn namespaces(list: &Node, warnings: &mut Problems) -> Node {
    let mut names = Vec::new();
    for name in list.items() {
        if syntax::is_namespace_name(name.text()) {
            names.push(Node::string(name.at, name.text()));
        } else {
            let why = format!(
                "{} is no namespace's name, and never matches",
                name.describe()
            );
            warnings.push(name.problem(why));
        }
    }
    Node::list(list.at, names)
}
