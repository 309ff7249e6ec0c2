use serde_json::{Value, json};

use crate::support::balancer::Balancer;
use crate::support::control_plane::{ControlPlane, workload};
use crate::support::webhook::Webhook;
use crate::support::*;

const OBJECTS: &str = "/apis/lifecycle.keptn.sh/v1/namespaces/shop";
const DEPLOYMENTS: &str = "/apis/apps/v1/namespaces/shop/deployments";

/// Small ones that take any spec. KEPTN_CRDS names a directory with Keptn's own to use in their place.
fn install_crds(plane: &ControlPlane) {
    let small = |kind: &str| {
        let plural = format!("{}s", kind.to_lowercase());
        let version = json!({"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}}});
        let spec = json!({"group": "lifecycle.keptn.sh", "scope": "Namespaced", "names": {"kind": kind, "plural": plural}, "versions": [version]});
        json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": format!("{plural}.lifecycle.keptn.sh")}, "spec": spec})
    };
    match std::env::var("KEPTN_CRDS") {
        Ok(directory) => drop(
            plane
                .kubectl(&format!("create -f {directory}"), "")
                .success(),
        ),
        Err(_) => ["KeptnWorkload", "KeptnAppCreationRequest"]
            .iter()
            .for_each(|kind| plane.apply(&small(kind).to_string())),
    }
    plane
        .kubectl("wait --for condition=Established crd --all", "")
        .success();
}

/// Two replicas, and a namespace that has enabled Keptn.
struct Shop {
    plane: ControlPlane,
    replicas: [Webhook; 2],
    _balancer: Balancer,
    /// A pod that Keptn manages.
    lone: Value,
}

impl Shop {
    /// With neither the rights nor the CRDs that Keptn's objects need.
    fn unprepared() -> Option<Self> {
        let plane = ControlPlane::start()?.with_controllers();
        plane.namespace(
            "shop",
            json!({"annotations": {"keptn.sh/lifecycle-toolkit": "enabled"}}),
        );
        let kubeconfig = plane.service_account(&[]);
        let pki = plane.scratch.certificates("webhook");
        let replicas = [(); 2]
            .map(|()| Webhook::start_with(&pki, &["--preset=keptn", "--kubeconfig", &kubeconfig]));
        let balancer =
            Balancer::start(&replicas.each_ref().map(|replica| &*replica.client.address));
        plane.register(&balancer.address, &replicas[0].ca);

        // Its pods have no controller, so that it leaves them alone.
        let owner = plane.must(
            "POST",
            "/apis/apps/v1/namespaces/shop/statefulsets",
            &workload("StatefulSet", "lone", Some(0), ""),
        );
        let mut lone = pod("lone", "");
        lone["metadata"]["annotations"] = json!({"keptn.sh/workload": "lone"});
        lone["metadata"]["ownerReferences"] = json!([{"apiVersion": "apps/v1", "kind": "StatefulSet", "name": "lone", "uid": owner["metadata"]["uid"]}]);
        Some(Self {
            plane,
            replicas,
            _balancer: balancer,
            lone,
        })
    }

    fn start() -> Option<Self> {
        let shop = Self::unprepared()?;
        shop.plane.service_account(&["keptn"]);
        install_crds(&shop.plane);
        Some(shop)
    }

    fn sum(&self, metric: &str) -> f64 {
        self.replicas.iter().map(|it| it.metric(metric)).sum()
    }

    fn stored(&self) -> [Vec<Value>; 2] {
        ["keptnworkloads", "keptnappcreationrequests"]
            .map(|plural| self.plane.list(&format!("{OBJECTS}/{plural}")))
    }
}

#[test]
fn a_missing_right_or_crd_is_named() {
    let Some(shop) = Shop::unprepared() else {
        return;
    };
    let Shop { plane, lone, .. } = &shop;
    let create = || {
        plane
            .call("POST", "/api/v1/namespaces/shop/pods", lone)
            .body
    };
    assert_has(create(), "its RBAC lacks the right to get keptnworkloads");
    plane.service_account(&["keptn"]);
    until("the missing CRD is named", || {
        create().contains("the CRD keptnworkloads.lifecycle.keptn.sh is not installed")
    });
    until("the failure is an Event", || {
        plane
            .list("/api/v1/namespaces/shop/events")
            .iter()
            .any(|event| event["reason"] == "CreateWorkloadFailed")
    });
}

#[test]
fn a_dry_run_or_a_forged_review_writes_nothing() {
    let Some(shop) = Shop::start() else {
        return;
    };
    let Shop {
        plane,
        replicas,
        lone,
        ..
    } = &shop;
    assert_eq!(
        plane.dry_run("shop", lone).unwrap()["spec"]["schedulingGates"],
        json!([{"name": "keptn-prechecks-gate"}])
    );
    assert_eq!(
        shop.stored().concat(),
        [Value::Null; 0],
        "a dry run wrote something"
    );
    // Anyone can send these.
    plane.must(
        "PATCH",
        "/apis/apps/v1/namespaces/shop/statefulsets/lone",
        &json!({"metadata": {"annotations": {"keptn.sh/workload": "hidden"}}}),
    );
    for (name, uid) in [("lone", "guessed"), ("lone", ""), ("made-up", "1")] {
        let mut forged = lone.clone();
        forged["metadata"]["ownerReferences"][0]["name"] = name.into();
        forged["metadata"]["ownerReferences"][0]["uid"] = uid.into();
        assert_eq!(
            replicas[0]
                .post("/mutate", &review("shop", &forged))
                .response()["allowed"],
            true
        );
        forged["metadata"]["annotations"] = json!({});
        let response = replicas[0]
            .post("/mutate", &review("shop", &forged))
            .response();
        assert_eq!(
            patched(&forged, &response),
            forged,
            "the owner was revealed"
        );
    }
    assert_eq!(
        shop.stored().concat(),
        [Value::Null; 0],
        "a forged review wrote something"
    );
}

#[test]
fn two_replicas_write_each_object_once() {
    let Some(shop) = Shop::start() else {
        return;
    };
    let Shop {
        plane,
        replicas,
        lone,
        ..
    } = &shop;
    let refused = || {
        shop.sum("podberth_reviews_total{endpoint=\"mutate\",outcome=\"denied\"")
            + shop.sum("podberth_reviews_total{endpoint=\"mutate\",outcome=\"unavailable\"")
    };
    let refused_before = refused();

    let mut deployment = workload("Deployment", "cart", Some(50), "");
    deployment["metadata"]["annotations"] =
        json!({"keptn.sh/workload": "cart", "keptn.sh/app": "store"});
    deployment["spec"]["strategy"] =
        json!({"rollingUpdate": {"maxSurge": "100%", "maxUnavailable": 0}});
    plane.must("POST", DEPLOYMENTS, &deployment);
    assert!(
        plane
            .scheduled("shop", 50)
            .iter()
            .all(|pod| pod["spec"]["schedulingGates"][0]["name"] == "keptn-prechecks-gate")
    );
    let [workloads, requests] = shop.stored();
    assert_eq!(
        (
            workloads.len(),
            requests.len(),
            &workloads[0]["spec"]["version"],
            &workloads[0]["metadata"]["generation"]
        ),
        (1, 1, &json!("1"), &json!(1))
    );

    plane.must(
        "PATCH",
        &format!("{OBJECTS}/keptnworkloads/store-cart"),
        &json!({"metadata": {"labels": {"kept": "yes"}}}),
    );
    plane.must(
        "PATCH",
        &format!("{DEPLOYMENTS}/cart"),
        &json!({"spec": {"template": {"spec": {"containers": [{"name": "a", "image": "a:2"}]}}}}),
    );
    let pods = plane.scheduled("shop", 100);
    let new = pods
        .iter()
        .find(|pod| pod["metadata"]["annotations"]["keptn.sh/version"] == "2")
        .unwrap();
    let [workloads, _] = shop.stored();
    let metadata = &workloads[0]["metadata"];
    assert_eq!(
        (
            &workloads[0]["spec"]["version"],
            &metadata["generation"],
            &metadata["labels"]["kept"]
        ),
        (&json!("2"), &json!(2), &json!("yes"))
    );
    assert_eq!(
        metadata["ownerReferences"][0]["uid"],
        new["metadata"]["ownerReferences"][0]["uid"]
    );
    assert_eq!(
        (
            shop.sum("podberth_api_requests_total{method=\"PUT\",code=\"200\"}"),
            refused()
        ),
        (1.0, refused_before)
    );
    assert!(replicas.iter().all(|replica| {
        replica.metric("podberth_reviews_total{endpoint=\"mutate\",outcome=\"patched\"") > 0.0
    }));

    // With no slow start, sixteen pods race for each new object.
    for round in 0..5 {
        concurrently(16, |number| {
            let mut pod = lone.clone();
            (
                pod["metadata"]["name"],
                pod["metadata"]["annotations"]["keptn.sh/workload"],
            ) = (
                format!("p{round}-{number}").into(),
                format!("w{round}").into(),
            );
            plane.must("POST", "/api/v1/namespaces/shop/pods", &pod);
        });
    }
    assert_eq!(shop.stored().map(|objects| objects.len()), [6, 6]);
}
