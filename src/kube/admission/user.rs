//! Who sends a request to the API server.

use crate::document::Json;
use crate::kube::meta::kind::WorkloadKind;

/// A name and its groups.
#[derive(Clone)]
pub struct User {
    pub name: String,
    pub groups: Vec<String>,
}

impl User {
    /// The service account of the controller that creates the pods which this kind owns.
    pub fn controller_of(kind: WorkloadKind) -> Self {
        let controller = match kind {
            WorkloadKind::DaemonSet => "daemon-set".to_owned(),
            WorkloadKind::ReplicationController => "replication".to_owned(),
            other => other.name().to_lowercase(),
        };
        Self::service_account("kube-system", &format!("{controller}-controller"))
    }

    pub fn service_account(namespace: &str, name: &str) -> Self {
        Self {
            name: format!("system:serviceaccount:{namespace}:{name}"),
            groups: vec![
                "system:serviceaccounts".to_owned(),
                format!("system:serviceaccounts:{namespace}"),
            ],
        }
    }

    /// The user as a review's `userInfo`.
    pub fn to_json(&self) -> Json<'static> {
        let mut groups = self.groups.clone();
        groups.push("system:authenticated".to_owned());
        Json::object([
            ("username", self.name.clone().into()),
            ("groups", Json::array(groups)),
        ])
    }
}
