//! What podberth tells its operators: logs, metrics and spans. None of it can hold up an admission.

pub mod logging;
pub mod metrics;
pub mod queue;
pub mod trace;
