//! Walks the rules in order, and keeps the trace.

use super::condition::Subject;
use super::facts::{Facts, Want};
use super::isolation::Claim;
use super::merge::Work;
use super::reach::{self, Reach, Update};
use super::{Decision, Endpoint, Halt, Outcome, Pending, Question, Step, reason};
use crate::document::quoted;
use crate::keptn::effect::Effect;
use crate::kube::pod::Pod;
use crate::kube::reply::{Denial, Verdict};
use crate::kube::selector::Tags;
use crate::kube::{meta, patch};
use crate::policy::action::{Action, Then};
use crate::policy::template::{Template, Variable};
use crate::policy::{Body, Rule, Scope, Uses};

pub struct Run<'a, 'f> {
    pub question: Question<'a>,
    pub facts: &'f Facts,
    pub work: Work<'a>,
    pub update: Option<Update>,
    pub claims: Vec<Claim<'a>>,
    pub effects: Vec<Effect>,
    pub warnings: Vec<String>,
    pub trace: Vec<Step<'a>>,
    /// Whether this request is one that gets edits.
    pub edits: bool,
    /// Whether `/validate` has to know whose pod this is.
    pub needs_owner: bool,
    /// What the rule in hand left undone, for an explanation.
    pub notes: Vec<String>,
    auditing: bool,
}

impl<'a, 'f> Run<'a, 'f> {
    pub fn new(question: Question<'a>, facts: &'f Facts) -> Self {
        let review = question.review;
        let edits = question.endpoint == Endpoint::Mutate && review.creates_pod();
        Self {
            question,
            facts,
            work: Work::new(review.subject()),
            update: Update::of(review),
            claims: Vec::new(),
            effects: Vec::new(),
            warnings: Vec::new(),
            trace: Vec::new(),
            edits: edits && !Pod(&review.object).claims_to_be_mirror(),
            needs_owner: false,
            notes: Vec::new(),
            auditing: false,
        }
    }

    pub fn decide(mut self) -> Result<Decision<'a>, Pending> {
        self.needs_owner = self.isolation_applies();
        let verdict = match self.policies() {
            Ok(()) => Verdict::Allow(self.work.finish()),
            Err(Halt::Deny(denial)) => {
                self.effects.clear();
                Verdict::Deny(denial)
            }
            Err(Halt::Need(want)) => return Err(Pending::Need(want)),
            Err(Halt::Unavailable(why)) => return Err(Pending::Unavailable(why)),
        };
        Ok(Decision {
            verdict,
            warnings: self.warnings,
            effects: self.effects,
            trace: self.trace,
        })
    }

    pub fn subject(&self) -> Subject<'_> {
        Subject {
            review: self.question.review,
            facts: self.facts,
            object: self.work.draft.current(),
        }
    }

    fn policies(&mut self) -> Result<(), Halt> {
        let reach = Reach::by_default(self.question.review);
        let mut in_scope = Vec::new();
        for (index, policy) in self.question.policies.policies.iter().enumerate() {
            if !self.has_use_for(policy.uses)
                || !reach.can_be_completed(policy.uses, self.update.as_ref())
            {
                self.skip(&policy.rules, self.why_no_use());
            } else if let Some(why) = self.why_out_of_scope(&policy.scope)? {
                self.skip(&policy.rules, why);
            } else {
                in_scope.extend(policy.uses.dedicates.then_some(index));
                self.each(&policy.rules, reach)?;
            }
        }
        if self.needs_owner {
            self.enforce_isolation(&in_scope)
        } else {
            Ok(())
        }
    }

    /// A scope that cannot read its namespace lets the policy run: a failure must not be a way around it.
    fn why_out_of_scope(&self, scope: &Scope) -> Result<Option<String>, Halt> {
        let review = self.question.review;
        let name = review.namespace();
        if !name.is_empty() && scope.excluded.matches(name) {
            return Ok(Some(format!(
                "out of scope: namespace {} is excluded",
                quoted(name)
            )));
        }
        let is_selected = if review.writes_namespace() {
            scope
                .selector
                .matches(|key| meta::tag(&review.object, Tags::Labels, key))
        } else if name.is_empty() || scope.selector.0.is_empty() {
            true
        } else {
            match self.facts.get(Want::Namespace) {
                Ok(Some(namespace)) => scope
                    .selector
                    .matches(|key| namespace.tag(Tags::Labels, key)),
                Err(need @ Halt::Need(_)) => return Err(need),
                Ok(None) | Err(_) => true,
            }
        };
        Ok((!is_selected).then(|| {
            format!(
                "out of scope: namespace {} does not match {}",
                quoted(name),
                scope.selector
            )
        }))
    }

    fn has_use_for(&self, uses: Uses) -> bool {
        let validates = self.question.endpoint == Endpoint::Validate;
        uses.warns
            || (uses.edits && self.edits)
            || (uses.denies && validates)
            || (uses.dedicates && self.needs_owner)
    }

    fn why_no_use(&self) -> &'static str {
        match self.question.endpoint {
            Endpoint::Mutate if self.subject().pod().claims_to_be_mirror() => {
                "mirror pods are not edited"
            }
            Endpoint::Mutate => "nothing to do at /mutate",
            Endpoint::Validate => "nothing to do at /validate",
        }
    }

    fn each(&mut self, rules: &'a [Rule], reach: Reach) -> Result<(), Halt> {
        for rule in rules {
            match self.has_use_for(rule.uses) {
                true => _ = self.rule(rule, reach, false)?,
                false => self.skip(std::slice::from_ref(rule), self.why_no_use()),
            }
        }
        Ok(())
    }

    /// A rule with nothing to do here is still judged if a match would keep a later one from running.
    fn first_of(&mut self, rules: &'a [Rule], mut reach: Reach) -> Result<(), Halt> {
        let useful = rules
            .iter()
            .rposition(|rule| self.has_use_for(rule.uses))
            .map_or(0, |last| last + 1);
        let mut rest = rules;
        while let (Some((rule, later)), true) =
            (rest.split_first(), rules.len() - rest.len() < useful)
        {
            rest = later;
            // An audit rule changes nothing, and so must not take the place of the rules after it.
            let takes_the_place = rule.audit == self.auditing;
            if self.rule(rule, reach, self.update.is_some())? && takes_the_place {
                self.skip(rest, format_args!("{} matched first", rule.id));
                return Ok(());
            }
            if self.update.is_some() && takes_the_place && !reach.operation {
                reach.operation = reach::matched_before(self.subject(), rule)?;
            }
        }
        self.skip(rest, self.why_no_use());
        Ok(())
    }

    /// Returns whether it matched.
    fn rule(&mut self, rule: &'a Rule, outer: Reach, even_if_old: bool) -> Result<bool, Halt> {
        if rule.audit && !self.auditing {
            return self.audit(rule, outer, even_if_old);
        }
        // These two actions look at what an update brings for themselves.
        let even_if_old = even_if_old
            || (rule.uses.dedicates && self.needs_owner)
            || self.in_tree_sees_update(rule);
        let entered = reach::enter(
            self.subject(),
            rule,
            outer,
            self.update.as_ref(),
            even_if_old,
        );
        let explain = self.question.explain && entered.is_ok();
        let reason =
            explain.then(|| reason::of_rule(self.subject(), rule, matches!(entered, Ok(Some(_)))));
        let reason = reason.unwrap_or_default();
        match (entered, &rule.body) {
            (Err(halt), _) => self.halt(rule, halt, reason)?,
            (Ok(None), _) => {
                self.trace.extend(explain.then_some(Step {
                    rule,
                    outcome: Outcome::NotMatched,
                    reason,
                }));
                return Ok(false);
            }
            (Ok(Some(reach)), Body::Then(then)) => self.then(rule, then, reach, reason)?,
            (Ok(Some(reach)), Body::Rules(members) | Body::FirstOf(members)) => {
                self.trace.push(Step {
                    rule,
                    outcome: Outcome::Entered,
                    reason,
                });
                match rule.body {
                    Body::FirstOf(_) => self.first_of(members, reach)?,
                    _ => self.each(members, reach)?,
                }
            }
        }
        Ok(true)
    }

    /// Runs the rule, and then takes back all that it did.
    fn audit(&mut self, rule: &'a Rule, outer: Reach, even_if_old: bool) -> Result<bool, Halt> {
        let (mark, effects) = (self.work.mark(), self.effects.len());
        self.auditing = true;
        let matched = self.rule(rule, outer, even_if_old);
        self.auditing = false;
        self.work.rewind(mark);
        self.effects.truncate(effects);
        match matched {
            Err(Halt::Unavailable(why)) => {
                self.warnings.push(format!(
                    "rule {} (audit) could not be judged: {}",
                    rule.id, why.cause
                ));
                Ok(false)
            }
            matched => matched,
        }
    }

    fn then(
        &mut self,
        rule: &'a Rule,
        then: &'a Then,
        reach: Reach,
        mut reason: String,
    ) -> Result<(), Halt> {
        let edits_before = self.work.draft.operations().len();
        let done = then
            .actions
            .iter()
            .try_for_each(|action| self.act(rule, then, action, reach));
        for note in self.notes.drain(..) {
            reason.extend([if reason.is_empty() { "" } else { "; " }, &note]);
        }
        if let Err(halt) = done {
            return self.halt(rule, halt, reason);
        }
        let outcome = match self
            .work
            .draft
            .operations()
            .get(edits_before..)
            .unwrap_or_default()
        {
            [] if reach.is_full() && self.has_use_for(rule.uses) => Outcome::Matched,
            [] => Outcome::Entered,
            edits if self.auditing => {
                let mut paths: Vec<String> =
                    edits.iter().map(|edit| patch::dotted(&edit.path)).collect();
                paths.dedup();
                self.warnings.push(format!(
                    "rule {} (audit) would change {}",
                    rule.id,
                    paths.join(", ")
                ));
                Outcome::Audited
            }
            _ => Outcome::Changed,
        };
        self.trace.push(Step {
            rule,
            outcome,
            reason,
        });
        Ok(())
    }

    fn act(
        &mut self,
        rule: &'a Rule,
        then: &'a Then,
        action: &'a Action,
        reach: Reach,
    ) -> Result<(), Halt> {
        let validates = self.question.endpoint == Endpoint::Validate;
        match action {
            Action::Dedicate(dedicate) if self.edits || self.needs_owner => {
                self.dedicate(rule, dedicate)
            }
            Action::InTree(plugins) if reach.resource => self.in_tree(rule, plugins),
            _ if !reach.is_full() => Ok(()),
            Action::Warn(text) => {
                let warning = self
                    .message(text)?
                    .map(|text| format!("rule {}: {text}", rule.id));
                self.warnings.extend(warning);
                Ok(())
            }
            Action::Deny(text) if validates => Err(self
                .message(text)?
                .unwrap_or_else(|| "denied".to_owned())
                .into()),
            Action::Merge(field, fragment) if self.edits => {
                self.merge(rule, then, *field, fragment)
            }
            Action::TolerationRange(range) if self.edits => self.toleration_range(rule, range),
            Action::Keptn(settings) if self.edits => self.keptn(rule, settings),
            _ => Ok(()),
        }
    }

    /// A message is worth giving even with a gap in it.
    fn message(&self, text: &Template) -> Result<Option<String>, Halt> {
        let resolve = |variable: &Variable| match self.subject().find_value(variable) {
            Ok(None) if variable.optional => Ok(None),
            Ok(None) | Err(Halt::Deny(_) | Halt::Unavailable(_)) => Ok(Some("(unset)".to_owned())),
            found => found,
        };
        Ok(text.render(&resolve)?.map(|text| text.into_owned()))
    }

    /// Puts the rule's name on a denial. In audit mode it becomes a warning, and the walk goes on.
    pub fn halt(&mut self, rule: &'a Rule, halt: Halt, reason: String) -> Result<(), Halt> {
        let Halt::Deny(Denial { code, message }) = halt else {
            return Err(halt);
        };
        if rule.audit {
            self.warnings
                .push(format!("rule {} (audit) would deny: {message}", rule.id));
            self.trace.push(Step {
                rule,
                outcome: Outcome::Audited,
                reason,
            });
            return Ok(());
        }
        self.trace.push(Step {
            rule,
            outcome: Outcome::Denied,
            reason,
        });
        Err(Halt::Deny(Denial {
            code,
            message: format!("rule {}: {message}", rule.id),
        }))
    }

    pub fn note(&mut self, note: impl FnOnce() -> String) {
        if self.question.explain {
            self.notes.push(note());
        }
    }

    fn skip(&mut self, rules: &'a [Rule], why: impl std::fmt::Display) {
        if self.question.explain {
            self.trace.extend(rules.iter().map(|rule| Step {
                rule,
                outcome: Outcome::Skipped,
                reason: why.to_string(),
            }));
        }
    }
}
