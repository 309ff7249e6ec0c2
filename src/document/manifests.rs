//! Reading Kubernetes objects as kubectl does, which only the commands need.

use std::cell::RefCell;
use std::collections::HashMap;

use super::node::Node;
use super::parse;
use super::problem::{Position, Problem, Problems, quoted};

/// Like `parse`. Where YAML and kubectl disagree, kubectl is followed, with a warning.
pub fn parse_manifests(text: &str, warnings: &mut Problems) -> Result<Vec<Node>, Problem> {
    let found = RefCell::new(Vec::new());
    let documents = parse::read(text, &|entries, merged| {
        let_merges_override(entries, merged, &mut found.borrow_mut());
        let_last_win(entries, &mut found.borrow_mut());
    })?;
    warnings.extend(found.into_inner());
    Ok(documents)
}

fn let_merges_override(
    entries: &mut [(Node, Node)],
    merged: &[(usize, Node)],
    warnings: &mut Problems,
) {
    for (before, sources) in merged.iter().filter(|(before, _)| *before > 0) {
        let later: HashMap<&str, &Node> = sources
            .items()
            .iter()
            .rev()
            .flat_map(Node::entries)
            .map(|(key, value)| (key.text(), value))
            .collect();
        for (key, value) in entries.iter_mut().take(*before) {
            if let Some(&other) = later.get(key.text())
                && other.to_json() != value.to_json()
            {
                warnings.push(key.problem(format!("kubectl lets the \"<<\" below override {}, though YAML does not; put \"<<\" first", quoted(key.text()))));
                *value = other.clone();
            }
        }
    }
}

fn let_last_win(entries: &mut Vec<(Node, Node)>, warnings: &mut Problems) {
    let mut places: HashMap<String, usize> = HashMap::with_capacity(entries.len());
    for (key, value) in std::mem::take(entries) {
        let place = *places.entry(key.text().to_owned()).or_insert(entries.len());
        match entries.get_mut(place) {
            Some((first, old)) => {
                warnings.push(key.problem(format!(
                    "duplicate key {} (first on line {}); like kubectl, podberth takes the last",
                    quoted(key.text()),
                    first.at.line
                )));
                *old = value;
            }
            None => entries.push((key, value)),
        }
    }
}

impl Position {
    /// This position in a part of a file, as a position in the file where that part begins at `start`.
    pub fn within(self, start: Self) -> Self {
        let column = if self.line == 1 {
            start.column + self.column - 1
        } else {
            self.column
        };
        Self {
            line: start.line + self.line - 1,
            column,
        }
    }
}
