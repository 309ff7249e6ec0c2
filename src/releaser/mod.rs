//! The loop that releases a split's gated pods. It polls, and `split::release` decides.

mod agenda;
mod pods;
mod run;
mod tend;

pub use agenda::Agenda;
pub use pods::{list_pods, patch_pod};
pub use run::start;
