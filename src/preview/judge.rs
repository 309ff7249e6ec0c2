//! What becomes of one pod under a policy, beside what became of it until now.

use std::borrow::Cow;
use std::collections::HashSet;
use std::rc::Rc;

use super::fleet::{Fleet, Outlook};
use super::latest::Latest;
use super::placement::{self, Difference};
use super::pool_load::PoolLoads;
use super::subject::Subject;
use super::tally::{Count, Fate, Story};
use super::trial::Trial;
use super::world::World;
use super::{origin, unjudged};
use crate::document::Json;
use crate::engine::Outcome;
use crate::kube::pod::Pod;
use crate::policy::Rule;

/// What all pods are judged by, and what adds up over them.
#[derive(Default)]
pub struct Judge<'p> {
    /// By number.
    pub rules: Vec<&'p Rule>,
    pub exact: bool,
    pub fleet: Rc<Fleet>,
    pub loads: PoolLoads,
    pub matched: HashSet<usize>,
    /// Whether the policy makes any difference. A pod with no node may have had none before.
    pub has_effect: bool,
    pub with_policy: Outlooks,
    pub without_policy: Outlooks,
}

/// Where the last pod could run, by its namespace and spec, and its workload's claim templates.
#[derive(Default)]
pub struct Outlooks(Latest<(Json<'static>, Vec<Json<'static>>), Outlook>);

/// Some pods that are all alike.
#[derive(Clone, Copy)]
pub struct Pods<'p> {
    pub subject: &'p Subject,
    pub count: usize,
    pub new: &'p Trial,
    /// Of the split that owns them.
    pub pool: Option<&'p str>,
    /// The node that a DaemonSet made the pod for.
    pub daemon_node: Option<&'p str>,
    /// The pod that this one would replace.
    pub stored: Option<&'p Subject>,
    pub baseline: Baseline<'p>,
}

/// What a trial is compared with, when there is no stored pod or when the user asks.
#[derive(Clone, Copy)]
pub enum Baseline<'t> {
    NoPolicy,
    /// The policy that the cluster runs. A pod that it denies too is still reported.
    InForce(&'t Trial),
    Against(&'t Trial),
}

/// One row's worth.
pub struct Judgement {
    pub story: Story,
    pub count: Count,
    pub unjudged: Vec<String>,
}

impl Judge<'_> {
    pub fn judge(&mut self, world: &World, pods: Pods) -> Judgement {
        let Pods {
            subject,
            new,
            pool,
            stored,
            baseline,
            ..
        } = pods;
        self.matched.extend(new.matched_rules());
        let mut judgement = Judgement {
            story: remarks(new, &self.rules),
            count: Count::of(pods.count),
            unjudged: Vec::new(),
        };
        let after = new.released(pool);
        let (old, before) = match baseline {
            Baseline::NoPolicy => (None, Cow::Borrowed(&new.before)),
            Baseline::InForce(old) | Baseline::Against(old) => (Some(old), old.released(pool)),
        };
        let was_denied = old.is_some_and(|old| old.denial.is_some());
        let is_against = matches!(baseline, Baseline::Against(_));
        let node = stored.and_then(|stored| stored.bound_to.as_deref());
        let (in_force, wanted) = match baseline {
            Baseline::Against(old) => (old, &before),
            Baseline::NoPolicy | Baseline::InForce(_) => (new, &after),
        };
        let mut off_by = Vec::new();
        if let Some(stored) = stored
            && in_force.denial.is_none()
        {
            off_by = origin::differences(&stored.pod, in_force, wanted, self.exact);
            let lacks = off_by.iter().any(|it| it.is_added);
            judgement.count.unplaced = usize::from(node.is_some() && lacks);
        }
        let present = node
            .and_then(|name| self.fleet.find(name))
            .map(|it| it.pool);
        if !was_denied || stored.is_some() {
            let was = world.constraints(subject, stored.map_or(&before, |stored| &stored.pod));
            let pools = if stored.is_some() {
                present.into_iter().collect()
            } else {
                self.fleet.outlook(&was).pools
            };
            self.loads.add_before(&was, pods.count, &pools);
        }
        let story = &mut judgement.story;
        if let Some((_, why)) = &new.denial {
            self.has_effect |= !(was_denied && is_against);
            if was_denied && is_against {
                story
                    .warnings
                    .push(format!("it is denied under both policies: {why}"));
            } else {
                (story.fate, story.details) = (Fate::Denied, vec![why.clone()]);
            }
            return judgement;
        }
        let differences = if stored.is_some() && !is_against {
            off_by
        } else {
            placement::differences(&before, &after)
        };
        story.details = differences.iter().map(Difference::to_string).collect();
        if was_denied {
            story.details.push("no longer denied".to_owned());
        }
        if !story.details.is_empty() {
            (story.fate, self.has_effect) = (Fate::Changed, true);
        }
        self.find_node(
            world,
            pods,
            (if is_against { &before } else { &new.before }, &after),
            &mut judgement,
        );
        judgement
    }

    /// `without` is the pod without this policy.
    fn find_node(
        &mut self,
        world: &World,
        pods: Pods,
        (without, after): (&Json, &Json),
        judgement: &mut Judgement,
    ) {
        let constraints = world.constraints(pods.subject, after);
        judgement.unjudged = unjudged::of_pod(after, &constraints, &world.cluster.objects);
        // A DaemonSet that selects no node makes no pod, and so strands none.
        let is_idle_daemon =
            pods.count == 0 && pods.daemon_node.is_none() && Pod(after).is_daemon();
        if !self.fleet.is_known() || is_idle_daemon {
            return;
        }
        let story = &mut judgement.story;
        let outlook = self.with_policy.of(&self.fleet, world, pods.subject, after);
        let present = pods
            .stored
            .and_then(|stored| Some((stored, self.fleet.find(stored.bound_to.as_deref()?)?)));
        let staying = present
            .filter(|(_, it)| constraints.allow(&it.node))
            .map(|(_, it)| it.pool);
        if let Some((stored, it)) = present
            && staying.is_none()
        {
            // A cordon, say, is not the policy's doing.
            judgement.count.must_move = usize::from(
                story.fate == Fate::Changed
                    || world.constraints(pods.subject, &stored.pod).allow(&it.node),
            );
        }
        self.loads
            .add_after(&constraints, pods.count, &outlook, staying);
        let is_unsized = |pool: &usize| {
            self.loads
                .pools
                .get(*pool)
                .is_some_and(|it| it.allocatable.cpu == 0.0)
        };
        if !constraints.requests.is_empty()
            && !outlook.pools.is_empty()
            && outlook.pools.iter().all(is_unsized)
        {
            judgement
                .unjudged
                .push("its size, as its nodes have no status.allocatable".to_owned());
        }
        let Outlook {
            pools,
            launches,
            why_not,
        } = &*outlook;
        if !pools.is_empty() {
            return;
        }
        if !launches.is_empty() {
            story.launches.clone_from(launches);
            return;
        }
        (story.fate, story.reason) = (Fate::NoNode, Some(why_not.clone()));
        if self
            .without_policy
            .of(&self.fleet, world, pods.subject, without)
            .is_nowhere()
        {
            story
                .details
                .push("it has no node without this policy either".to_owned());
        } else if pods.daemon_node.is_some() {
            story.reason = story
                .reason
                .take()
                .map(|why| format!("{why}; its controller picks nodes by the unedited template"));
        }
    }
}

impl Outlooks {
    fn of(&mut self, fleet: &Fleet, world: &World, subject: &Subject, pod: &Json) -> Rc<Outlook> {
        let templates = subject.claim_templates();
        let paths: [&[&str]; 2] = [&["metadata", "namespace"], &["spec"]];
        let known = self.0.recall(|(last, last_templates)| {
            last_templates == templates && paths.iter().all(|path| last.at(path) == pod.at(path))
        });
        if let Some(outlook) = known {
            return outlook;
        }
        // The answer is made from what is compared, and so can depend on nothing else.
        let mut compared = Json::Null;
        for path in paths {
            compared.set_at(path, pod.at(path).owned());
        }
        let outlook = fleet.outlook(&world.constraints(subject, &compared));
        self.0.keep((compared, templates.to_vec()), outlook)
    }
}

/// The warnings, with those of audit rules apart.
fn remarks(trial: &Trial, rules: &[&Rule]) -> Story {
    let mut story = Story {
        warnings: trial.warnings.clone(),
        ..Story::default()
    };
    for step in trial
        .steps
        .iter()
        .filter(|step| step.outcome == Outcome::Audited)
    {
        let Some(rule) = rules.get(step.rule) else {
            continue;
        };
        let is_its = |warning: &mut String| {
            warning
                .strip_prefix("rule ")
                .and_then(|rest| rest.strip_prefix(&rule.id))
                .is_some_and(|rest| rest.starts_with([' ', ':']))
        };
        story.audited.extend(story.warnings.extract_if(.., is_its));
        story.audited.extend(
            step.would_set
                .iter()
                .map(|setting| format!("rule {} (audit) + {setting}", rule.id)),
        );
    }
    story
}
