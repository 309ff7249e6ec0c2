//! Text to documents, whichever of JSON and YAML it is.

use super::node::Node;
#[cfg(not(feature = "yaml"))]
use super::position::Position;
use super::problem::{Problem, Problems};
use super::read_json;
#[cfg(feature = "yaml")]
use super::read_yaml::parse as parse_yaml;

/// The documents of a file, without the empty ones.
pub fn parse(text: &str) -> Result<Vec<Node>, Problem> {
    read(text, None)
}

/// The same for Kubernetes objects. Where YAML and kubectl disagree, kubectl is followed, with a warning.
pub fn parse_manifests(text: &str, warnings: &mut Problems) -> Result<Vec<Node>, Problem> {
    read(text, Some(warnings))
}

fn read(text: &str, warnings: Option<&mut Problems>) -> Result<Vec<Node>, Problem> {
    let mut documents = if text.trim_start().starts_with(['{', '[']) {
        // YAML can open with a bracket too. If the text is not YAML either, it was meant as JSON.
        read_json::parse(text).or_else(|as_json| parse_yaml(text, warnings).map_err(|_| as_json))?
    } else {
        parse_yaml(text, warnings)?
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

#[cfg(not(feature = "yaml"))]
fn parse_yaml(text: &str, _warnings: Option<&mut Problems>) -> Result<Vec<Node>, Problem> {
    if text.trim().is_empty() {
        return Ok(Vec::new());
    }
    Err(Problem::new(
        Position::START,
        "not a JSON object, and this build of podberth reads no YAML",
    ))
}
