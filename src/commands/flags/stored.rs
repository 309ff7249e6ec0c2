//! Finds the stored objects that a command line names, in a cluster or in its snapshot.

use std::path::PathBuf;

use crate::cli::output::CommandError;
use crate::cluster::{Client, address};
use crate::document::{Node, Position, Problem};
use crate::kube::meta::kind::Kind;
use crate::kube::meta::selector::Selector;
use crate::objects::{self, Manifest, Sink};
use crate::preview::snapshot::{Selection, Unlisted, list_texts};

/// Where they are looked for.
pub enum Store<'s> {
    Cluster(&'s Client),
    Snapshot(&'s [PathBuf]),
}

/// Keeps the objects that are asked for.
struct Search<'s> {
    kind: Kind,
    namespace: &'s str,
    name: Option<&'s str>,
    labels: &'s Selector,
    found: Vec<Node>,
}

impl Store<'_> {
    /// The one with this name, or else all that have these labels.
    pub fn find(
        &self,
        kind: Kind,
        namespace: &str,
        name: Option<&str>,
        labels: &Selector,
    ) -> Result<Vec<Node>, CommandError> {
        match (self, name) {
            (Self::Cluster(client), Some(name)) => {
                let found = client.read_object(&address::of(kind, namespace, name));
                let what = format!("{}/{name}", kind.api().plural);
                let found = found.map_err(|error| format!("{what}: {error}"))?;
                Ok(Vec::from_iter(
                    found.map(|it| Node::from_json(Position::START, &it)),
                ))
            }
            (Self::Cluster(client), None) => Ok(list(client, kind, namespace, labels)?),
            (Self::Snapshot(paths), _) => {
                let mut search = Search {
                    kind,
                    namespace,
                    name,
                    labels,
                    found: Vec::new(),
                };
                for path in *paths {
                    objects::read_path(path, &mut search)?;
                }
                Ok(search.found)
            }
        }
    }
}

fn list(
    client: &Client,
    kind: Kind,
    namespace: &str,
    labels: &Selector,
) -> Result<Vec<Node>, Unlisted> {
    let selection = Selection {
        labels: &labels.to_string(),
        ..Selection::within(namespace)
    };
    let mut found = Vec::new();
    list_texts(client, kind, selection, |api_version, text| {
        let object = objects::parse_listed(text, kind, api_version)?;
        found.push(Node::from_json(Position::START, &object));
        Ok(())
    })?;
    Ok(found)
}

impl Sink for Search<'_> {
    fn take(&mut self, manifest: Manifest) -> Result<(), Problem> {
        if manifest.kind() == Some(self.kind)
            && manifest.node.get("metadata").get("namespace").text() == self.namespace
            && self.name.is_none_or(|name| name == manifest.name())
            && manifest.matches(self.labels)
        {
            self.found.push(manifest.node.clone());
        }
        Ok(())
    }
}
