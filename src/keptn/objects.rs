//! The KeptnWorkload and KeptnAppCreationRequest that a managed pod calls for.

use std::collections::BTreeMap;

use super::effect::{Effect, Owned};
use super::generation::Traits;
use crate::document::{Invalid, Json};
use crate::kube::meta::kind::Kind;
use crate::kube::meta::metadata::OwnerReference;
use crate::kube::meta::syntax;

const MAX_NAME_BYTES: usize = 253;
/// A workload's name is shortened in its app part, but not below this.
const MIN_APP_BYTES: usize = 80;

/// One version of one workload, in Keptn's terms.
pub struct Release<'d> {
    pub namespace: &'d str,
    pub owner: &'d OwnerReference,
    pub workload: &'d str,
    pub app: Option<&'d str>,
    pub version: &'d str,
    pub lists: [(&'static str, Option<&'d str>); 4],
    pub metadata: Option<&'d str>,
}

impl Release<'_> {
    /// Both names are checked here, so that neither object is written when the other cannot be.
    pub fn effects(
        &self,
        generation: &'static Traits,
        api_version: &str,
    ) -> Result<Vec<Effect>, Invalid> {
        let app = clean(self.app.unwrap_or(self.workload));
        let workload = clean(self.workload);
        syntax::dns_subdomain(&app).map_err(|why| why.of("the Keptn app"))?;
        let room = MAX_NAME_BYTES
            .saturating_sub(workload.len() + 1)
            .max(MIN_APP_BYTES);
        let workload_name = format!("{}-{workload}", app.get(..room).unwrap_or(&app));
        syntax::dns_subdomain(&workload_name).map_err(|why| why.of("the Keptn workload"))?;
        let version = if generation.lower_cases_version {
            self.version.to_lowercase()
        } else {
            self.version.to_owned()
        };
        let attributes = [app.clone(), workload, version.clone()];

        let object = |kind: Kind, name: &str, spec: Json| {
            let metadata =
                Json::object([("name", name.into()), ("namespace", self.namespace.into())]);
            Json::object([
                ("apiVersion", api_version.into()),
                ("kind", kind.name().into()),
                ("metadata", metadata),
                ("spec", spec),
            ])
            .owned()
        };
        let mut fields = self.workload_spec(generation, &app, version);
        let owned = Owned {
            spec_fields: fields.iter().map(|(name, _)| *name).collect(),
            owners: true,
        };
        fields.retain(|(_, value)| !value.is_null());
        let mut workload = Effect {
            object: object(Kind::KeptnWorkload, &workload_name, Json::object(fields)),
            kind: Kind::KeptnWorkload,
            owner: self.owner.clone(),
            owned,
            events: &generation.workload_events,
            span: "create_workload",
            attributes: attributes.clone(),
        };
        let owners = Json::array([self.owner_fields(&["apiVersion", "kind", "name", "uid"])]);
        workload
            .object
            .set_at(&["metadata", "ownerReferences"], owners.owned());

        let spec = Json::object([("appName", app.as_str().into())]);
        let mut request = Effect {
            object: object(Kind::KeptnAppCreationRequest, &app, spec),
            kind: Kind::KeptnAppCreationRequest,
            owner: self.owner.clone(),
            owned: Owned {
                spec_fields: if generation.updates_request {
                    vec!["appName"]
                } else {
                    Vec::new()
                },
                owners: false,
            },
            events: &generation.request_events,
            span: "create_app",
            attributes,
        };
        if generation.marks_single_service && self.app.is_none() {
            let mark = ["metadata", "annotations", "keptn.sh/app-type"];
            request.object.set_at(&mark, "single-service".into());
        }
        Ok(if generation.writes_workload_first {
            vec![workload, request]
        } else {
            vec![request, workload]
        })
    }

    /// Every field that podberth keeps, null where it should be absent.
    fn workload_spec(
        &self,
        generation: &Traits,
        app: &str,
        version: String,
    ) -> Vec<(&'static str, Json<'_>)> {
        let mut fields = vec![
            ("app", app.to_owned().into()),
            ("version", version.into()),
            (
                "resourceReference",
                self.owner_fields(&["uid", "kind", "name"]),
            ),
        ];
        for (name, list) in self.lists {
            let items: Vec<&str> = list
                .unwrap_or_default()
                .split(',')
                .map(str::trim)
                .filter(|item| !item.is_empty())
                .collect();
            fields.push((name, (!items.is_empty()).then(|| Json::array(items)).into()));
        }
        if generation.has_metadata {
            let items = self
                .metadata
                .unwrap_or_default()
                .split(',')
                .filter_map(|item| item.split_once('='));
            let pairs: BTreeMap<&str, Json> = items
                .filter(|(_, value)| !value.contains('='))
                .map(|(k, v)| (k, v.into()))
                .collect();
            fields.push((
                "metadata",
                (!pairs.is_empty()).then(|| Json::object(pairs)).into(),
            ));
        }
        fields
    }

    fn owner_fields(&self, names: &[&'static str]) -> Json<'_> {
        let OwnerReference {
            api_version,
            kind,
            name,
            uid,
            ..
        } = self.owner;
        let all = [
            ("apiVersion", api_version),
            ("kind", kind),
            ("name", name),
            ("uid", uid),
        ];
        Json::object(
            all.into_iter()
                .filter(|(field, _)| names.contains(field))
                .map(|(field, text)| (field, text.as_str().into())),
        )
    }
}

fn clean(name: &str) -> String {
    name.to_lowercase().replace('_', "-")
}
