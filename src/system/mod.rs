//! What podberth asks of the operating system: time, files, threads and randomness.

pub mod clock;
pub mod files;
#[cfg(feature = "commands")]
pub mod input;
pub mod os;
#[cfg(feature = "commands")]
pub mod parallel;
#[cfg(feature = "commands")]
pub mod progress;
pub mod threads;
