//! Tries the pod that would replace a stored one. That is made from its workload's template, or else it
//! is the pod less its receipt, or else a guess.

use std::rc::Rc;

use super::error::PreviewError;
use super::origin;
use super::subject::Subject;
use super::trial::{Trial, Trier};
use super::world::World;
use crate::document::Json;
use crate::kube::controller::Member;
use crate::policy::PolicySet;
use crate::{engine, split};

/// The policies that a survey is of.
#[derive(Clone, Copy)]
pub struct PolicySets<'p> {
    pub policies: &'p PolicySet,
    pub against: Option<&'p PolicySet>,
    /// Those that the cluster runs, if that is known.
    pub in_force: Option<&'p PolicySet>,
}

/// One pod under the policy, and under the one to compare with.
pub struct Trials {
    pub new: Trial,
    pub old: Option<Trial>,
    /// Whether what was tried is a guess at what its owner wrote.
    pub guessed: bool,
}

/// All that a stored pod's trials go by, when its workload is known.
pub struct Sibling {
    workload: Rc<Subject>,
    ordinal: Option<usize>,
    node: Option<String>,
    hash: String,
}

impl Trials {
    pub fn of(
        world: &World,
        sets: &PolicySets,
        stored: &Subject,
        workload: Option<&Subject>,
    ) -> Result<Self, PreviewError> {
        let trier = |policies| Trier {
            world,
            policies,
            explain: false,
        };
        let placed_by = sets.against.or(sets.in_force).map(trier);
        let (written, guessed) = as_written(stored, workload, placed_by)?;
        let subject = workload.unwrap_or(stored);
        let mut old = None;
        if let Some(against) = sets.against {
            old = Some(trier(against).pod(subject, written.clone())?);
        }
        let new = trier(sets.policies).pod(subject, written)?;
        Ok(Self { new, old, guessed })
    }
}

impl Sibling {
    pub fn of(
        workload: &Rc<Subject>,
        Member {
            ordinal,
            node,
            hash,
        }: Member,
    ) -> Self {
        Self {
            workload: Rc::clone(workload),
            ordinal,
            node: node.map(str::to_owned),
            hash: hash.to_owned(),
        }
    }

    pub fn is(&self, workload: &Rc<Subject>, member: Member) -> bool {
        let own = Member {
            ordinal: self.ordinal,
            node: self.node.as_deref(),
            hash: &self.hash,
        };
        Rc::ptr_eq(&self.workload, workload) && own == member
    }
}

/// What a stored pod's owner wrote, and whether that is a guess. `placed_by` tries the policy that
/// most likely placed it.
pub fn as_written(
    stored: &Subject,
    workload: Option<&Subject>,
    placed_by: Option<Trier>,
) -> Result<(Json<'static>, bool), PreviewError> {
    if let Some(workload) = workload {
        return Ok((workload.pod_for(Member::of(&stored.pod)), false));
    }
    if let Some(written) = origin::less_its_receipt(&stored.pod) {
        return Ok((written, false));
    }
    let Some(trier) = placed_by else {
        return Ok((stored.pod.clone(), true));
    };
    let place = |pod| {
        trier
            .pod(stored, pod)
            .map(|trial| trial.released(split::pool_of(&stored.pod)).into_owned())
    };
    Ok((engine::unplace(&stored.pod, trier.policies, place)?, true))
}
