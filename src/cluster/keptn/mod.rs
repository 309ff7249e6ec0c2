//! The writes that the `keptn` action calls for, and the Events about them.

pub(super) mod events;
mod writes;

pub use writes::{KeptnWrites, WriteError, ensure};
