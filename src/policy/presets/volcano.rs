//! Translates Volcano's `volcano-admission.conf` into a native policy.
//!
//! What Volcano ignores gives a warning. What makes it drop the whole file is an error.

use super::foreign;
use crate::document::shape::Shape;
use crate::document::{self, Content, Json, Node, Position, Problems, Scalar};
use crate::kube::meta::syntax;
use crate::kube::scheduling::affinity;
use crate::policy::language::grammar::{self, API_VERSION};
use crate::policy::language::pod_grammar::{AFFINITY, TOLERATIONS};

const GROUP_ANNOTATION: &str = "volcano.sh/resource-group";
const GROUP_FIELDS: [&str; 6] = [
    "resourceGroup",
    "object",
    "schedulerName",
    "labels",
    "tolerations",
    "affinity",
];

pub fn translate(config: &Node, warnings: &mut Problems) -> Result<Node, Problems> {
    let mut translator = Translator {
        warnings,
        errors: Vec::new(),
    };
    translator.note_unknown(config, &["resourceGroups"]);
    let groups = translator
        .expect(config.get("resourceGroups"), Node::is_list, "a list")
        .items();
    let rules: Vec<Node> = groups
        .iter()
        .zip(1..)
        .map(|(group, number)| translator.group(group, number))
        .collect();
    let at = config.at;
    if rules.is_empty() {
        translator
            .warnings
            .push(config.problem("no resourceGroups, so no pod is placed"));
    }
    let first_of = Node::map(
        at,
        [
            ("name", Node::string(at, "groups")),
            ("firstOf", Node::list(at, rules)),
        ],
    );
    let header = [
        ("apiVersion", API_VERSION),
        ("kind", "Policy"),
        ("name", "volcano"),
    ];
    let fields = header
        .map(|(key, text)| (key, Node::string(at, text)))
        .into_iter();
    let policy = Node::map(at, fields.chain([("rules", Node::list(at, [first_of]))]));
    if translator.errors.is_empty() {
        Ok(policy)
    } else {
        Err(translator.errors)
    }
}

/// Gathers what is wrong while it translates.
struct Translator<'w> {
    warnings: &'w mut Problems,
    errors: Problems,
}

impl Translator<'_> {
    fn group(&mut self, group: &Node, number: usize) -> Node {
        let group = self.expect(group, Node::is_map, "a map");
        self.note_unknown(group, &GROUP_FIELDS);
        let at = group.at;
        let name = self.text(group.get("resourceGroup"));
        let rule = |name: &str, fields: Vec<(&str, Node)>| {
            Node::map(
                at,
                [("name", Node::string(at, name))].into_iter().chain(fields),
            )
        };
        let mut members = vec![rule("placement", vec![("then", self.placement(group))])];
        if let Some(affinity) = self.affinity(group.get("affinity")) {
            let has_affinity = Node::map(at, [("pod", Node::map(at, [("hasAffinity", yes(at))]))]);
            let then = Node::map(at, [("affinity", affinity), ("narrowPinned", yes(at))]);
            members.push(rule(
                "affinity",
                vec![("unless", has_affinity), ("then", then)],
            ));
        }
        // Groups may share a name or have none; rules may not.
        let rule_name = Some(format!("{number}-{name}"))
            .filter(|rule_name| !name.is_empty() && grammar::name(rule_name).is_ok());
        let fields = vec![
            ("when", self.when(group, name)),
            ("rules", Node::list(at, members)),
        ];
        rule(&rule_name.unwrap_or(number.to_string()), fields)
    }

    fn when(&mut self, group: &Node, name: &str) -> Node {
        let object = self.expect(group.get("object"), Node::is_map, "a map");
        self.note_unknown(object, &["key", "value"]);
        let at = group.at;
        let entries = self.expect(object.get("value"), Node::is_list, "a list");
        for entry in entries.items() {
            self.text(entry);
        }
        let key = self.text(object.get("key"));
        if key == "namespace" {
            return Node::map(
                at,
                [(
                    "namespace",
                    Node::map(at, [("names", foreign::namespaces(entries, self.warnings))]),
                )],
            );
        }
        if !matches!(key, "annotation" | "") {
            self.warnings.push(
                object
                    .get("key")
                    .problem("not \"namespace\" or \"annotation\", so this group never matches"),
            );
            return Node::list(at, []);
        }
        let mut pairs: Vec<(String, String)> = entries
            .items()
            .iter()
            .flat_map(|entry| self.pairs(entry))
            .collect();
        if key.is_empty() {
            pairs.push((GROUP_ANNOTATION.to_owned(), name.to_owned()));
        }
        let clauses = pairs.iter().map(|(key, value)| {
            let selector = Node::map(
                at,
                [(
                    "matchLabels",
                    Node::map(at, [(&**key, Node::string(at, value))]),
                )],
            );
            Node::map(at, [("pod", Node::map(at, [("annotations", selector)]))])
        });
        Node::list(at, clauses)
    }

    /// Each entry is a string that holds a YAML map of annotations.
    fn pairs(&mut self, entry: &Node) -> Vec<(String, String)> {
        let is_flat = |map: &Node| {
            map.is_map()
                && map
                    .entries()
                    .iter()
                    .all(|(_, value)| value.is_scalar() || value.is_null())
        };
        let Some(map) = document::parse_one(entry.text()).ok().filter(is_flat) else {
            let why = if cfg!(feature = "yaml") {
                "of the form \"key: value\""
            } else {
                "JSON, and this build reads no YAML"
            };
            let problem = entry.problem(format!(
                "{} is not {why}, and never matches",
                entry.describe()
            ));
            if cfg!(feature = "yaml") {
                self.warnings.push(problem)
            } else {
                self.errors.push(problem)
            }
            return Vec::new();
        };
        let mut pairs = Vec::new();
        for (key, value) in map.entries() {
            match syntax::annotation_key(key.text()) {
                Ok(()) => pairs.push((key.text().to_owned(), value.text().to_owned())),
                Err(why) => self.warnings.push(entry.problem(why)),
            }
        }
        pairs
    }

    fn placement(&mut self, group: &Node) -> Node {
        let at = group.at;
        let labels = self.expect(group.get("labels"), Node::is_map, "a map");
        let selector = labels
            .entries()
            .iter()
            .map(|(key, value)| (key.text(), literal(value.at, self.text(value))));
        let selector = Node::map(labels.at, selector);
        let tolerations = self.expect(group.get("tolerations"), Node::is_list, "a list");
        let scheduler = group.get("schedulerName");
        let mut fields = Vec::new();
        if !labels.entries().is_empty() {
            fields.push(("nodeSelector", selector));
        }
        if !tolerations.items().is_empty() {
            fields.push(("tolerations", self.known_part(tolerations, &TOLERATIONS)));
        }
        if !self.text(scheduler).is_empty() {
            fields.push(("schedulerName", literal(scheduler.at, scheduler.text())));
        }
        fields.push(("onConflict", Node::string(at, "override")));
        fields.push(("narrowPinned", yes(at)));
        Node::map(at, fields)
    }

    /// A string that holds the affinity as JSON.
    fn affinity(&mut self, node: &Node) -> Option<Node> {
        let text = Some(self.text(node)).filter(|text| !text.is_empty())?;
        let parsed = document::View::Whole.read(text).ok();
        let parsed = parsed.filter(|json| affinity::view().check(json).is_ok());
        if parsed.is_none() {
            self.warnings
                .push(node.problem("not an affinity in JSON, so it is left out"));
        }
        let json = parsed.map(|json| {
            if json.is_null() {
                Json::Object(Vec::new())
            } else {
                json
            }
        })?;
        Some(self.known_part(&Node::from_json(node.at, &json), &AFFINITY))
    }

    /// As Go decodes it: field names in any case, with nulls and unknown fields left out.
    fn known_part(&mut self, node: &Node, shape: &Shape) -> Node {
        let content = match (shape.resolve(node), &node.content) {
            (Shape::Template(_), Content::Scalar(text, _)) => return literal(node.at, text),
            (Shape::List(item), Content::List(items)) => Content::List(
                items
                    .iter()
                    .map(|node| self.known_part(node, item))
                    .collect(),
            ),
            (Shape::Record(record), Content::Map(entries)) => {
                let mut kept: Vec<(&str, Node)> = Vec::new();
                for (key, value) in entries.iter().filter(|(_, value)| !value.is_null()) {
                    match record
                        .fields
                        .iter()
                        .find(|field| field.name.eq_ignore_ascii_case(key.text()))
                    {
                        Some(field) => {
                            kept.retain(|(name, _)| *name != field.name);
                            kept.push((field.name, self.known_part(value, field.shape)));
                        }
                        None => self.ignore(key),
                    }
                }
                return Node::map(node.at, kept);
            }
            (_, content) => content.clone(),
        };
        Node {
            at: node.at,
            content,
        }
    }

    fn text<'n>(&mut self, node: &'n Node) -> &'n str {
        self.expect(
            node,
            Node::is_scalar,
            "a string (in quotes, if it has a colon or a brace)",
        )
        .text()
    }

    fn expect<'n>(&mut self, node: &'n Node, is_right: fn(&Node) -> bool, what: &str) -> &'n Node {
        if !node.is_null() && !is_right(node) {
            self.errors
                .push(node.problem(format!("expected {what}, found {}", node.describe())));
        }
        node
    }

    fn note_unknown(&mut self, map: &Node, known: &[&str]) {
        for (key, _) in map.entries() {
            if !known.contains(&key.text()) {
                self.ignore(key);
            }
        }
    }

    fn ignore(&mut self, key: &Node) {
        self.warnings
            .push(key.problem(format!("unknown field {} is ignored", key.describe())));
    }
}

/// A text in which no `$(...)` is filled in, as Volcano substitutes nothing.
fn literal(at: Position, text: &str) -> Node {
    Node::string(at, text.replace("$(", "$$("))
}

fn yes(at: Position) -> Node {
    Node {
        at,
        content: Content::Scalar("true".to_owned(), Scalar::Bool(true)),
    }
}
