//! Name lists, in which `*` stands for any run of characters.

use std::fmt;

/// Names and patterns, any of which may match.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Globs {
    /// Sorted, so that a list of a thousand namespaces costs ten comparisons.
    names: Vec<String>,
    wildcards: Vec<String>,
    /// Whatever one of these does not match, matches.
    exceptions: Vec<Globs>,
}

impl Globs {
    pub fn new<'p>(patterns: impl IntoIterator<Item = &'p str>) -> Self {
        let mut globs = Self::default();
        globs.extend(patterns);
        globs
    }

    /// A list that matches every name that `listed` does not.
    pub fn except(listed: Self) -> Self {
        Self {
            exceptions: vec![listed],
            ..Self::default()
        }
    }

    /// Adds texts in which `*` means nothing.
    pub fn with_names(mut self, names: impl IntoIterator<Item = String>) -> Self {
        self.names.extend(names);
        self.extend([]);
        self
    }

    /// A list that matches every name that any of them matches.
    pub fn union<'g>(all: impl IntoIterator<Item = &'g Self>) -> Self {
        let mut union = Self::default();
        for globs in all {
            union.names.extend_from_slice(&globs.names);
            union.wildcards.extend_from_slice(&globs.wildcards);
            union.exceptions.extend_from_slice(&globs.exceptions);
        }
        union.extend([]);
        union
    }

    pub fn extend<'p>(&mut self, patterns: impl IntoIterator<Item = &'p str>) {
        for pattern in patterns {
            if pattern.contains('*') {
                self.wildcards.push(pattern.to_owned());
            } else {
                self.names.push(pattern.to_owned());
            }
        }
        for list in [&mut self.names, &mut self.wildcards] {
            list.sort_unstable();
            list.dedup();
        }
    }

    pub fn matches(&self, text: &str) -> bool {
        self.names_exactly(text)
            || self.wildcards.iter().any(|pattern| matches(pattern, text))
            || self.exceptions.iter().any(|listed| !listed.matches(text))
    }

    pub fn names_exactly(&self, text: &str) -> bool {
        self.names
            .binary_search_by(|name| name.as_str().cmp(text))
            .is_ok()
    }

    /// Whether it is sure to match every text that `pattern` does.
    pub fn covers(&self, pattern: &str) -> bool {
        self.names_exactly(pattern)
            || self.wildcards.iter().any(|own| matches(own, pattern))
            || self.exceptions.iter().any(|listed| !listed.meets(pattern))
    }

    /// Whether it may match some text that `pattern` does.
    pub fn meets(&self, pattern: &str) -> bool {
        if !pattern.contains('*') {
            return self.matches(pattern);
        }
        self.names
            .iter()
            .chain(&self.wildcards)
            .any(|own| overlap(own, pattern))
            || self.exceptions.iter().any(|listed| !listed.covers(pattern))
    }

    /// Whether some text may match both.
    pub fn overlaps(&self, other: &Self) -> bool {
        self.patterns().any(|pattern| other.meets(pattern))
            && other.patterns().any(|pattern| self.meets(pattern))
    }

    pub fn has_exceptions(&self) -> bool {
        !self.exceptions.is_empty()
    }

    /// Together they match all that it does, and with an exception more.
    pub fn patterns(&self) -> impl Iterator<Item = &str> {
        let listed = self.names.iter().chain(&self.wildcards).map(String::as_str);
        listed.chain(self.exceptions.first().map(|_| "*"))
    }

    pub fn is_empty(&self) -> bool {
        self.patterns().next().is_none()
    }

    /// The names, if the list has no wildcard.
    pub fn exact_names(&self) -> Option<&[String]> {
        (self.wildcards.is_empty() && !self.has_exceptions()).then_some(&self.names)
    }
}

pub fn matches(pattern: &str, text: &str) -> bool {
    let Some((prefix, rest)) = pattern.split_once('*') else {
        return pattern == text;
    };
    let (middle, suffix) = rest.rsplit_once('*').unwrap_or(("", rest));
    let Some(mut text) = text
        .strip_prefix(prefix)
        .and_then(|text| text.strip_suffix(suffix))
    else {
        return false;
    };
    for part in middle.split('*') {
        let Some((_, after)) = text.split_once(part) else {
            return false;
        };
        text = after;
    }
    true
}

/// Whether some text matches both patterns.
pub fn overlap(a: &str, b: &str) -> bool {
    fn ends(pattern: &str) -> Option<(&str, &str)> {
        Some((pattern.split_once('*')?.0, pattern.rsplit_once('*')?.1))
    }
    match (ends(a), ends(b)) {
        (Some((a_start, a_end)), Some((b_start, b_end))) => {
            (a_start.starts_with(b_start) || b_start.starts_with(a_start))
                && (a_end.ends_with(b_end) || b_end.ends_with(a_end))
        }
        _ => matches(a, b) || matches(b, a),
    }
}

impl fmt::Display for Globs {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let [listed] = &*self.exceptions {
            return write!(f, "except {listed}");
        }
        write!(
            f,
            "[{}]",
            self.patterns()
                .collect::<Vec<_>>()
                .join(", ")
                .escape_debug()
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_star_is_any_run_of_characters() {
        for (pattern, text) in [
            ("*", ""),
            ("kube-*", "kube-"),
            ("a*b*c", "abc"),
            ("*/*", "a/b/c"),
            ("*é*", "café"),
        ] {
            assert!(matches(pattern, text), "{pattern} {text}");
        }
        for (pattern, text) in [
            ("a", "ab"),
            ("a*a", "a"),
            ("a*b*c", "acb"),
            ("*b*a*", "ab"),
            ("a?", "ab"),
        ] {
            assert!(!matches(pattern, text), "{pattern} {text}");
        }
    }

    #[test]
    fn patterns_overlap_unless_their_ends_differ() {
        assert!(overlap("a/*", "*x") && overlap("a/*", "a/b") && overlap("a", "a"));
        assert!(!overlap("a/*", "b/*") && !overlap("*x", "*y") && !overlap("a", "b"));
    }
}
