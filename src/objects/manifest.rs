//! An object as it is written, and which kind it is.

use crate::document::{Node, Problem, quoted};
use crate::kube::admission::patch::{Path, Segment, child};
use crate::kube::meta::kind::{Kind, WorkloadKind};
use crate::kube::meta::selector::Selector;

/// One object. The items of a `NodeList` from the API do not repeat their kind, so it is kept here.
#[derive(Clone, Copy)]
pub struct Manifest<'n> {
    pub node: &'n Node,
    pub api_version: &'n str,
    /// Its `kind`. Empty if neither it nor its list says.
    pub kind_name: &'n str,
}

impl<'n> Manifest<'n> {
    /// The objects in a document: itself, or the items of a list.
    pub fn all_in(document: &'n Node) -> Vec<Self> {
        Self::located(document)
            .into_iter()
            .map(|(manifest, _)| manifest)
            .collect()
    }

    /// The same, each with where it stands in the document.
    pub fn located(document: &'n Node) -> Vec<(Self, Path<'static>)> {
        let mut found = Vec::new();
        Self::of(document).collect(Vec::new(), &mut found);
        found
    }

    pub fn of(node: &'n Node) -> Self {
        Self {
            node,
            api_version: node.get("apiVersion").text(),
            kind_name: node.get("kind").text(),
        }
    }

    /// Gives the manifest this kind, if it names none itself.
    pub fn or_kind(self, kind: Kind) -> Self {
        if self.kind_name.is_empty() {
            Self {
                kind_name: kind.name(),
                ..self
            }
        } else {
            self
        }
    }

    /// As an item of `list`, whose kind says what its items are.
    pub fn in_list(self, list: Self) -> Self {
        if !self.kind_name.is_empty() {
            return self;
        }
        Self {
            node: self.node,
            api_version: if self.api_version.is_empty() {
                list.api_version
            } else {
                self.api_version
            },
            kind_name: list.kind_name.strip_suffix("List").unwrap_or_default(),
        }
    }

    /// `None` for a kind that podberth does not know.
    pub fn kind(self) -> Option<Kind> {
        Kind::of(self.api_version, self.kind_name)
    }

    pub fn name(self) -> &'n str {
        self.node.get("metadata").get("name").text()
    }

    pub fn matches(self, selector: &Selector) -> bool {
        let labels = self.node.get("metadata").get("labels");
        selector.matches(|key| labels.find(key).map(Node::text))
    }

    /// Whether it can only be a pod, although it does not say so.
    pub fn is_unnamed_pod(self) -> bool {
        self.kind_name.is_empty() && self.node.get("spec").find("containers").is_some()
    }

    /// For an object that will be looked up by its kind and name.
    pub fn check_name(self) -> Result<(), Problem> {
        self.check_kind()?;
        if self.name().is_empty() {
            let kind = self.kind_name.escape_debug();
            return Err(self
                .node
                .problem(format!("this {kind} has no metadata.name")));
        }
        Ok(())
    }

    /// A kind that is all but one of ours is a slip. Passing over it would leave pods silently
    /// unplaced.
    pub fn check_kind(self) -> Result<(), Problem> {
        if self.kind_name.is_empty() {
            return Err(self.node.problem("not a Kubernetes object: it has no kind"));
        }
        if self.api_version.contains('.') {
            return Ok(());
        }
        let bare = self.kind_name.trim_matches(|c: char| !c.is_alphanumeric());
        let core = [
            Kind::Pod.name(),
            Kind::Namespace.name(),
            Kind::Node.name(),
            "List",
        ];
        for meant in core
            .into_iter()
            .chain(WorkloadKind::ALL.map(WorkloadKind::name))
        {
            if meant != self.kind_name && meant.eq_ignore_ascii_case(bare) {
                let why = format!(
                    "unknown kind {}; did you mean \"{meant}\"?",
                    quoted(self.kind_name)
                );
                return Err(self.node.get("kind").problem(why));
            }
        }
        Ok(())
    }

    fn collect(self, path: Path<'static>, found: &mut Vec<(Self, Path<'static>)>) {
        let (list, path) = match self.node.find("items") {
            _ if self.node.is_list() => (self.node, path),
            Some(items)
                if self.kind_name.ends_with("List") && (items.is_list() || items.is_null()) =>
            {
                (items, child(path, Segment::Key("items".into())))
            }
            _ => return found.push((self, path)),
        };
        for (index, item) in list.items().iter().enumerate() {
            Self::of(item)
                .in_list(self)
                .collect(child(path.clone(), Segment::Index(index)), found);
        }
    }
}
