//! Policy files and presets, in the order given, to one [`PolicySet`].

use std::fmt;
use std::sync::Arc;

use super::preset::Preset;
use super::set::PolicySet;
use super::{compile, order};
use crate::document::{self, FileProblem, Node, Position, Problem, Problems};

/// A ConfigMap holds at most 1 MiB, so this is ample for any policy that can be deployed.
pub const MAX_POLICY_BYTES: usize = 8 << 20;

/// A file's content, and what messages call it.
#[derive(Clone, PartialEq, Eq)]
pub struct PolicyFile {
    pub name: String,
    pub bytes: Vec<u8>,
}

/// What one `--policy` file or `--preset` holds.
#[derive(Clone, PartialEq, Eq)]
pub enum Source {
    Policy(PolicyFile),
    /// With that system's own config file, if it was given one.
    Preset(Preset, Option<PolicyFile>),
}

/// Policies that are fit to serve.
pub struct Loaded {
    pub set: PolicySet,
    /// Each policy in the native language.
    pub documents: Vec<Node>,
    pub warnings: Vec<FileProblem>,
}

/// Every problem that was found, a line each.
#[derive(Debug)]
pub struct LoadError(Vec<FileProblem>);

impl fmt::Display for LoadError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lines: Vec<String> = self.0.iter().map(FileProblem::to_string).collect();
        f.write_str(&lines.join("\n"))
    }
}

/// The one loader, for the server and for every command.
pub fn load(sources: &[Source]) -> Result<Loaded, LoadError> {
    let (mut policies, mut documents) = (Vec::new(), Vec::new());
    let (mut warnings, mut errors) = (Vec::new(), Vec::new());
    for source in sources {
        let file = source.name();
        let file_of_rules: Arc<str> = source.name_of_rules().into();
        let (mut noted, mut problems) = (Problems::new(), Problems::new());
        match source.documents(&mut noted) {
            Err(found) => problems.extend(found),
            Ok(read) => {
                for document in read {
                    match compile::policy(&document, &file_of_rules) {
                        Ok(policy) => policies.push(policy),
                        Err(found) => problems.extend(found),
                    }
                    documents.push(document);
                }
            }
        }
        errors.extend(problems.into_iter().map(|problem| problem.in_file(&file)));
        warnings.extend(noted.into_iter().map(|problem| problem.in_file(&file)));
    }
    let set = PolicySet::new(policies);
    errors.extend(order::check(&set));
    if !errors.is_empty() {
        return Err(LoadError(errors));
    }
    Ok(Loaded {
        set,
        documents,
        warnings,
    })
}

impl Source {
    fn name(&self) -> String {
        match self {
            Self::Policy(file) | Self::Preset(_, Some(file)) => file.name.clone(),
            Self::Preset(preset, None) => preset.file_name(),
        }
    }

    /// Where its rules stand. A preset's file may only supply their values.
    fn name_of_rules(&self) -> String {
        match self {
            Self::Preset(preset, _) if preset.has_rules() => preset.file_name(),
            Self::Preset(..) | Self::Policy(_) => self.name(),
        }
    }

    fn documents(&self, warnings: &mut Problems) -> Result<Vec<Node>, Problems> {
        match self {
            Self::Policy(file) => {
                let documents = file.documents().map_err(|problem| vec![problem])?;
                if documents.is_empty() {
                    // Most likely a write that was cut short. Loading it would silently lift every rule.
                    let advice =
                        "there is no policy in this file; one with no rules has \"rules: []\"";
                    return Err(vec![Problem::new(Position::START, advice)]);
                }
                Ok(documents)
            }
            Self::Preset(preset, file) => {
                let mut documents = file
                    .as_ref()
                    .map_or(Ok(Vec::new()), PolicyFile::documents)
                    .map_err(|problem| vec![problem])?;
                if let Some(second) = documents.get(1) {
                    return Err(vec![second.problem("this file may hold only one document")]);
                }
                Ok(vec![preset.document(
                    &documents.pop().unwrap_or_default(),
                    warnings,
                )?])
            }
        }
    }
}

impl PolicyFile {
    /// Its documents, with each ConfigMap replaced by the documents of the files in it.
    fn documents(&self) -> Result<Vec<Node>, Problem> {
        let text = document::decode(&self.bytes)?;
        let mut documents = Vec::new();
        for document in document::parse(&text)? {
            if document.get("kind").text() != "ConfigMap" {
                documents.push(document);
                continue;
            }
            let mut files: Vec<_> = document.get("data").entries().iter().collect();
            files.sort_by_key(|(name, _)| name.text());
            for (name, content) in files {
                documents.extend(embedded(name, content, &text)?);
            }
        }
        Ok(documents)
    }
}

/// Positions in a block scalar are moved to where they stand in the outer file. Any other string has one.
fn embedded(name: &Node, content: &Node, outer: &str) -> Result<Vec<Node>, Problem> {
    let mut below = outer.lines().skip(name.at.line - 1);
    let is_block = below.next().is_some_and(|line| {
        line.split_once(':')
            .is_some_and(|(_, rest)| rest.trim().starts_with('|'))
    });
    let indent = below
        .find(|line| !line.trim().is_empty())
        .map_or(0, |line| line.len() - line.trim_start().len());
    let moved = |at: Position| {
        if is_block {
            Position {
                line: name.at.line + at.line,
                column: indent + at.column,
            }
        } else {
            content.at
        }
    };
    let mut documents = document::parse(content.text()).map_err(|problem| Problem {
        at: moved(problem.at),
        ..problem
    })?;
    for document in &mut documents {
        document.walk_mut(&mut |node| node.at = moved(node.at));
    }
    Ok(documents)
}
