//! Finds which of many selectors match a pod, without trying each.

use std::collections::HashMap;

use crate::kube::meta::selector::{Operator, Selector};

/// Selectors, each in a namespace and with a value.
pub struct SelectorIndex<T> {
    entries: Vec<(Selector, T)>,
    /// By namespace, and then by a label that the selector needs. Those that need none are under an empty text.
    by_label: HashMap<String, HashMap<String, Vec<usize>>>,
}

impl<T> Default for SelectorIndex<T> {
    fn default() -> Self {
        Self {
            entries: Vec::new(),
            by_label: HashMap::new(),
        }
    }
}

impl<T> SelectorIndex<T> {
    pub fn add(&mut self, namespace: &str, selector: Selector, value: T) {
        let by_label = self.by_label.entry(namespace.to_owned()).or_default();
        let mut choices = Vec::new();
        for need in &selector.0 {
            if let Operator::In(values) = &need.operator {
                choices.push(Vec::from_iter(
                    values.iter().map(|value| format!("{}={value}", need.key)),
                ));
            }
        }
        let crowd = |labels: &Vec<String>| {
            labels
                .iter()
                .filter_map(|it| by_label.get(it))
                .map(Vec::len)
                .sum::<usize>()
        };
        for label in choices
            .into_iter()
            .min_by_key(crowd)
            .unwrap_or(vec![String::new()])
        {
            by_label.entry(label).or_default().push(self.entries.len());
        }
        self.entries.push((selector, value));
    }

    /// In the order in which they were added.
    pub fn matching(&self, namespace: &str, labels: &[(&str, &str)]) -> Vec<&(Selector, T)> {
        let Some(by_label) = self.by_label.get(namespace) else {
            return Vec::new();
        };
        let texts = labels
            .iter()
            .map(|(key, value)| format!("{key}={value}"))
            .chain([String::new()]);
        let mut found: Vec<usize> = texts
            .filter_map(|it| by_label.get(&it))
            .flatten()
            .copied()
            .collect();
        found.sort_unstable();
        found.dedup();
        let label = |key: &str| {
            labels
                .iter()
                .find(|(own, _)| *own == key)
                .map(|(_, value)| *value)
        };
        found
            .into_iter()
            .filter_map(|it| self.entries.get(it))
            .filter(|(selector, _)| selector.matches(label))
            .collect()
    }
}
