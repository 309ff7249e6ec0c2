//! Policy files and presets, in the order given, to one [`PolicySet`].

use std::sync::Arc;

use super::preset::Preset;
use super::{PolicySet, compile, order};
use crate::document::{self, Node, Position, Problem, Problems};

/// A ConfigMap holds at most 1 MiB, so this is ample for any policy that can be deployed.
pub const MAX_POLICY_BYTES: usize = 8 << 20;

#[derive(Clone, PartialEq, Eq)]
pub struct File {
    pub name: String,
    pub bytes: Vec<u8>,
}

#[derive(Clone, PartialEq, Eq)]
pub enum Source {
    Policy(File),
    /// With that system's own config file, if it was given one.
    Preset(Preset, Option<File>),
}

pub struct Loaded {
    pub set: PolicySet,
    /// Each policy in the native language.
    pub documents: Vec<Node>,
    pub warnings: Vec<String>,
}

/// Errors are all that were found, each as `file:line:column: message`.
pub fn load(sources: &[Source]) -> Result<Loaded, Vec<String>> {
    let (mut policies, mut documents, mut warnings, mut errors) =
        (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for source in sources {
        let file: Arc<str> = source.name().into();
        let mut noted = Problems::new();
        let mut report = |problems: Problems| {
            errors.extend(problems.iter().map(|problem| problem.in_file(&file)))
        };
        for document in source
            .documents(&mut noted)
            .map_err(&mut report)
            .unwrap_or_default()
        {
            let compiled_from = source
                .name_of_rules()
                .map_or_else(|| Arc::clone(&file), Arc::from);
            policies.extend(compile::policy(&document, &compiled_from).map_err(&mut report));
            documents.push(document);
        }
        warnings.extend(noted.iter().map(|problem| problem.in_file(&file)));
    }
    let set = PolicySet::new(policies);
    errors.extend(order::check(&set));
    if errors.is_empty() {
        Ok(Loaded {
            set,
            documents,
            warnings,
        })
    } else {
        Err(errors)
    }
}

impl Source {
    fn name(&self) -> String {
        match self {
            Self::Policy(file) | Self::Preset(_, Some(file)) => file.name.clone(),
            Self::Preset(preset, None) => preset.file_name(),
        }
    }

    /// Where its rules stand, if not in its file: that only supplies their values.
    fn name_of_rules(&self) -> Option<String> {
        match self {
            Self::Preset(preset, _) if preset.has_rules() => Some(preset.file_name()),
            _ => None,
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
                    .map_or(Ok(Vec::new()), File::documents)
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

impl File {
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
    let moved = |at: Position| match is_block {
        true => Position {
            line: name.at.line + at.line,
            column: indent + at.column,
        },
        false => content.at,
    };
    let mut documents = document::parse(content.text()).map_err(|problem| Problem {
        at: moved(problem.at),
        ..problem
    })?;
    documents
        .iter_mut()
        .for_each(|document| document.walk_mut(&mut |node| node.at = moved(node.at)));
    Ok(documents)
}
