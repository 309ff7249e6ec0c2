//! Entry points for the fuzzers and the benchmark. Each parser's function panics if an invariant breaks.

use std::sync::LazyLock;
use std::time::Instant;

use crate::admit::{Admission, Driver};
use crate::cluster::Cluster;
use crate::document::{self, Json, View};
use crate::engine::needs::Needs;
use crate::engine::{Endpoint, Receipts};
use crate::kube::admission::review::{MAX_REVIEW_BYTES, Review};
use crate::kube::meta::kind::Kind;
use crate::kube::meta::quantity::Quantity;
use crate::kube::meta::selector::{Operator, Selector, Tags};
use crate::lint;
use crate::policy::PolicySet;
use crate::policy::load::{self, PolicyFile, Source};
use crate::policy::preset::Preset;
use crate::preview::snapshot::Snapshot;
use crate::server::http::{Head, MAX_HEAD_BYTES};
use crate::telemetry::trace::Span;

const SAMPLE_REVIEW: &[u8] = include_bytes!("../benches/data/review.json");

/// Policies and a cluster that has the sample review's namespace.
pub struct Decider {
    policies: PolicySet,
    cluster: Cluster,
    pub receipts: bool,
}

impl Decider {
    pub fn of_presets(names: &[&str]) -> Option<Self> {
        let sources = names
            .iter()
            .map(|name| Some(Source::Preset(Preset::named(name).ok()?, None)));
        Some(Self {
            receipts: false,
            ..Self::of(&sources.collect::<Option<Vec<_>>>()?)?
        })
    }

    /// `None` if the policy does not load.
    pub fn of_policy(text: &str) -> Option<Self> {
        Self::of(&[Source::Policy(file(text.as_bytes()))])
    }

    fn of(sources: &[Source]) -> Option<Self> {
        let mut cluster = Cluster::default();
        let namespace = r#"{"metadata":{"name":"team-a","annotations":{"keptn.sh/lifecycle-toolkit":"enabled"}}}"#;
        cluster
            .objects
            .add(Kind::Namespace, View::Whole.read(namespace).ok()?);
        Some(Self {
            policies: load::load(sources).ok()?.set,
            cluster,
            receipts: true,
        })
    }

    /// The reply of `/mutate`.
    pub fn answer(&self, body: &[u8]) -> Option<String> {
        let driver = Driver {
            admission: self.admission(Endpoint::Mutate),
            may_gate: &|_| true,
            origins: &[],
            span: Span::start(None),
        };
        Some(crate::commands::review::answer(driver, body).ok()?.0)
    }

    fn admission(&self, endpoint: Endpoint) -> Admission<'_> {
        Admission {
            endpoint,
            receipts: if self.receipts {
                Receipts::On
            } else {
                Receipts::Off
            },
            ..Admission::new(&self.policies, &self.cluster, Instant::now())
        }
    }

    fn exercise(&self, body: &[u8]) {
        let Ok(review) = Review::parse(body, &self.policies.review_view) else {
            return;
        };
        for endpoint in Endpoint::ALL {
            let reply = Admission {
                explain: true,
                ..self.admission(endpoint)
            }
            .decide(&review)
            .map(|decision| decision.reply(&review));
            assert!(
                reply.is_ok_and(|reply| View::Whole.read(&reply).is_ok()),
                "no reply, or one that is not JSON"
            );
        }
    }
}

fn file(bytes: &[u8]) -> PolicyFile {
    PolicyFile {
        name: String::new(),
        bytes: bytes.to_vec(),
    }
}

pub fn http(bytes: &[u8]) {
    if let Ok(Some((head, length))) = Head::parse(bytes) {
        assert!(
            length <= bytes.len().min(MAX_HEAD_BYTES)
                && head.body_length <= MAX_REVIEW_BYTES
                && head.timeout.as_secs() <= 30
        );
    }
}

pub fn review(bytes: &[u8]) {
    static DECIDER: LazyLock<Option<Decider>> = LazyLock::new(|| {
        let recipes: [&[u8]; 5] = [
            include_bytes!("../manifests/recipes/zone.yaml"),
            include_bytes!("../manifests/recipes/spread.yaml"),
            include_bytes!("../manifests/recipes/gpu-pools.yaml"),
            include_bytes!("../manifests/recipes/reserved-nodes.yaml"),
            include_bytes!("../manifests/recipes/tenants.yaml"),
        ];
        let presets = ["statcan", "slack", "keptn", "in-tree"]
            .map(|name| Some(Source::Preset(Preset::named(name).ok()?, None)));
        Decider::of(
            &recipes
                .map(|bytes| Some(Source::Policy(file(bytes))))
                .into_iter()
                .chain(presets)
                .collect::<Option<Vec<_>>>()?,
        )
    });
    assert!(
        DECIDER
            .as_ref()
            .map(|decider| decider.exercise(bytes))
            .is_some(),
        "the policies do not load"
    );
}

pub fn policy(bytes: &[u8]) {
    let imported = Preset::named("volcano").map(|preset| Source::Preset(preset, Some(file(bytes))));
    for decider in [Source::Policy(file(bytes))]
        .into_iter()
        .chain(imported)
        .filter_map(|source| Decider::of(&[source]))
    {
        decider.exercise(SAMPLE_REVIEW);
        drop((
            lint::warnings(&decider.policies, &Snapshot::default()),
            Needs::of([&decider.policies]),
        ));
    }
}

/// The first eight bytes choose a policy and a pod, and the rest is the pod's receipt.
#[cfg(feature = "yaml")]
pub fn receipt(bytes: &[u8]) {
    let (seed, text) = bytes.split_first_chunk().unwrap_or((&[0; 8], bytes));
    crate::receipt_rules::check(
        u64::from_le_bytes(*seed),
        Some(&String::from_utf8_lossy(text)),
    );
}

/// What is read can be written, and reads back the same.
pub fn yaml(bytes: &[u8]) {
    for node in document::decode(bytes)
        .and_then(|text| document::parse(&text))
        .unwrap_or_default()
    {
        let json = Json::object([("document", node.to_json())]);
        let written = document::write_yaml::to_yaml(&json);
        match document::parse_one(&written) {
            Ok(again) => assert!(again.to_json() == json, "{written}"),
            Err(problem) => assert!(
                problem.message.starts_with("nested"),
                "{problem:?}: {written}"
            ),
        }
    }
}

pub fn quantity(bytes: &[u8]) {
    if let Ok(quantity) = Quantity::parse(&String::from_utf8_lossy(bytes)) {
        assert_eq!(Quantity::parse(&quantity.to_string()), Ok(quantity));
    }
}

/// What is parsed means what its text says, and can be printed and parsed again.
pub fn selector(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    drop(Selector::parse(&text, Tags::Annotations));
    let Ok(selector) = Selector::parse(&text, Tags::Labels) else {
        return;
    };
    // With no key there, it holds exactly when every requirement of the text is a negation.
    let requirements = requirements_in(&text);
    let is_negation = |part: &String| {
        // After an equals sign, the word is a value.
        let is_not_in = !part.contains('=') && part.split_whitespace().nth(1) == Some("notin");
        part.contains('!') || is_not_in
    };
    assert_eq!(selector.0.len(), requirements.len());
    assert_eq!(
        selector.matches(|_| None),
        requirements.iter().all(is_negation)
    );

    for requirement in &selector.0 {
        // Kubernetes' own parser takes no list that ends in two empty values.
        if let Operator::In(values) | Operator::NotIn(values) = &requirement.operator
            && values.iter().any(String::is_empty)
        {
            continue;
        }
        let again = Selector::parse(&requirement.to_string(), Tags::Labels);
        assert_eq!(again.map(|again| again.0), Ok(vec![requirement.clone()]));
    }
}

/// The parts between a selector's commas, without their lists of values.
fn requirements_in(text: &str) -> Vec<String> {
    let outside = text
        .split(['(', ')'])
        .step_by(2)
        .collect::<Vec<_>>()
        .join(" ");
    let parts = outside.split(',').filter(|part| !part.trim().is_empty());
    parts.map(str::to_owned).collect()
}

pub fn template(bytes: &[u8]) {
    let text = Json::from(String::from_utf8_lossy(bytes).into_owned());
    for then in [
        format!(r#"{{"annotations":{{"a":{text}}},"warn":{text}}}"#),
        format!(r#"{{"nodeSelector":{{{text}:{text}}}}}"#),
    ] {
        let values = r#"{"v":{"from":"pod.labels['a']","optional":true}}"#;
        policy(format!(r#"{{"apiVersion":"podberth/v1","kind":"Policy","values":{values},"rules":[{{"then":{then}}}]}}"#).as_bytes());
    }
}

/// Parses only: it reads no file that the config names, and runs no plugin.
pub fn kubeconfig(bytes: &[u8]) {
    drop(crate::cluster::kubeconfig::parse(
        &[("config".as_ref(), bytes.to_vec())],
        None,
    ));
}

/// What is parsed has an answer or a failure, and keeps it under two negations.
pub fn cel(bytes: &[u8]) {
    use crate::preview::devices::inventory::Device;
    use crate::preview::devices::{cel, evaluate};
    let object = r#"{"attributes":{"s":{"string":"A1"},"i":{"int":1},"b":{"bool":true},"v":{"version":"1.2.3"}},"capacity":{"q":{"value":"1Gi"}}}"#;
    let device = Device {
        driver: "d".into(),
        object: View::Whole.read(object).unwrap_or_default(),
        node: None,
        holder: None,
        unknown: None,
    };
    let text = String::from_utf8_lossy(bytes);
    let [plain, doubled] = [text.to_string(), format!("!!({text})")]
        .map(|it| cel::parse(&it).map(|it| evaluate::selects(&it, &device)));
    assert!(plain.is_none() || doubled.is_none() || plain == doubled);
}
