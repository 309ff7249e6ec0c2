//! JSON and YAML: the files that people write, and the tree that everything else works on.
//!
//! A [`Node`] comes from a file and remembers where it stood. A [`Json`] is plain data.

mod json;
#[cfg(feature = "commands")]
mod keep;
#[cfg(feature = "commands")]
mod manifests;
mod node;
mod parse;
mod problem;
mod read_json;
mod read_view;
#[cfg(feature = "yaml")]
mod read_yaml;
pub mod shape;
mod view;
pub mod write_json;
#[cfg(feature = "commands")]
pub mod write_yaml;
#[cfg(any(feature = "yaml", feature = "commands"))]
mod yaml_scalar;

#[cfg(test)]
#[cfg(feature = "yaml")]
mod tests;

pub use json::Json;
#[cfg(feature = "commands")]
pub use manifests::parse_manifests;
pub use node::{Content, Node};
pub use parse::{decode, parse, parse_one};
pub use problem::{
    FileProblem, Invalid, Position, Problem, Problems, did_you_mean, invalid, is_not, quoted,
    require, require_is,
};
pub use read_view::{MAX_TREE_BYTES, most_tree_bytes};
pub use view::View;
pub use write_json::{needs_escape, to_json, write_json};
