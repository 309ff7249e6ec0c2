//! What podberth asks of the operating system: time, files, threads and randomness.

pub mod clock;
pub mod files;
pub mod os;
pub mod parallel;
pub mod progress;
pub mod random;
pub mod sync;
pub mod threads;
