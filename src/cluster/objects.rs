//! Cluster objects from files, in place of a cluster.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use crate::document::view::View::{self, Flag, List, Only, Text};
use crate::document::{self, Json, Node, Problem};
use crate::kube::meta::{METADATA, Meta};
use crate::kube::owner::Workload;
use crate::runtime::files;

/// A file that is parsed whole takes some twenty times its size in memory.
pub const MAX_FILE_BYTES: usize = 64 << 20;

const NAME_LABEL: &str = "kubernetes.io/metadata.name";
const TAINT: View = Only(&[("key", Text), ("value", Text), ("effect", Text)]);

/// Any object's metadata.
static ANY: View = Only(&[("apiVersion", Text), ("kind", Text), ("metadata", METADATA)]);
pub static NODE: View = Only(&[
    ("kind", Text),
    ("metadata", METADATA),
    ("spec", Only(&[("taints", List(&TAINT)), ("unschedulable", Flag)])),
]);

#[derive(Clone, Default)]
pub struct Objects {
    /// By name, then kind and namespace. A later object replaces an earlier one.
    by_name: HashMap<String, Vec<Stored>>,
}

#[derive(Clone)]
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
            let added = documents
                .and_then(|documents| documents.iter().try_for_each(|document| self.add_node(document)));
            added.map_err(|problem| problem.in_file(files::name(&path)))?;
        }
        Ok(())
    }

    /// An object, or any kind of list of them.
    pub fn add_node(&mut self, document: &Node) -> Result<(), Problem> {
        for (node, kind) in flatten(document) {
            if kind.is_empty() || node.get("metadata").get("name").text().is_empty() {
                return Err(node.problem("not a Kubernetes object: it needs a kind and a metadata.name"));
            }
            self.add(kind, if kind == "Node" { &NODE } else { &ANY }.convert(node)?);
        }
        Ok(())
    }

    pub fn add(&mut self, kind: &str, mut object: Json<'static>) {
        let metadata = object.get("metadata");
        let (name, namespace) = (metadata.text("name").to_owned(), metadata.text("namespace").to_owned());
        let namespace = if matches!(kind, "Namespace" | "Node") { String::new() } else { namespace };
        if let (Some(metadata), "Namespace") = (object.get_mut("metadata"), kind) {
            // The API server puts this label on every namespace.
            let mut labels = metadata.take("labels");
            labels.set(NAME_LABEL, name.clone().into());
            metadata.set("labels", labels);
        }
        let meta = Arc::new(Meta::of(&object));
        let whole = (kind != "Namespace" && Workload::named(kind).is_none()).then_some(object);
        let named = self.by_name.entry(name).or_default();
        named.retain(|stored| (&*stored.kind, &stored.namespace) != (kind, &namespace));
        named.push(Stored { kind: kind.to_owned(), namespace, meta, whole });
    }

    pub fn meta(&self, kind: &str, namespace: &str, name: &str) -> Option<Arc<Meta>> {
        self.find(kind, namespace, name).map(|stored| Arc::clone(&stored.meta))
    }

    pub fn whole(&self, kind: &str, namespace: &str, name: &str) -> Option<&Json<'static>> {
        self.find(kind, namespace, name)?.whole.as_ref()
    }

    /// In name order.
    pub fn all(&self, kind: &str) -> Vec<&Json<'static>> {
        let mut all: Vec<&Stored> =
            self.by_name.values().flatten().filter(|stored| stored.kind == kind).collect();
        all.sort_by_key(|stored| &stored.meta.name);
        all.into_iter().filter_map(|stored| stored.whole.as_ref()).collect()
    }

    /// An object written with no namespace is in whichever it is applied to.
    fn find(&self, kind: &str, namespace: &str, name: &str) -> Option<&Stored> {
        let named = self.by_name.get(name)?;
        let within = |namespace: &str| {
            named.iter().find(|stored| stored.kind == kind && stored.namespace == namespace)
        };
        within(namespace).or_else(|| within(""))
    }
}

/// The objects in a document, each with its kind. The items of a `NodeList` from the API do not repeat theirs.
pub fn flatten(document: &Node) -> Vec<(&Node, &str)> {
    let kind = document.get("kind").text();
    let items = match kind.strip_suffix("List") {
        _ if document.is_list() => document.items(),
        Some(_) if document.find("items").is_some() => document.get("items").items(),
        _ => return vec![(document, kind)],
    };
    let implied = kind.strip_suffix("List").unwrap_or_default();
    items
        .iter()
        .flat_map(flatten)
        .map(|(node, kind)| (node, if kind.is_empty() { implied } else { kind }))
        .collect()
}
