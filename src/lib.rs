//! podberth is a Kubernetes admission webhook for pod placement. This library is its command line, [`run`].
//!
//! A module imports only from those listed after it. From `engine` down there is no I/O, clock, thread or log.
//! Without the feature `commands`, only the files that `serve` needs are compiled.
#![deny(unsafe_code)]
#![deny(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    clippy::indexing_slicing,
    clippy::string_slice
)]
#![deny(
    clippy::print_stdout,
    clippy::print_stderr,
    clippy::undocumented_unsafe_blocks
)]

#[macro_use]
mod named;

#[cfg(feature = "internals")]
#[doc(hidden)]
pub mod internals;

/// The property test of receipts, which their fuzzer runs too.
#[cfg(all(feature = "yaml", any(test, feature = "internals")))]
#[path = "../tests/properties/receipt_rules.rs"]
mod receipt_rules;

#[cfg(all(feature = "yaml", any(test, feature = "internals")))]
#[path = "../tests/suite/support/dice.rs"]
#[allow(dead_code, clippy::unwrap_used, clippy::indexing_slicing)]
mod dice;

#[cfg(feature = "commands")]
mod commands;

mod cli;

#[cfg(feature = "commands")]
mod cases;

#[cfg(feature = "commands")]
mod lint;

#[cfg(feature = "commands")]
mod preview;

mod server;

mod controller;

mod admit;

mod pki;

mod cluster;

#[cfg(feature = "commands")]
mod objects;

mod config;

mod telemetry;

mod tls;

mod system;

mod engine;

mod policy;

mod split;

mod keptn;

mod kube;

mod document;

/// Runs one command. `arguments` are those after the program's name.
///
/// ```
/// let status = podberth::run(["--version".into()]);
/// assert_eq!(status, std::process::ExitCode::SUCCESS);
/// ```
pub fn run(arguments: impl IntoIterator<Item = std::ffi::OsString>) -> std::process::ExitCode {
    #[cfg(feature = "commands")]
    let commands = commands::COMMANDS;
    #[cfg(not(feature = "commands"))]
    let commands = &[&cli::serve::COMMAND];
    cli::dispatch::run(commands, arguments)
}
