//! End to end, against a real kube-apiserver.

pub mod certificates;
mod in_tree;
mod isolation;
mod keptn;
mod language;
mod passes;
mod placement;
mod preview;
