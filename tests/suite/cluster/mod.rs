//! End to end, against a real kube-apiserver.

mod busy;
pub mod certificates;
mod chart;
pub mod fallback;
pub mod forecasts;
mod in_tree;
mod install;
mod isolation;
mod keptn;
mod kubeconfigs;
mod language;
mod live_plan;
mod monitoring;
mod neighbours;
mod passes;
mod pending;
mod placement;
mod platforms;
mod preview;
pub mod room;
mod scenery;
mod snapshot;
pub mod split;
mod tutorial;
mod upgrades;
