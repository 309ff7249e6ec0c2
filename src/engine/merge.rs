//! Single values: what happens when the pod already has one.

use std::borrow::Cow;

use super::Halt;
use super::walk::Run;
use crate::document::{Json, quoted};
use crate::kube::meta::MAX_ANNOTATION_BYTES;
use crate::kube::patch::{self, Draft, Operation, Path, Segment, child, path};
use crate::kube::pod::{CONTAINER_LISTS, DEFAULT_SCHEDULER, Pod};
use crate::policy::Rule;
use crate::policy::action::{Field, OnConflict, PRIORITY_CLASS, RUNTIME_CLASS, SCHEDULER, Then};
use crate::policy::fragment::Fragment;
use crate::policy::template::Variable;

/// Fields that the API server worked out from a class before calling us. It refuses a pod on which they no
/// longer fit the class, and works them out again when they are gone.
const DERIVED: [(&str, &[&str]); 2] = [
    (PRIORITY_CLASS, &["priority", "preemptionPolicy"]),
    (RUNTIME_CLASS, &["overhead"]),
];

pub struct Work<'a> {
    pub draft: Draft<'a>,
    original: &'a Json<'a>,
    /// Values that a rule insists on, which a later rule cannot take back.
    locks: Vec<(Path<'a>, &'a Rule)>,
}

impl<'a> Work<'a> {
    pub fn new(original: &'a Json<'a>) -> Self {
        Self {
            draft: Draft::new(original),
            original,
            locks: Vec::new(),
        }
    }

    pub fn pod(&self) -> Pod<'_> {
        Pod(self.draft.current())
    }

    /// How far it has got, for [`Work::rewind`].
    pub fn mark(&self) -> (usize, usize) {
        (self.draft.operations().len(), self.locks.len())
    }

    pub fn rewind(&mut self, (edits, locks): (usize, usize)) {
        self.draft.rewind(edits);
        self.locks.truncate(locks);
    }

    pub fn finish(mut self) -> Vec<Operation<'a>> {
        for (class, fields) in DERIVED {
            if self.pod().spec().text(class) != self.original.get("spec").text(class) {
                fields
                    .iter()
                    .for_each(|field| self.draft.remove(path(&["spec", field])));
            }
        }
        self.draft.finish()
    }
}

/// One value that a rule wants at one place.
pub struct Setting<'a> {
    pub path: Path<'a>,
    pub value: Json<'a>,
    /// What the pod has there, unless that counts as unset.
    pub existing: Existing,
}

pub enum Existing {
    Unset,
    Same,
    /// As a message may show it.
    Other(String),
}

impl<'a> Run<'a, '_> {
    pub fn merge(
        &mut self,
        rule: &'a Rule,
        then: &'a Then,
        field: Field,
        fragment: &'a Fragment,
    ) -> Result<(), Halt> {
        let would_narrow = matches!(field, Field::NodeSelector | Field::Affinity);
        if would_narrow && self.spares_pinned(then, field.name()) {
            return Ok(());
        }
        let Some(wanted) =
            fragment.render(&|variable: &Variable| self.subject().value(variable))?
        else {
            self.note(|| format!("{} left out: an optional value is not set", field.name()));
            return Ok(());
        };
        match field {
            Field::Tolerations => self.tolerate(wanted.into_items()),
            Field::NodeSelector | Field::Tags(_) => {
                for (key, value) in wanted.into_entries() {
                    self.set_entry(rule, field, key, value, then.on_conflict)?;
                }
            }
            Field::Scalar(name) => {
                self.set_scalar(rule, name, wanted, then.on_conflict, |own| {
                    then.treat_as_unset.matches(own)
                })?
            }
            Field::Env => self.set_env(rule, wanted, then.on_conflict)?,
            Field::Affinity => self.merge_affinity(wanted)?,
            Field::Spread => self.add_spread(then, wanted),
            Field::Gates => wanted
                .into_items()
                .into_iter()
                .for_each(|gate| self.add_gate(rule, gate)),
        }
        Ok(self.work.draft.check_size()?)
    }

    /// A constraint that its node does not meet would only keep a pinned pod from running.
    pub fn spares_pinned(&mut self, then: &Then, what: &str) -> bool {
        let spares = !then.narrow_pinned && self.work.pod().is_pinned();
        if spares {
            self.note(|| {
                format!("{what} left out: the pod's node is already chosen (see narrowPinned)")
            });
        }
        spares
    }

    /// An entry of `nodeSelector`, `labels` or `annotations`.
    pub fn set_entry(
        &mut self,
        rule: &'a Rule,
        field: Field,
        key: Cow<'a, str>,
        value: Json<'a>,
        on_conflict: OnConflict,
    ) -> Result<(), Halt> {
        let map = [
            if field == Field::NodeSelector {
                "spec"
            } else {
                "metadata"
            },
            field.name(),
        ];
        let own = self
            .work
            .draft
            .current()
            .at(&map)
            .pairs()
            .filter(|(name, _)| *name == key)
            .last();
        let existing = compare(own.map(|(_, own)| own), &value);
        self.set(
            rule,
            Setting {
                path: child(path(&map), Segment::Key(key)),
                value,
                existing,
            },
            on_conflict,
        )?;
        let size = || {
            self.work
                .draft
                .current()
                .at(&map)
                .pairs()
                .map(|(key, value)| key.len() + value.len())
                .sum::<usize>()
        };
        if field.name() == "annotations" && size() > MAX_ANNOTATION_BYTES {
            return Err(format!(
                "the pod's annotations would exceed {} KiB",
                MAX_ANNOTATION_BYTES >> 10
            )
            .into());
        }
        Ok(())
    }

    pub fn set_scalar(
        &mut self,
        rule: &'a Rule,
        field: &'static str,
        value: Json<'a>,
        on_conflict: OnConflict,
        counts_as_unset: impl Fn(&str) -> bool,
    ) -> Result<(), Halt> {
        let (own, path) = (self.work.pod().spec().text(field), path(&["spec", field]));
        // The API server fills in the default scheduler before any webhook sees the pod.
        let is_unset = own.is_empty()
            || (field == SCHEDULER && own == DEFAULT_SCHEDULER)
            || counts_as_unset(own);
        let is_locked = self.work.locks.iter().any(|(locked, _)| *locked == path);
        let existing = compare(Some(own).filter(|_| is_locked || !is_unset), &value);
        self.set(
            rule,
            Setting {
                path,
                value,
                existing,
            },
            on_conflict,
        )
    }

    /// In every container and init container. `wanted` is a list as in a pod, or a map.
    fn set_env(
        &mut self,
        rule: &'a Rule,
        wanted: Json<'a>,
        on_conflict: OnConflict,
    ) -> Result<(), Halt> {
        let listed = wanted
            .items()
            .iter()
            .map(|variable| (variable.text("name"), variable.text("value")));
        for (name, value) in listed.chain(wanted.pairs()) {
            let fields = [("name", name), ("value", value)]
                .into_iter()
                .filter(|(_, text)| !text.is_empty());
            let variable =
                Json::object(fields.map(|(field, text)| (field, text.to_owned().into())));
            for list in CONTAINER_LISTS {
                for index in 0..self.work.pod().spec().get(list).items().len() {
                    let container = self.work.pod().spec().get(list).items().get(index);
                    let env = container.map_or(&[][..], |container| container.get("env").items());
                    // Of two entries with one name, the last counts.
                    let own = env
                        .iter()
                        .enumerate()
                        .rfind(|(_, own)| own.text("name") == name);
                    let existing = match own {
                        None => Existing::Unset,
                        Some((_, own))
                            if own.text("value") == value && own.get("valueFrom").is_null() =>
                        {
                            Existing::Same
                        }
                        // It may be a secret, and a denial is logged.
                        Some(_) => Existing::Other("another value".to_owned()),
                    };
                    let place = own.map_or(env.len(), |(position, _)| position);
                    let env_path = child(
                        child(path(&["spec", list]), Segment::Index(index)),
                        Segment::Key("env".into()),
                    );
                    let setting = Setting {
                        path: child(env_path, Segment::Index(place)),
                        value: variable.clone(),
                        existing,
                    };
                    self.set(rule, setting, on_conflict)?;
                }
            }
        }
        Ok(())
    }

    fn set(
        &mut self,
        rule: &'a Rule,
        Setting {
            path,
            value,
            existing,
        }: Setting<'a>,
        on_conflict: OnConflict,
    ) -> Result<(), Halt> {
        let lock = (on_conflict == OnConflict::Deny).then(|| (path.clone(), rule));
        let place = || patch::dotted(&path);
        match (existing, on_conflict) {
            (Existing::Same, _) => {}
            (Existing::Unset, _) => self.work.draft.set(path, value),
            (Existing::Other(own), OnConflict::Keep) => {
                self.note(|| format!("{} kept as {own}", place()))
            }
            (Existing::Other(own), _) => {
                match self.work.locks.iter().find(|(locked, _)| *locked == path) {
                    Some((_, holder)) => {
                        return Err(format!(
                            "{} must be {value}, but rule {} requires {own}",
                            place(),
                            holder.id
                        )
                        .into());
                    }
                    None if lock.is_some() => {
                        return Err(
                            format!("{} must be {value}, but the pod has {own}", place()).into(),
                        );
                    }
                    None => self.work.draft.set(path, value),
                }
            }
        }
        self.work.locks.extend(lock);
        Ok(self.work.draft.check_size()?)
    }
}

fn compare(own: Option<&str>, wanted: &Json) -> Existing {
    match own {
        None => Existing::Unset,
        Some(_) if own == wanted.as_str() => Existing::Same,
        Some(own) => Existing::Other(quoted(own)),
    }
}
