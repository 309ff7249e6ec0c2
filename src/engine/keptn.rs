//! Carries out the `keptn` action's plan on the pod.

use super::Halt;
use super::facts::Want;
use super::walk::Run;
use crate::document::Json;
use crate::keptn::{self, Hold, Refusal};
use crate::kube::reply::Denial;
use crate::kube::selector::Tags;
use crate::policy::Rule;
use crate::policy::action::{Field, Keptn, OnConflict, SCHEDULER};

impl<'a> Run<'a, '_> {
    pub fn keptn(&mut self, rule: &'a Rule, settings: &Keptn) -> Result<(), Halt> {
        if !keptn::is_enabled(self.subject().namespace()?) {
            self.note(|| "the namespace has not enabled Keptn".to_owned());
            return Ok(());
        }
        // A cached parent would give the version from before a rollout.
        let read = |workload, name: &str| {
            self.facts.get(Want::Fresh {
                workload,
                name: name.to_owned(),
            })
        };
        let plan = keptn::plan(
            settings,
            self.question.review.namespace(),
            self.work.pod(),
            read,
        );
        let plan = plan.map_err(|refusal| match refusal {
            Refusal::Invalid(message) => Halt::Deny(Denial { code: 400, message }),
            Refusal::Unread(halt) => halt,
        })?;
        let Some(plan) = plan else {
            self.note(|| "Keptn does not manage this pod".to_owned());
            return Ok(());
        };
        for (key, value) in plan.annotations {
            self.set_entry(
                rule,
                Field::Tags(Tags::Annotations),
                key.into(),
                value.into(),
                OnConflict::Override,
            )?;
        }
        match plan.hold {
            Hold::Gate(name) => self.add_gate(rule, Json::object([("name", name.into())])),
            Hold::Scheduler(name) => {
                self.set_scalar(rule, SCHEDULER, name.into(), OnConflict::Override, |_| {
                    false
                })?
            }
        }
        self.effects.extend(plan.effects);
        Ok(())
    }
}
