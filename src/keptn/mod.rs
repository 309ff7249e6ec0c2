//! Keptn's pod webhook as a pure function: from a pod and its parents to annotations, a hold, and the
//! objects that should exist.

mod effect;
mod generation;
mod objects;
mod plan;

pub use effect::{Effect, WriteVerb};
pub use generation::{Generation, Hold};
pub use plan::{KeptnSettings, OPT_IN, PlanError, READ_KEYS, is_enabled, plan};
