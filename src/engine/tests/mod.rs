//! The engine alone, with policies and objects written inline as YAML.

mod conditions;
mod contradictions;
mod isolation;
mod language;
mod loading;
mod merging;
mod properties;
mod receipts;
mod split;

use base64::Engine as _;
use serde_json::{Value, json};

use super::fact::{Fact, FactKey, Outage};
use super::{DecisionInput, Endpoint, Facts, Pending, Receipts, Splitting, decide};
use crate::dice;
use crate::document::{self, View};
use crate::kube::admission::review::Review;
use crate::kube::meta::metadata::Meta;
use crate::policy::PolicySet;
use crate::policy::load::{PolicyFile, Source, load};

fn yaml(text: &str) -> Value {
    serde_json::from_str(&document::parse_one(text).unwrap().to_json().to_string()).unwrap()
}

/// `body` is a policy without its first two lines.
fn try_load(body: &str) -> Result<PolicySet, String> {
    let bytes = format!("apiVersion: podberth/v1\nkind: Policy\n{body}").into_bytes();
    load(&[Source::Policy(PolicyFile {
        name: "p.yaml".into(),
        bytes,
    })])
    .map(|loaded| loaded.set)
    .map_err(|errors| errors.to_string())
}

/// The creation of a pod in namespace `ns`, until a method says otherwise.
struct Case {
    policies: PolicySet,
    request: Value,
    objects: Vec<Value>,
    is_api_down: bool,
    receipts: bool,
    splitting: Splitting<'static>,
}

#[derive(Debug)]
struct Answer {
    response: Value,
    patch: Value,
    pod: Value,
    fetched: Vec<FactKey>,
}

impl Case {
    fn new(policy: &str, pod: &str) -> Self {
        Self::of(try_load(policy).unwrap(), yaml(pod))
    }

    /// One rule with no conditions.
    fn then(actions: &str, pod: &str) -> Self {
        Self::new(&format!("rules: [{{name: r, then: {actions}}}]"), pod)
    }

    fn of(policies: PolicySet, pod: Value) -> Self {
        let request = json!({"uid": "u", "kind": {"kind": "Pod"}, "resource": {"resource": "pods"}, "namespace": "ns", "operation": "CREATE", "object": pod});
        Self {
            policies,
            request,
            objects: vec![yaml("{kind: Namespace, metadata: {name: ns}}")],
            is_api_down: false,
            receipts: false,
            splitting: Splitting::Gate,
        }
    }

    fn with(mut self, object: &str) -> Self {
        self.objects.insert(0, yaml(object));
        self
    }

    fn request(mut self, fields: &str) -> Self {
        self.request
            .as_object_mut()
            .unwrap()
            .extend(yaml(fields).as_object().unwrap().clone());
        self
    }

    fn updated_from(self, old: &str) -> Self {
        self.request(&format!("{{operation: UPDATE, oldObject: {old}}}"))
    }

    fn api_down(self) -> Self {
        Self {
            is_api_down: true,
            ..self
        }
    }

    fn with_receipts(self) -> Self {
        Self {
            receipts: true,
            ..self
        }
    }

    fn mutate(&self) -> Answer {
        self.ask(Endpoint::Mutate).unwrap()
    }

    fn validate(&self) -> Answer {
        self.ask(Endpoint::Validate).unwrap()
    }

    /// The placed pod, once a second pass is seen to leave it alone.
    fn placed(mut self) -> Value {
        let first = self.mutate();
        assert_eq!(first.denial(), None);
        self.request["object"] = first.pod.clone();
        let second = self.mutate();
        assert_eq!(
            (second.denial(), &second.patch),
            (None, &json!([])),
            "the second pass"
        );
        first.pod
    }

    fn ask(&self, endpoint: Endpoint) -> Result<Answer, String> {
        let body =
            json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": self.request})
                .to_string();
        let review = Review::parse(body.as_bytes(), &self.policies.review_view).unwrap();
        let (mut facts, mut fetched) = (Facts::default(), Vec::new());
        let input = |explain| DecisionInput {
            policies: &self.policies,
            review: &review,
            endpoint,
            explain,
            receipts: if self.receipts {
                Receipts::On
            } else {
                Receipts::Off
            },
            splitting: self.splitting,
        };
        let reply = loop {
            match decide(input(false), &facts) {
                Ok(decision) => break decision.reply(&review),
                Err(Pending::Unavailable(outage)) => return Err(outage.cause),
                Err(Pending::Need(want)) => {
                    facts.learn(want.clone(), self.fact(review.namespace(), &want));
                    fetched.push(want);
                }
            }
        };
        assert_eq!(
            decide(input(true), &facts).ok().unwrap().reply(&review),
            reply,
            "explaining changed the answer"
        );
        let response = serde_json::from_str::<Value>(&reply).unwrap()["response"].take();
        let decode = |patch: &str| {
            serde_json::from_slice(
                &base64::engine::general_purpose::STANDARD
                    .decode(patch)
                    .unwrap(),
            )
            .unwrap()
        };
        let patch: Value = response["patch"].as_str().map_or(json!([]), decode);
        let mut pod = self.request["object"].clone();
        json_patch::patch(
            &mut pod,
            &serde_json::from_value::<json_patch::Patch>(patch.clone()).unwrap(),
        )
        .unwrap();
        Ok(Answer {
            response,
            patch,
            pod,
            fetched,
        })
    }

    fn fact(&self, namespace: &str, want: &FactKey) -> Fact {
        let (kind, name) = match want {
            _ if self.is_api_down => {
                return Fact::Unavailable(Outage {
                    cause: "down".into(),
                    is_brief: false,
                });
            }
            FactKey::Volume(claim) => {
                let volume = self
                    .objects
                    .iter()
                    .find(|it| it["spec"]["claimRef"]["name"] == *claim);
                let terms = |it: &Value| {
                    crate::kube::scheduling::volume::terms_of(
                        &View::Whole.read(&it.to_string()).unwrap(),
                    )
                };
                return volume.map(terms).map_or(Fact::Absent, Fact::Terms);
            }
            FactKey::Namespace => ("Namespace", namespace),
            FactKey::Owner(workload) | FactKey::Selector(workload) | FactKey::Current(workload) => {
                (workload.kind.name(), &*workload.name)
            }
        };
        let found = self
            .objects
            .iter()
            .find(|object| object["kind"] == kind && object["metadata"]["name"] == name);
        found.map_or(Fact::Absent, |object| {
            Fact::Found(Meta::of(&View::Whole.read(&object.to_string()).unwrap()).into())
        })
    }
}

impl Answer {
    fn denial(&self) -> Option<&str> {
        assert_eq!(self.response["allowed"], self.response["status"].is_null());
        self.response["status"]["message"].as_str()
    }

    fn warnings(&self) -> String {
        self.response["warnings"].to_string()
    }

    #[track_caller]
    fn assert_denied(&self, part: &str) {
        assert!(
            self.denial().is_some_and(|why| why.contains(part)),
            "no denial with {part:?}: {}",
            self.response
        );
    }

    #[track_caller]
    fn assert_untouched(&self) {
        assert_eq!(
            (
                self.denial(),
                &self.response["patch"],
                &self.response["patchType"]
            ),
            (None, &Value::Null, &Value::Null)
        );
    }
}
