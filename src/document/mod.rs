//! JSON and YAML: the files that people write, and the tree that everything else works on.
//!
//! A [`Node`] comes from a file and remembers where it stood. A [`Json`] is plain data.

mod encoding;
mod json;
mod node;
mod parse;
mod position;
mod problem;
mod read_json;
mod read_view;
#[cfg(feature = "yaml")]
mod read_yaml;
pub mod shape;
mod view;
mod write_json;
#[cfg(feature = "commands")]
pub mod write_yaml;
mod yaml_scalar;

#[cfg(test)]
#[cfg(feature = "yaml")]
mod tests;

pub use encoding::decode;
pub use json::Json;
pub use node::{Content, Node, Scalar};
pub use parse::{parse, parse_manifests, parse_one};
pub use position::Position;
pub use problem::{
    FileProblem, Invalid, Problem, Problems, did_you_mean, invalid, quoted, require,
};
pub use read_view::{MAX_TREE_BYTES, most_tree_bytes};
pub use view::{View, WrongType};
pub use write_json::{escape_controls, needs_escape, to_json, write_json};
