//! Policy files and presets, in the order given, to one [`PolicySet`].

use std::fmt;
use std::sync::Arc;

use super::analysis::order;
use super::language::grammar::POLICY;
use super::language::{compile, pod_grammar};
use super::preset::Preset;
use super::set::PolicySet;
use super::split::hash;
use super::wrapping;
use crate::document::{self, FileProblem, Node, Position, Problem, Problems};

/// A ConfigMap holds at most 1 MiB, so this is ample for any policy that can be deployed.
pub const MAX_POLICY_BYTES: usize = 8 << 20;

/// Enough to tell one cluster's policies apart, and short enough to read.
const DIGEST_BYTES: usize = 6;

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
    /// In a directory of policies, and not named as one.
    PassedOver(PolicyFile),
}

/// Policies that are fit to serve.
pub struct Loaded {
    pub set: PolicySet,
    /// Each policy in the native language.
    #[cfg_attr(not(feature = "commands"), expect(dead_code))]
    pub documents: Vec<Node>,
    pub warnings: Vec<FileProblem>,
}

/// Every problem that was found, a line each.
#[derive(Debug)]
pub struct LoadError(pub Vec<FileProblem>);

impl fmt::Display for LoadError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lines: Vec<String> = self.0.iter().map(FileProblem::to_string).collect();
        f.write_str(&lines.join("\n"))
    }
}

/// The one loader, for the server and for every command.
pub fn load(sources: &[Source]) -> Result<Loaded, LoadError> {
    let mut policies = Vec::new();
    let mut documents = Vec::new();
    let mut warnings = Vec::new();
    let mut errors = Vec::new();
    for source in sources {
        let file = source.name();
        let file_of_rules: Arc<str> = source.name_of_rules().into();
        let mut noted = Problems::new();
        let mut problems = Problems::new();
        match source.documents(&mut noted) {
            Err(found) => problems.extend(found),
            Ok(read) => {
                for mut document in read {
                    pod_grammar::drop_nulls(&mut document, false);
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
    let set = PolicySet::new(policies, digest(&documents));
    errors.extend(order::check(&set));
    errors.extend(disagreements(&set));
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
            Self::Policy(file) | Self::PassedOver(file) | Self::Preset(_, Some(file)) => {
                file.name.clone()
            }
            Self::Preset(preset, None) => preset.file_name(),
        }
    }

    /// Where its rules stand. A preset's file may only supply their values.
    fn name_of_rules(&self) -> String {
        match self {
            Self::Preset(preset, _) if preset.has_rules() => preset.file_name(),
            Self::Preset(..) | Self::Policy(_) | Self::PassedOver(_) => self.name(),
        }
    }

    fn documents(&self, warnings: &mut Problems) -> Result<Vec<Node>, Problems> {
        match self {
            Self::Policy(file) => {
                let documents = file.documents("podberth/v")?;
                if documents.is_empty() {
                    // Most likely a write that was cut short. Loading it would silently lift every rule.
                    let advice =
                        "there is no policy in this file; one with no rules has \"rules: []\"";
                    return Err(vec![Problem::new(Position::START, advice)]);
                }
                Ok(documents)
            }
            Self::PassedOver(file) => {
                let documents = file.documents("podberth/v").unwrap_or_default();
                if let Some(policy) = documents
                    .iter()
                    .find(|it| it.get("apiVersion").text().starts_with("podberth/"))
                {
                    warnings.push(policy.problem("warning: this policy is not loaded, as its file's name does not end in .yaml, .yml or .json"));
                }
                Ok(Vec::new())
            }
            Self::Preset(preset, file) => {
                let mut documents = match file {
                    Some(file) => file.documents(preset.marker())?,
                    None => Vec::new(),
                };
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
    fn documents(&self, marker: &str) -> Result<Vec<Node>, Problems> {
        let text = document::decode(&self.bytes).map_err(|problem| vec![problem])?;
        wrapping::unwrap(&text, marker).map_err(|problem| vec![problem])
    }
}

fn digest(documents: &[Node]) -> String {
    let texts = documents.iter().map(|it| POLICY.convert(it).to_string());
    hash(&texts.collect::<String>(), DIGEST_BYTES)
}

/// The cluster has one default, so policies that name it have to agree.
fn disagreements(set: &PolicySet) -> Vec<FileProblem> {
    let mut problems = Vec::new();
    let first = set.default_toleration_seconds;
    for policy in &set.policies {
        if policy
            .default_toleration_seconds
            .is_some_and(|it| it != first)
        {
            let why = format!("an earlier policy has defaultTolerationSeconds: {first}");
            problems.push(policy.location.problem(why));
        }
    }
    problems
}
