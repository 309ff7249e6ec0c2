//! Affinity, spread constraints and gates: lists that a rule adds to without widening or repeating them.

use super::Halt;
use super::walk::Run;
use crate::document::Json;
use crate::kube::affinity::{self, PREFERRED, REQUIRED, REQUIRED_TERMS};
use crate::kube::patch::path;
use crate::policy::Rule;
use crate::policy::action::Then;

/// The lists under `affinity` whose items stand alone.
const PLAIN_LISTS: [[&str; 2]; 5] = [
    ["nodeAffinity", PREFERRED],
    ["podAffinity", REQUIRED],
    ["podAffinity", PREFERRED],
    ["podAntiAffinity", REQUIRED],
    ["podAntiAffinity", PREFERRED],
];

impl<'a> Run<'a, '_> {
    pub fn merge_affinity(&mut self, wanted: Json<'a>) -> Result<(), Halt> {
        let draft = &mut self.work.draft;
        if draft.current().at(&["spec", "affinity"]).is_null() {
            draft.set(path(&["spec", "affinity"]), wanted);
            return Ok(());
        }
        let terms = wanted.at(&["nodeAffinity", REQUIRED, "nodeSelectorTerms"]);
        if !terms.is_null() {
            let narrowed = match draft
                .current()
                .at(&["spec", "affinity", "nodeAffinity", REQUIRED])
            {
                Json::Null => Some(terms.clone()),
                own => affinity::narrow(own.get("nodeSelectorTerms").items(), terms.items())?
                    .map(Json::Array),
            };
            narrowed
                .into_iter()
                .for_each(|terms| draft.set(path(&REQUIRED_TERMS), terms));
        }
        for [kind, list] in PLAIN_LISTS {
            let place = ["spec", "affinity", kind, list];
            for term in wanted.at(&[kind, list]).items() {
                if !affinity::has(draft.current().at(&place).items(), term) {
                    draft.append(path(&place), term.clone());
                }
            }
        }
        Ok(())
    }

    /// The pod's own constraint on a topology key stands, whatever its `whenUnsatisfiable`.
    pub fn add_spread(&mut self, then: &Then, wanted: Json<'a>) {
        const PLACE: [&str; 2] = ["spec", "topologySpreadConstraints"];
        let own = self.work.draft.current().at(&PLACE).items();
        let mut wanted = wanted.into_items();
        wanted.retain(|wanted| {
            own.iter()
                .all(|own| own.text("topologyKey") != wanted.text("topologyKey"))
        });
        for constraint in wanted {
            let narrows = constraint.text("whenUnsatisfiable") == "DoNotSchedule";
            if !(narrows && self.spares_pinned(then, "a DoNotSchedule spread constraint")) {
                self.work.draft.append(path(&PLACE), constraint);
            }
        }
    }

    /// The API server refuses a gate on a pod that has a node.
    pub fn add_gate(&mut self, rule: &Rule, gate: Json<'a>) {
        let (pod, name) = (self.work.pod(), gate.text("name"));
        if pod.node_name().is_some() {
            self.warnings.push(format!(
                "rule {}: the gate {name} was left out, as the pod has a nodeName",
                rule.id
            ));
        } else if pod
            .spec()
            .get("schedulingGates")
            .items()
            .iter()
            .all(|own| own.text("name") != name)
        {
            self.work
                .draft
                .append(path(&["spec", "schedulingGates"]), gate);
        }
    }
}
