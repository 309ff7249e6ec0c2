//! Translates Volcano's `volcano-admission.conf` into a native policy.
//!
//! What Volcano ignores gives a warning. What makes it drop the whole file is an error.

use crate::document::shape::Shape;
use crate::document::{self, Content, Json, Node, Position, Problems};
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
    let groups = translator.list(config.get("resourceGroups"));
    let mut rules = Vec::new();
    for (group, number) in groups.items().iter().zip(1..) {
        rules.push(translator.group(group, number));
    }
    if !translator.errors.is_empty() {
        return Err(translator.errors);
    }
    if rules.is_empty() {
        warnings.push(config.problem("no resourceGroups, so no pod is placed"));
    }
    let at = config.at;
    let first_of = rule(at, "groups", [("firstOf", Node::list(at, rules))]);
    let fields = [
        ("apiVersion", Node::string(at, API_VERSION)),
        ("kind", Node::string(at, "Policy")),
        ("name", Node::string(at, "volcano")),
        ("rules", Node::list(at, [first_of])),
    ];
    Ok(Node::map(at, fields))
}

fn rule<const N: usize>(at: Position, name: &str, fields: [(&str, Node); N]) -> Node {
    let name = ("name", Node::string(at, name));
    Node::map(at, [name].into_iter().chain(fields))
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
        let mut members = vec![rule(at, "placement", [("then", self.placement(group))])];
        if let Some(affinity) = self.affinity(group.get("affinity")) {
            let unless = yes(at).under(&["pod", "hasAffinity"]);
            let then = Node::map(at, [("affinity", affinity), ("narrowPinned", yes(at))]);
            members.push(rule(at, "affinity", [("unless", unless), ("then", then)]));
        }
        // Groups may share a name or have none; rules may not.
        let mut rule_name = format!("{number}-{name}");
        if name.is_empty() || grammar::name(&rule_name).is_err() {
            rule_name = number.to_string();
        }
        let (when, rules) = (self.when(group, name), Node::list(at, members));
        rule(at, &rule_name, [("when", when), ("rules", rules)])
    }

    fn when(&mut self, group: &Node, name: &str) -> Node {
        let object = self.expect(group.get("object"), Node::is_map, "a map");
        self.note_unknown(object, &["key", "value"]);
        let at = group.at;
        let entries = self.list(object.get("value"));
        for entry in entries.items() {
            self.text(entry);
        }
        let key = self.text(object.get("key"));
        if key == "namespace" {
            return namespaces(entries, self.warnings).under(&["namespace", "names"]);
        }
        if !matches!(key, "annotation" | "") {
            let why = "not \"namespace\" or \"annotation\", so this group never matches";
            self.warnings.push(object.get("key").problem(why));
            return Node::list(at, []);
        }
        let mut pairs = Vec::new();
        for entry in entries.items() {
            pairs.extend(self.pairs(entry));
        }
        if key.is_empty() {
            pairs.push((GROUP_ANNOTATION.to_owned(), name.to_owned()));
        }
        let clause = |(key, value): (String, String)| {
            Node::string(at, value).under(&["pod", "annotations", "matchLabels", &key])
        };
        Node::list(at, pairs.into_iter().map(clause))
    }

    /// Each entry is a string that holds a YAML map of annotations.
    fn pairs(&mut self, entry: &Node) -> Vec<(String, String)> {
        let is_text = |(_, value): &(Node, Node)| value.is_scalar() || value.is_null();
        let is_flat = |map: &Node| map.is_map() && map.entries().iter().all(is_text);
        let Some(map) = document::parse_one(entry.text()).ok().filter(is_flat) else {
            let (problems, form) = if cfg!(feature = "yaml") {
                (&mut *self.warnings, "of the form \"key: value\"")
            } else {
                (&mut self.errors, "JSON, and this build reads no YAML")
            };
            let why = format!("{} is not {form}, and never matches", entry.describe());
            problems.push(entry.problem(why));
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
        let mut selector = Vec::new();
        for (key, value) in labels.entries() {
            selector.push((key.text(), literal(value.at, self.text(value))));
        }
        let tolerations = self.list(group.get("tolerations"));
        let scheduler = group.get("schedulerName");
        let mut fields = Vec::new();
        if !labels.entries().is_empty() {
            fields.push(("nodeSelector", Node::map(labels.at, selector)));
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
        let Some(mut json) = parsed.filter(|json| affinity::view().check(json).is_ok()) else {
            let why = "not an affinity in JSON, so it is left out";
            self.warnings.push(node.problem(why));
            return None;
        };
        if json.is_null() {
            json = Json::Object(Vec::new());
        }
        Some(self.known_part(&Node::from_json(node.at, &json), &AFFINITY))
    }

    /// As Go decodes it: field names in any case, with nulls and unknown fields left out.
    fn known_part(&mut self, node: &Node, shape: &Shape) -> Node {
        match (shape.resolve(node), &node.content) {
            (Shape::Template(_), Content::Scalar(text, _)) => literal(node.at, text),
            (Shape::List(item), Content::List(items)) => {
                Node::list(node.at, items.iter().map(|it| self.known_part(it, item)))
            }
            (Shape::Record(record), Content::Map(entries)) => {
                let mut kept: Vec<(&str, Node)> = Vec::new();
                for (key, value) in entries.iter().filter(|(_, value)| !value.is_null()) {
                    match record.field_in_any_case(key.text()) {
                        Some(field) => {
                            kept.retain(|(name, _)| *name != field.name);
                            kept.push((field.name, self.known_part(value, field.shape)));
                        }
                        None => self.ignore(key),
                    }
                }
                Node::map(node.at, kept)
            }
            _ => node.clone(),
        }
    }

    fn text<'n>(&mut self, node: &'n Node) -> &'n str {
        let what = "a string (in quotes, if it has a colon or a brace)";
        self.expect(node, Node::is_scalar, what).text()
    }

    fn list<'n>(&mut self, node: &'n Node) -> &'n Node {
        self.expect(node, Node::is_list, "a list")
    }

    fn expect<'n>(&mut self, node: &'n Node, is_right: fn(&Node) -> bool, what: &str) -> &'n Node {
        if !node.is_null() && !is_right(node) {
            self.errors.push(node.is_not(what));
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
    Node::from_json(at, &true.into())
}

/// A list of namespaces. Volcano and the StatCan injector compare names exactly, so a `*` in their files must not
/// become a wildcard here.
pub fn namespaces(list: &Node, warnings: &mut Problems) -> Node {
    let mut names = Vec::new();
    for name in list.items() {
        if syntax::is_namespace_name(name.text()) {
            names.push(Node::string(name.at, name.text()));
        } else {
            let why = format!(
                "{} is no namespace's name, and never matches",
                name.describe()
            );
            warnings.push(name.problem(why));
        }
    }
    Node::list(list.at, names)
}
