//! Walks the rules in order, and keeps the trace.

use std::fmt::Display;

use super::actions;
use super::context::RuleContext;
use super::decision::{Outcome, Step};
use super::editor::{Editor, Messages, Setup};
use super::edits::Edits;
use super::fact::Pending;
use super::isolation::Dedications;
use super::phase::Stage;
use super::reach::{self, Reach};
use super::refusal::Halt;
use crate::kube::admission::patch;
use crate::kube::admission::reply::Denial;
use crate::kube::pod::setting;
use crate::policy::action::Then;
use crate::policy::{Body, Rule};

/// An entry that was left out is tried again, as long as the last pass changed something.
const MAX_PASSES: usize = 4;

/// What the rules did and said.
pub struct WalkResult<'a> {
    pub edits: Edits<'a>,
    pub denial: Option<Denial>,
    pub warnings: Vec<String>,
    pub trace: Vec<Step<'a>>,
}

/// Runs every rule, starting from these `edits`.
pub fn walk<'a>(setup: Setup<'_, 'a>, edits: Edits<'a>) -> Result<WalkResult<'a>, Pending> {
    let mut walk = Walk {
        setup,
        edits,
        dedications: Dedications::new(setup.input),
        messages: Messages {
            warnings: Vec::new(),
            notes: setup.input.explain.then(Vec::new),
        },
        trace: Vec::new(),
    };
    let denial = match walk.until_settled().and_then(|()| walk.settle_split()) {
        Ok(()) => None,
        Err(End::Denied(denial)) => Some(denial),
        Err(End::Pending(pending)) => return Err(pending),
    };
    Ok(WalkResult {
        edits: walk.edits,
        denial,
        warnings: walk.messages.warnings,
        trace: walk.trace,
    })
}

/// One pass over all the rules.
struct Walk<'w, 'a> {
    setup: Setup<'w, 'a>,
    edits: Edits<'a>,
    dedications: Dedications<'a>,
    messages: Messages,
    trace: Vec<Step<'a>>,
}

/// Why a walk ends before the last rule.
enum End {
    Denied(Denial),
    Pending(Pending),
}

/// What a list of rules inherits from the groups around it.
#[derive(Clone, Copy)]
struct Inherited {
    reach: Reach,
    /// Whether one of them is in audit mode, and will take back what they do.
    audit: bool,
    /// Whether a match counts that the update did not bring, since it shadows later rules.
    even_if_old: bool,
}

impl<'a> Walk<'_, 'a> {
    /// An entry that contradicted the pod may no longer, once a later rule has replaced or removed another.
    fn until_settled(&mut self) -> Result<(), End> {
        let start = self.edits.checkpoint();
        self.policies()?;
        for _ in 1..MAX_PASSES {
            if !std::mem::take(&mut self.edits.left_out_entry) {
                break;
            }
            let before = self.edits.draft.current().clone();
            let steps = self.trace.len();
            self.edits.release(start);
            self.edits.split = None;
            self.dedications = Dedications::new(self.setup.input);
            let again = self.edits.checkpoint();
            self.policies()?;
            if setting::are_same(&before, self.edits.draft.current()) {
                self.edits.take_back(again);
                self.trace.truncate(steps);
                break;
            }
            let mut later = self.trace.split_off(steps);
            later.retain(|step| step.outcome == Outcome::Changed);
            self.trace.extend(later);
        }
        Ok(())
    }

    fn settle_split(&mut self) -> Result<(), End> {
        let Some((rule, mut split)) = self.edits.split.take() else {
            return Ok(());
        };
        let checkpoint = self.edits.checkpoint();
        if actions::split::settle(&mut self.editor(rule), &mut split).map_err(End::Pending)? {
            self.edits.split = Some((rule, split));
        }
        if !self.edits.since(checkpoint).is_empty() {
            self.edits.attribute_to(rule, checkpoint);
            for step in self
                .trace
                .iter_mut()
                .filter(|it| it.rule.number == rule.number)
            {
                step.outcome = Outcome::Changed;
            }
        }
        Ok(())
    }

    fn policies(&mut self) -> Result<(), End> {
        let review = self.setup.input.review;
        let update = self.setup.phase.update.as_ref();
        let reach = Reach::by_default(review);
        for (index, policy) in self.setup.input.policies.policies.iter().enumerate() {
            if !self.setup.phase.has_use_for(&policy.uses)
                || !reach.can_be_completed(&policy.uses, update)
            {
                self.skip(&policy.rules, self.why_no_use());
                continue;
            }
            let outside = reach::why_outside(&policy.scope, self.context());
            if let Some(why) = outside.map_err(End::Pending)? {
                self.skip(&policy.rules, why);
                continue;
            }
            if policy.uses.dedicates() {
                self.dedications.in_scope.push(index);
            }
            self.each(&policy.rules, reach, false)?;
        }
        if self.setup.phase.stage == (Stage::Validating { isolates: true }) {
            for (rule, refusal) in self.dedications.violations(self.setup.phase) {
                self.trace.retain(|step| {
                    step.rule.number != rule.number || step.outcome == Outcome::Audited
                });
                self.halt(rule, Halt::Deny(refusal), String::new())?;
            }
        }
        Ok(())
    }

    fn each(&mut self, rules: &'a [Rule], reach: Reach, audit: bool) -> Result<(), End> {
        let within = Inherited {
            reach,
            audit,
            even_if_old: false,
        };
        for rule in rules {
            if self.setup.phase.has_use_for(&rule.uses) {
                self.rule(rule, within)?;
            } else {
                self.skip(std::slice::from_ref(rule), self.why_no_use());
            }
        }
        Ok(())
    }

    /// A rule with nothing to do here is still judged if a match would keep a later one from running.
    fn first_of(&mut self, rules: &'a [Rule], reach: Reach, audit: bool) -> Result<(), End> {
        let is_update = self.setup.phase.update.is_some();
        let mut within = Inherited {
            reach,
            audit,
            even_if_old: is_update,
        };
        let is_useful = |rule: &Rule| self.setup.phase.has_use_for(&rule.uses);
        let last_useful = rules.iter().rposition(is_useful);
        let (judged, useless) = rules.split_at(last_useful.map_or(0, |last| last + 1));
        for (index, rule) in judged.iter().enumerate() {
            let matched = self.rule(rule, within)?;
            // An audit rule changes nothing, and so must not take the place of the rules after it.
            if rule.audit != audit {
                continue;
            }
            if matched {
                let later = rules.get(index + 1..).unwrap_or_default();
                self.skip(later, format_args!("{} matched first", rule.id));
                return Ok(());
            }
            if is_update && !within.reach.operation {
                match reach::matched_before(self.context(), rule) {
                    Ok(matched) => within.reach.operation = matched,
                    Err(halt) => self.halt(rule, halt, String::new())?,
                }
            }
        }
        self.skip(useless, self.why_no_use());
        Ok(())
    }

    /// Judges a rule's conditions and, if they hold, runs its actions or its members. Returns whether
    /// they held, which is what a `firstOf` goes by.
    fn rule(&mut self, rule: &'a Rule, within: Inherited) -> Result<bool, End> {
        if rule.audit && !within.audit {
            return self.audit(rule, within);
        }
        let context = self.context();
        let update = self.setup.phase.update.as_ref();
        let even_if_old = within.even_if_old
            || (!within.reach.is_full() && self.setup.phase.wants_old_matches(&rule.uses));
        let entered = match reach::enter(context, rule, within.reach, update, even_if_old) {
            Ok(entered) => entered,
            Err(halt) => {
                self.halt(rule, halt, String::new())?;
                return Ok(true);
            }
        };
        #[cfg(feature = "commands")]
        let reason = super::reason::if_asked(self.setup.input, context, rule, entered.is_some());
        #[cfg(not(feature = "commands"))]
        let reason = String::new();
        let Some(reach) = entered else {
            if self.setup.input.explain {
                self.record(rule, Outcome::NotMatched, reason);
            }
            return Ok(false);
        };
        match &rule.body {
            Body::Then(then) => self.then(rule, then, reach, reason)?,
            Body::Rules(members) => {
                self.record(rule, Outcome::Entered, reason);
                self.each(members, reach, within.audit)?;
            }
            Body::FirstOf(members) => {
                self.record(rule, Outcome::Entered, reason);
                self.first_of(members, reach, within.audit)?;
            }
        }
        Ok(true)
    }

    /// Runs the rule, and then takes back all that it did.
    fn audit(&mut self, rule: &'a Rule, mut within: Inherited) -> Result<bool, End> {
        let checkpoint = self.edits.checkpoint();
        within.audit = true;
        let matched = self.rule(rule, within);
        self.edits.rewind(checkpoint);
        if let Err(End::Pending(Pending::Unavailable(outage))) = &matched {
            self.warn_of_audit(rule, format_args!("could not be judged: {}", outage.cause));
            return Ok(false);
        }
        matched
    }

    fn then(
        &mut self,
        rule: &'a Rule,
        then: &'a Then,
        reach: Reach,
        mut reason: String,
    ) -> Result<(), End> {
        let checkpoint = self.edits.checkpoint();
        let warnings = self.messages.warnings.len();
        let done = self.act(rule, then, reach);
        for note in self.messages.notes.iter_mut().flat_map(std::mem::take) {
            if !reason.is_empty() {
                reason.push_str("; ");
            }
            reason.push_str(&note);
        }
        if let Err(halt) = done {
            return self.halt(rule, halt, reason);
        }
        let mut would_set = Vec::new();
        let outcome = match self.edits.since(checkpoint) {
            [] if rule.audit && self.messages.warnings.len() > warnings => Outcome::Audited,
            [] if reach.is_full() && self.setup.phase.has_use_for(&rule.uses) => Outcome::Matched,
            [] => Outcome::Entered,
            edits if rule.audit => {
                let mut paths = Vec::new();
                for edit in edits {
                    paths.push(patch::dotted(&edit.path));
                    would_set.extend(setting::added_by(edit).iter().map(ToString::to_string));
                }
                paths.dedup();
                self.warn_of_audit(rule, format_args!("would change {}", paths.join(", ")));
                Outcome::Audited
            }
            _ => {
                self.edits.attribute_to(rule, checkpoint);
                Outcome::Changed
            }
        };
        self.trace.push(Step {
            rule,
            outcome,
            reason,
            would_set,
        });
        Ok(())
    }

    fn act(&mut self, rule: &'a Rule, then: &'a Then, reach: Reach) -> Result<(), Halt> {
        for action in &then.actions {
            if self.setup.phase.lets_run(action.role(), reach) {
                actions::run(&mut self.editor(rule), action, then)?;
            }
        }
        Ok(())
    }

    fn editor(&mut self, rule: &'a Rule) -> Editor<'_, 'a> {
        Editor {
            rule,
            setup: self.setup,
            edits: &mut self.edits,
            dedications: &mut self.dedications,
            messages: &mut self.messages,
        }
    }

    /// Puts the rule's name on a denial. In audit mode it becomes a warning, and the walk goes on.
    fn halt(&mut self, rule: &'a Rule, halt: Halt, reason: String) -> Result<(), End> {
        match halt {
            Halt::Pending(pending) => Err(End::Pending(pending)),
            Halt::Deny(refusal) if rule.audit => {
                self.warn_of_audit(rule, format_args!("would deny: {refusal}"));
                self.record(rule, Outcome::Audited, reason);
                Ok(())
            }
            Halt::Deny(refusal) => {
                self.record(rule, Outcome::Denied, reason);
                Err(End::Denied(refusal.by(&rule.id)))
            }
        }
    }

    fn context(&self) -> RuleContext<'_> {
        self.setup.context(self.edits.draft.current())
    }

    fn warn_of_audit(&mut self, rule: &Rule, what: impl Display) {
        let warning = format!("rule {} (audit) {what}", rule.id);
        self.messages.warnings.push(warning);
    }

    fn record(&mut self, rule: &'a Rule, outcome: Outcome, reason: String) {
        self.trace.push(Step {
            rule,
            outcome,
            reason,
            would_set: Vec::new(),
        });
    }

    fn skip(&mut self, rules: &'a [Rule], why: impl Display) {
        if self.setup.input.explain {
            for rule in rules {
                self.record(rule, Outcome::Skipped, why.to_string());
            }
        }
    }

    fn why_no_use(&self) -> &'static str {
        match self.setup.phase.stage {
            Stage::MutatingOther if self.context().pod().claims_to_be_mirror() => {
                "mirror pods are not edited"
            }
            Stage::MutatingNewPod | Stage::MutatingOther => "nothing to do at /mutate",
            Stage::Validating { .. } => "nothing to do at /validate",
        }
    }
}
