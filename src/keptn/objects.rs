//! The KeptnWorkload and KeptnAppCreationRequest that a managed pod calls for.

use std::collections::BTreeMap;

use super::effect::{Effect, Owned};
use super::generation::Generation;
use crate::document::Json;
use crate::kube::owner::OwnerReference;
use crate::kube::syntax;

const MAX_NAME_BYTES: usize = 253;
/// A workload's name is shortened in its app part, but not below this.
const MIN_APP_BYTES: usize = 80;

pub struct Deployment<'d> {
    pub namespace: &'d str,
    pub owner: &'d OwnerReference,
    pub workload: &'d str,
    pub app: Option<&'d str>,
    pub version: &'d str,
    pub lists: [(&'static str, Option<&'d str>); 4],
    pub metadata: Option<&'d str>,
}

impl Deployment<'_> {
    /// Both names are checked here, so that neither object is written when the other cannot be.
    pub fn effects(
        &self,
        generation: &'static Generation,
        api_version: &str,
    ) -> Result<Vec<Effect>, String> {
        let (app, workload) = (
            clean(self.app.unwrap_or(self.workload)),
            clean(self.workload),
        );
        syntax::dns_subdomain(&app).map_err(|why| format!("the Keptn app: {why}"))?;
        let room = MAX_NAME_BYTES
            .saturating_sub(workload.len() + 1)
            .max(MIN_APP_BYTES);
        let workload_name = format!("{}-{workload}", app.get(..room).unwrap_or(&app));
        syntax::dns_subdomain(&workload_name)
            .map_err(|why| format!("the Keptn workload: {why}"))?;
        let version = if generation.lower_cases_version {
            self.version.to_lowercase()
        } else {
            self.version.to_owned()
        };
        let attributes = [app.clone(), workload, version.clone()];

        let object =
            |kind: &'static str, name: &str, extra: Option<(&'static str, Json)>, spec: Json| {
                let metadata = [("name", name.into()), ("namespace", self.namespace.into())];
                let metadata = Json::object(
                    metadata
                        .into_iter()
                        .chain(extra.as_ref().map(|(key, value)| (*key, value.owned()))),
                );
                Json::object([
                    ("apiVersion", api_version.into()),
                    ("kind", kind.into()),
                    ("metadata", metadata),
                    ("spec", spec.owned()),
                ])
                .owned()
            };
        let fields = self.workload_spec(generation, &app, version);
        let owned = Owned {
            spec_fields: fields.iter().map(|(name, _)| *name).collect(),
            owners: true,
        };
        let spec = Json::object(fields.into_iter().filter(|(_, value)| !value.is_null()));
        let owners = (
            "ownerReferences",
            Json::array([self.owner_fields(&["apiVersion", "kind", "name", "uid"])]),
        );
        let workload = Effect {
            object: object("KeptnWorkload", &workload_name, Some(owners), spec),
            plural: "keptnworkloads",
            owned,
            events: &generation.workload_events,
            span: "create_workload",
            attributes: attributes.clone(),
        };

        let is_single_service = generation.marks_single_service && self.app.is_none();
        let mark = is_single_service.then(|| {
            (
                "annotations",
                Json::object([("keptn.sh/app-type", "single-service".into())]),
            )
        });
        let request = Effect {
            object: object(
                "KeptnAppCreationRequest",
                &app,
                mark,
                Json::object([("appName", app.as_str().into())]),
            ),
            plural: "keptnappcreationrequests",
            owned: Owned {
                spec_fields: generation
                    .updates_request
                    .then_some("appName")
                    .into_iter()
                    .collect(),
                owners: false,
            },
            events: &generation.request_events,
            span: "create_app",
            attributes,
        };
        Ok(if generation.writes_workload_first {
            vec![workload, request]
        } else {
            vec![request, workload]
        })
    }

    /// Every field that podberth keeps, null where it should be absent.
    fn workload_spec(
        &self,
        generation: &Generation,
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
