//! Which policies a command judges by: those that are named, or else the installed ones, or else none.

use serde::Serialize;

use super::inputs::ClusterOptions;
use super::installed::{Install, Installed};
use super::sources;
use crate::cli::output::{CommandError, diagnose, usage};
use crate::cli::rules;
use crate::policy::PolicySet;
use crate::preview::snapshot::{Unjudged, redact};

/// The policies for a question that can be asked of any cluster.
pub struct Policies {
    pub set: PolicySet,
    pub origin: PolicyOrigin,
    /// Why they may not be the ones that count, or cannot be judged on these objects.
    pub unjudged: Option<Unjudged>,
}

/// Where the policies come from.
#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum PolicyOrigin {
    Named,
    Installed,
    Unreadable,
    None,
}

impl ClusterOptions {
    /// For a command that has nothing to do without a policy.
    pub fn install(&self) -> Result<Install, CommandError> {
        match self.unless_named()? {
            Installed::Found(install) => Ok(install),
            Installed::Absent => Install::among(rules::read(&self.sources.policies)?),
            Installed::Unreadable(why) => {
                Err(usage(format!("the installed policy cannot be read: {why}")))
            }
        }
    }

    pub fn policies(&self) -> Result<PolicySet, CommandError> {
        sources::load_with_warnings(&self.install()?.sources)
    }

    pub fn policies_if_any(&self) -> Result<Policies, CommandError> {
        let mut unjudged = None;
        let (sources, origin) = match self.unless_named()? {
            Installed::Found(install) => (install.sources, PolicyOrigin::Installed),
            Installed::Absent if self.sources.policies.is_empty() => {
                (Vec::new(), PolicyOrigin::None)
            }
            Installed::Absent => (self.install()?.sources, PolicyOrigin::Named),
            Installed::Unreadable(why) => {
                diagnose(format_args!(
                    "note: the installed policy cannot be read, so none is used: {why}"
                ));
                unjudged = Some(Unjudged::new(
                    "the installed policy",
                    format!("it cannot be read: {why}"),
                ));
                (Vec::new(), PolicyOrigin::Unreadable)
            }
        };
        let set = sources::load_with_warnings(&sources)?;
        if self.is_from_snapshot()
            && let Some(rule) = redact::rule_that_reads_it(&set)
        {
            let why = "it reads variables, commands or arguments, which a snapshot leaves out";
            unjudged = Some(Unjudged::new(format!("rule {rule}"), why));
        }
        Ok(Policies {
            set,
            origin,
            unjudged,
        })
    }

    fn unless_named(&self) -> Result<Installed, CommandError> {
        if !self.sources.policies.is_empty() {
            return Ok(Installed::Absent);
        }
        let installed = self.installed()?;
        if let Installed::Found(_) = installed {
            diagnose("note: no policy is named, so the installed one is used");
        }
        Ok(installed)
    }
}
