//! Cluster objects from files, in place of a cluster.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use crate::document::view::View::{self, Flag, List, Only, Text};
use crate::document::{self, Json, Node, Problem, quoted};
use crate::kube::meta::{METADATA, Meta, OBJECT};
use crate::kube::owner::{WORKLOADS, Workload};
use crate::runtime::files;

/// A file that is parsed whole takes some twenty times its size in memory.
pub const MAX_FILE_BYTES: usize = 64 << 20;

const NAME_LABEL: &str = "kubernetes.io/metadata.name";
const TAINT: View = Only(&[("key", Text), ("value", Text), ("effect", Text)]);

static NODE: View = Only(&[
    ("kind", Text),
    ("metadata", METADATA),
    (
        "spec",
        Only(&[("taints", List(&TAINT)), ("unschedulable", Flag)]),
    ),
]);

#[derive(Default)]
pub struct Objects {
    /// By name, then kind and namespace. A later object replaces an earlier one.
    by_name: HashMap<String, Vec<Stored>>,
}

struct Stored {
    kind: String,
    namespace: String,
    meta: Arc<Meta>,
    /// Kept only for kinds of which more than the metadata is ever read.
    whole: Option<Json<'static>>,
}

impl Objects {
    /// A file, or a directory of them.
    pub fn read(&mut self, path: &Path) -> Result<(), String> {
        for path in files::expand(path)? {
            let bytes = files::read(&path, MAX_FILE_BYTES)?;
            let documents = document::decode(&bytes).and_then(|text| document::parse(&text));
            let added = documents.and_then(|documents| {
                documents
                    .iter()
                    .flat_map(flatten)
                    .try_for_each(|(node, kind)| self.add_node(node, kind))
            });
            added.map_err(|problem| problem.in_file(files::name(&path)))?;
        }
        Ok(())
    }

    pub fn add_node(&mut self, node: &Node, kind: &str) -> Result<(), Problem> {
        check_kind(node, kind)?;
        if node.get("metadata").get("name").text().is_empty() {
            return Err(node.problem(format!("this {} has no metadata.name", kind.escape_debug())));
        }
        let mut object = if kind == "Node" { &NODE } else { &OBJECT }.convert(node)?;
        if kind == "Node" {
            // Its bulk, which is of no use here.
            object.take("status");
            object.set_at(&["metadata", "managedFields"], Json::Null);
        }
        self.add(kind, object);
        Ok(())
    }

    pub fn add(&mut self, kind: &str, mut object: Json<'static>) {
        let metadata = object.get("metadata");
        let (name, namespace) = (
            metadata.text("name").to_owned(),
            metadata.text("namespace").to_owned(),
        );
        let namespace = if matches!(kind, "Namespace" | "Node") {
            String::new()
        } else {
            namespace
        };
        if kind == "Namespace" {
            // The API server puts this label on every namespace.
            object.set_at(&["metadata", "labels", NAME_LABEL], name.clone().into());
        }
        let meta = Arc::new(Meta::of(&object));
        let whole = (kind != "Namespace" && Workload::named(kind).is_none()).then_some(object);
        let named = self.by_name.entry(name).or_default();
        named.retain(|stored| (&*stored.kind, &stored.namespace) != (kind, &namespace));
        named.push(Stored {
            kind: kind.to_owned(),
            namespace,
            meta,
            whole,
        });
    }

    pub fn meta(&self, kind: &str, namespace: &str, name: &str) -> Option<Arc<Meta>> {
        self.find(kind, namespace, name)
            .map(|stored| Arc::clone(&stored.meta))
    }

    pub fn whole(&self, kind: &str, namespace: &str, name: &str) -> Option<&Json<'static>> {
        self.find(kind, namespace, name)?.whole.as_ref()
    }

    /// In name order.
    pub fn all(&self, kind: &str) -> Vec<&Json<'static>> {
        let mut all: Vec<&Stored> = self
            .by_name
            .values()
            .flatten()
            .filter(|stored| stored.kind == kind)
            .collect();
        all.sort_by_key(|stored| &stored.meta.name);
        all.into_iter()
            .filter_map(|stored| stored.whole.as_ref())
            .collect()
    }

    /// An object written with no namespace is in whichever it is applied to.
    fn find(&self, kind: &str, namespace: &str, name: &str) -> Option<&Stored> {
        let named = self.by_name.get(name)?;
        let within = |namespace: &str| {
            named
                .iter()
                .find(|stored| stored.kind == kind && stored.namespace == namespace)
        };
        within(namespace).or_else(|| within(""))
    }
}

/// A kind that is all but one of ours is a slip. Passing over it would leave pods silently unplaced.
pub fn check_kind(node: &Node, kind: &str) -> Result<(), Problem> {
    let bare = kind.trim_matches(|c: char| !c.is_alphanumeric());
    let mut known = ["Pod", "Namespace", "Node", "List"]
        .into_iter()
        .chain(WORKLOADS.iter().map(|workload| workload.kind));
    let is_built_in = !node.get("apiVersion").text().contains('.');
    match known.find(|known| is_built_in && *known != kind && known.eq_ignore_ascii_case(bare)) {
        Some(meant) => Err(node.get("kind").problem(format!(
            "unknown kind {}; did you mean \"{meant}\"?",
            quoted(kind)
        ))),
        None if kind.is_empty() => Err(node.problem("not a Kubernetes object: it has no kind")),
        None => Ok(()),
    }
}

/// The objects in a document, each with its kind. The items of a `NodeList` from the API do not repeat theirs.
pub fn flatten(document: &Node) -> Vec<(&Node, &str)> {
    let kind = document.get("kind").text();
    let Some(items) = list_items(document) else {
        return vec![(document, kind)];
    };
    let implied = kind.strip_suffix("List").unwrap_or_default();
    items
        .iter()
        .flat_map(flatten)
        .map(|(node, kind)| (node, if kind.is_empty() { implied } else { kind }))
        .collect()
}

/// `None` for a single object.
pub fn list_items(document: &Node) -> Option<&[Node]> {
    let in_a_list_kind = || {
        document
            .find("items")
            .filter(|_| document.get("kind").text().ends_with("List"))
    };
    Some(document)
        .filter(|list| list.is_list())
        .or_else(in_a_list_kind)
        .filter(|list| list.is_list() || list.is_null())
        .map(Node::items)
}
