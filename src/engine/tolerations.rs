//! Adds tolerations, none twice, and each where it takes effect.

use std::collections::BTreeMap;

use super::Halt;
use super::walk::Run;
use crate::document::{Json, quoted};
use crate::kube::patch::{Segment, child, path};
use crate::kube::toleration::{DEFAULTS, Taint, Toleration};
use crate::policy::Rule;
use crate::policy::action::Range;
use crate::policy::template::Variable;

impl<'a> Run<'a, '_> {
    /// The pod's own are read once, since a pod can make both lists long.
    pub fn tolerate(&mut self, mut wanted: Vec<Json<'a>>) {
        let mut missing = BTreeMap::new();
        for (index, json) in wanted.iter().enumerate() {
            missing.entry(Toleration::of(json)).or_insert(index);
        }
        self.work
            .pod()
            .tolerations()
            .for_each(|own| _ = missing.remove(&own));
        let mut missing: Vec<usize> = missing.into_values().collect();
        missing.sort_unstable();
        for index in missing {
            let mut fields = wanted
                .get_mut(index)
                .map(std::mem::take)
                .unwrap_or_default()
                .into_entries();
            fields.retain(|(_, value)| value.as_str() != Some(""));
            let json = Json::Object(fields);
            if let Some(place) = self.place_for(Toleration::of(&json)) {
                self.work
                    .draft
                    .set(child(path(&["spec", "tolerations"]), place), json);
            }
        }
    }

    /// Eviction heeds only the first toleration that matches, so one after the API server's default would do
    /// nothing. It takes the default's place.
    fn place_for(&self, wanted: Toleration) -> Option<Segment<'a>> {
        let is_alike = |other: Toleration| other.key == wanted.key && other.effect == wanted.effect;
        let hides = |default: &Toleration| {
            is_alike(*default)
                && wanted.tolerates(Taint {
                    key: default.key,
                    value: "",
                    effect: default.effect,
                })
        };
        let Some(default) = DEFAULTS.into_iter().find(hides) else {
            return Some(Segment::End);
        };
        let mut own = self.work.pod().tolerations();
        if wanted == default {
            // If an earlier rule replaced it, it must not come back on a second pass.
            return (!own.any(is_alike)).then_some(Segment::End);
        }
        Some(
            own.position(|own| own == default)
                .map_or(Segment::End, Segment::Index),
        )
    }

    pub fn toleration_range(&mut self, rule: &Rule, range: &Range) -> Result<(), Halt> {
        let resolve = |variable: &Variable| self.subject().value(variable);
        let Some((key, down_to)) = range
            .key
            .render(&resolve)?
            .zip(range.down_to.render(&resolve)?)
        else {
            return Ok(());
        };
        let lowest = down_to
            .parse::<i64>()
            .ok()
            .filter(|lowest| *lowest >= range.min);
        let lowest = lowest.ok_or_else(|| {
            format!(
                "{}: {} is below {}",
                range.down_to,
                quoted(&down_to),
                range.min
            )
        })?;
        if lowest > range.from {
            let warning = format!(
                "rule {}: no {key} taint is tolerated, as {lowest} is above {}",
                rule.id, range.from
            );
            self.warnings.push(warning);
        }
        let numbers = (lowest..=range.from).rev();
        self.tolerate(
            numbers
                .map(|number| Toleration::equal(&key, &number.to_string(), &range.effect).to_json())
                .collect(),
        );
        Ok(())
    }
}
