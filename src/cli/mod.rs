//! The command line, and `serve`. Results go to stdout, and everything else to stderr.

pub mod args;
pub mod dispatch;
pub mod output;
mod policy;
mod rights;
pub mod rules;
pub mod serve;
pub mod tls;
