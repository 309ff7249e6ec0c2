//! End to end, against a real kube-apiserver.

pub mod certificates;
mod chart;
pub mod forecasts;
mod in_tree;
mod install;
mod isolation;
mod keptn;
mod kubeconfigs;
mod language;
mod live_plan;
mod monitoring;
mod passes;
mod placement;
mod preview;
mod scenery;
pub mod split;
