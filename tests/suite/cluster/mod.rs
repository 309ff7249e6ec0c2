//! End to end, against a real kube-apiserver.

pub mod certificates;
pub mod forecasts;
mod in_tree;
mod isolation;
mod keptn;
mod language;
mod live_plan;
mod passes;
mod placement;
mod preview;
mod scenery;
pub mod split;
