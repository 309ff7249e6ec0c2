//! Someone else's admission webhook, for the pods of one namespace.

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use super::control_plane::ControlPlane;
use super::mock_api::{MockApi, reply};
use super::*;

/// What it does with a request.
pub enum Verdict {
    Allow,
    Patch(Value),
    Deny(u16),
    /// An HTTP error, which fails closed.
    Fail,
    Hang,
}

/// It is registered when this returns. The pod `probe` is always allowed.
pub fn neighbour(
    plane: &ControlPlane,
    namespace: &str,
    judge: impl Fn(&Value) -> Verdict + Send + Sync + 'static,
) -> MockApi {
    neighbour_for(plane, namespace, "pods", judge)
}

/// The same for another resource.
pub fn neighbour_for(
    plane: &ControlPlane,
    namespace: &str,
    resource: &str,
    judge: impl Fn(&Value) -> Verdict + Send + Sync + 'static,
) -> MockApi {
    let is_for_pods = resource == "pods";
    let server = MockApi::start(move |message| {
        let request = &message.json()["request"];
        let mut response = json!({"uid": request["uid"], "allowed": true});
        let verdict = if request["name"] == "probe"
            || (request["resource"]["resource"] == "pods"
                && request["subResource"].is_null()
                && !is_for_pods)
        {
            Verdict::Allow
        } else {
            judge(request)
        };
        match verdict {
            Verdict::Allow => {}
            Verdict::Patch(patch) => {
                response["patchType"] = "JSONPatch".into();
                response["patch"] = STANDARD.encode(patch.to_string()).into();
            }
            Verdict::Deny(code) => {
                response["allowed"] = false.into();
                response["status"] = json!({"code": code, "message": "the neighbour says no"});
            }
            Verdict::Fail => return reply(500, &json!({})),
            Verdict::Hang => return None,
        }
        reply(
            200,
            &json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response}),
        )
    });
    let ca = STANDARD.encode(read(&server.scratch.path("ca.crt")));
    let rule = json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE", "UPDATE"], "resources": if is_for_pods { vec![resource] } else { vec!["pods", resource] }});
    let hook = json!({"name": "neighbour.example.com", "admissionReviewVersions": ["v1"], "sideEffects": "None", "timeoutSeconds": 25,
        "clientConfig": {"url": format!("https://{}/", server.address), "caBundle": ca}, "rules": [rule],
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}}});
    plane.must(
        "POST",
        "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations",
        &json!({"metadata": {"name": format!("z-{namespace}")}, "webhooks": [hook]}),
    );
    until("the API server calls the neighbour", || {
        _ = plane.dry_run(namespace, &pod("probe", ""));
        server.count("POST") > 0
    });
    server
}

/// Whether podberth is updating a pod.
pub fn is_ours(request: &Value) -> bool {
    text(&request["userInfo"]["username"]).ends_with(":podberth")
}
