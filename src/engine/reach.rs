//! Which requests a rule judges.
//!
//! Unless a rule or a group around it says otherwise, that is the creation of a pod, and whatever an update
//! newly brings. So a pod that is older than a rule can always lose its finalizer.

use std::collections::HashSet;

use super::Halt;
use super::condition::{Subject, settle};
use crate::document::Json;
use crate::kube::pod::Pod;
use crate::kube::review::Review;
use crate::kube::toleration::Toleration;
use crate::policy::condition::{Clause, Names, Test};
use crate::policy::template::Holder;
use crate::policy::{Rule, Uses};

/// Whether the rules entered so far cover the request's resource, and its operation.
#[derive(Clone, Copy)]
pub struct Reach {
    pub resource: bool,
    pub operation: bool,
}

impl Reach {
    pub fn by_default(review: &Review) -> Self {
        Self {
            resource: review.is_for_pods(),
            operation: review.operation == "CREATE",
        }
    }

    pub fn is_full(self) -> bool {
        self.resource && self.operation
    }

    /// Whether some rule with these `uses` could still complete it.
    pub fn can_be_completed(self, uses: Uses, update: Option<&Update>) -> bool {
        (self.resource || uses.names_resources)
            && (self.operation || uses.names_operations || update.is_some())
    }
}

/// An update that changes something rules can read.
pub struct Update {
    /// A pod with only the tolerations and images that are new.
    additions: Json<'static>,
}

impl Update {
    pub fn of(review: &Review) -> Option<Self> {
        if review.operation != "UPDATE" || review.object == review.old_object {
            return None;
        }
        let (new, old) = (Pod(&review.object), Pod(&review.old_object));
        let old_tolerations: HashSet<Toleration> =
            old.tolerations().map(Toleration::without_seconds).collect();
        let tolerations = new
            .tolerations()
            .filter(|toleration| !old_tolerations.contains(&toleration.without_seconds()));
        let old_images: HashSet<&str> = old.images().collect();
        let images = new.images().filter(|image| !old_images.contains(image));
        let spec = Json::object([
            (
                "tolerations",
                Json::array(tolerations.map(Toleration::to_json)),
            ),
            (
                "containers",
                Json::array(images.map(|image| Json::object([("image", image.to_owned().into())]))),
            ),
        ]);
        Some(Self {
            additions: Json::object([("spec", spec)]),
        })
    }

    pub fn additions(&self) -> Pod<'_> {
        Pod(&self.additions)
    }

    /// Whether the test holds because of this update. One more forbidden toleration is new too.
    fn brings(&self, subject: Subject, test: &Test) -> bool {
        match test {
            Test::Tolerates(_) | Test::Names(Names::TolerationKeys | Names::Images, _) => {
                matches!(
                    Subject {
                        object: &self.additions,
                        ..subject
                    }
                    .passes(test),
                    Ok(true)
                )
            }
            _ => turned(subject, test) == Some(true),
        }
    }
}

/// The test's new result, if the update changed it. A change of owner is the garbage collector's business.
fn turned(subject: Subject, test: &Test) -> Option<bool> {
    if matches!(test, Test::OwnerKinds(_) | Test::Tags(Holder::Owner, ..)) {
        return None;
    }
    let (now, before) = (
        subject.passes(test).ok()?,
        before(subject).passes(test).ok()?,
    );
    (now != before).then_some(now)
}

fn before(subject: Subject) -> Subject {
    Subject {
        object: &subject.review.old_object,
        ..subject
    }
}

/// Whether the update changed any of the rule's tests, and the rule matched until then.
pub fn matched_before(subject: Subject, rule: &Rule) -> Result<bool, Halt> {
    let mut tests = rule
        .when
        .iter()
        .chain(&rule.unless)
        .flat_map(|clause| &clause.tests);
    if tests.any(|test| turned(subject, test).is_some()) {
        matches(before(subject), rule)
    } else {
        Ok(false)
    }
}

fn matches(subject: Subject, rule: &Rule) -> Result<bool, Halt> {
    let when = subject.holds_any(&rule.when);
    if matches!(when, Ok(false)) || rule.unless.is_empty() {
        return when;
    }
    settle(
        false,
        [when, subject.holds_any(&rule.unless).map(|holds| !holds)],
    )
}

/// The reach inside `rule`, or `None` if it does not match. `even_if_old` asks for a match that the update did
/// not bring about, too.
pub fn enter(
    subject: Subject,
    rule: &Rule,
    outer: Reach,
    update: Option<&Update>,
    even_if_old: bool,
) -> Result<Option<Reach>, Halt> {
    if outer.is_full() {
        return Ok(matches(subject, rule)?.then_some(outer));
    }
    let was_excused = |clause: &Clause| match clause
        .tests
        .iter()
        .any(|test| turned(subject, test) == Some(false))
    {
        true => before(subject).holds(clause),
        false => Ok(false),
    };
    let lost_excuse = update.is_some() && settle(true, rule.unless.iter().map(was_excused))?;
    let mut widest: Option<Reach> = None;
    let mut unknown = None;
    for clause in &rule.when {
        let is_new = update
            .is_some_and(|update| clause.tests.iter().any(|test| update.brings(subject, test)));
        let reach = Reach {
            resource: outer.resource || clause.names(Names::Resource).is_some(),
            operation: outer.operation
                || clause.names(Names::Operation).is_some()
                || is_new
                || lost_excuse,
        };
        let is_of_use = match rule.is_group() {
            true => reach.can_be_completed(rule.uses, update),
            false => reach.is_full() || (reach.resource && even_if_old),
        };
        match if is_of_use {
            subject.holds(clause)
        } else {
            Ok(false)
        } {
            Ok(true) if widest.is_none_or(|widest| !widest.is_full()) => widest = Some(reach),
            Ok(_) => {}
            Err(halt) => unknown = unknown.or(Some(halt)),
        }
    }
    let when = match unknown {
        Some(halt) if !widest.is_some_and(Reach::is_full) => Err(halt),
        _ if widest.is_none() => return Ok(None),
        _ => Ok(true),
    };
    let holds = settle(
        false,
        [when, subject.holds_any(&rule.unless).map(|holds| !holds)],
    )?;
    Ok(widest.filter(|_| holds))
}
