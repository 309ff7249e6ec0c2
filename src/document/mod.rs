//! JSON and YAML: the files that people write, and the tree that everything else works on.
//!
//! A [`Node`] comes from a file and remembers where it stood. A [`Json`] is plain data.

mod encoding;
mod json;
mod node;
mod problem;
mod read_json;
mod read_view;
#[cfg(feature = "yaml")]
mod read_yaml;
pub mod shape;
pub mod view;
mod write_yaml;

#[cfg(test)]
#[cfg(feature = "yaml")]
mod tests;

pub use encoding::{Encoding, decode};
pub use json::{Json, write_string};
pub use node::{Kind, Node, Position, Scalar};
pub use problem::{Problem, Problems, did_you_mean, quoted};
pub use read_view::{MAX_TREE_BYTES, most_tree_bytes};
pub use write_yaml::to_yaml;

/// Far deeper than any manifest (a CRD's schema reaches about 30), and shallow enough for the stack.
pub const MAX_DEPTH: usize = 100;

/// The documents of a file, without the empty ones.
pub fn parse(text: &str) -> Result<Vec<Node>, Problem> {
    let mut documents = match text.trim_start().starts_with(['{', '[']) {
        true => read_json::parse(text).or_else(|problem| parse_flow_yaml(text, problem))?,
        false => parse_yaml(text)?,
    };
    documents.retain(|document| !document.is_null());
    Ok(documents)
}

/// The document of a file that may hold only one. An empty file is null.
pub fn parse_one(text: &str) -> Result<Node, Problem> {
    let mut documents = parse(text)?.into_iter();
    match (documents.next(), documents.next()) {
        (_, Some(second)) => Err(second.problem("this file may hold only one document")),
        (first, None) => Ok(first.unwrap_or_default()),
    }
}

/// YAML can open with a bracket too. If the text is not YAML either, it was meant as JSON.
fn parse_flow_yaml(text: &str, as_json: Problem) -> Result<Vec<Node>, Problem> {
    parse_yaml(text).map_err(|_| as_json)
}

#[cfg(feature = "yaml")]
use read_yaml::parse as parse_yaml;

#[cfg(not(feature = "yaml"))]
fn parse_yaml(text: &str) -> Result<Vec<Node>, Problem> {
    if text.trim().is_empty() {
        return Ok(Vec::new());
    }
    Err(Problem::new(
        Position::START,
        "not a JSON object, and this build of podberth reads no YAML",
    ))
}
