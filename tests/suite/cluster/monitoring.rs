//! The dashboard's queries and the alerts, on a real Prometheus.

use std::process::Command;

use serde_json::{Value, json};

use crate::support::control_plane::tool;
use crate::support::split::Splitter;
use crate::support::*;

#[test]
fn every_panel_has_data_and_alerts_fire_on_faults() {
    let (Some(program), Some(split)) = (tool("prometheus", "prometheus"), Splitter::start(""))
    else {
        return;
    };
    let (scratch, address, webhook) = (Scratch::new(), free_address(), &split.replicas[0]);
    let [monitor, mut alerts] =
        yaml_documents(&read("manifests/components/prometheus/monitoring.yaml"))
            .try_into()
            .unwrap();
    for rule in alerts["spec"]["groups"][0]["rules"].as_array_mut().unwrap() {
        rule["for"] = "0s".into();
    }
    // As the operator would write it, with its own label `endpoint`.
    let scrape = json!({"job_name": "podberth", "scheme": "https", "honor_labels": monitor["spec"]["endpoints"][0]["honorLabels"],
        "tls_config": {"ca_file": scratch.write("ca.crt", &webhook.ca)},
        "static_configs": [{"targets": split.replicas.iter().map(|it| &it.client.address).collect::<Vec<_>>(), "labels": {"endpoint": "https"}}]});
    let config = json!({"global": {"scrape_interval": "1s", "evaluation_interval": "1s"}, "scrape_configs": [scrape], "rule_files": [scratch.write("rules.yaml", alerts["spec"].to_string())]});
    let flags = [
        "--config.file",
        &scratch.write("config.yaml", config.to_string()),
        "--storage.tsdb.path",
        &scratch.path("data"),
        "--web.listen-address",
        &address,
    ];
    let _prometheus = Process::logging_to(&scratch.path("log"), Command::new(program).args(flags));
    let query = |expression: &str| {
        let arguments = [
            "-s",
            "--noproxy",
            "*",
            "--data-urlencode",
            &format!("query={expression}"),
            &format!("http://{address}/api/v1/query"),
        ];
        let reply: Value =
            serde_json::from_str(&run(Command::new("curl").args(arguments), "").stdout)
                .unwrap_or_default();
        assert_ne!(reply["status"], "error", "{expression}: {reply}");
        items(&reply["data"]["result"]).to_vec()
    };
    let fires = |alert: &str| {
        until(&format!("{alert} fires"), || {
            !query(&format!("ALERTS{{alertname='{alert}'}}")).is_empty()
        })
    };
    until("it scrapes", || query("podberth_ready == 1").len() == 2);
    until("no alert fires", || {
        query("ALERTS{alertname!='PodberthRegistrationGap'}").is_empty()
    });
    // Or the first fault would be no increase.
    for (series, count) in [
        ("podberth_shed_total", 8),
        ("podberth_reviews_total{outcome=~'unavailable|panicked'}", 4),
        ("podberth_split_conflicts_total", 1),
    ] {
        assert_eq!(
            query(&format!("{series} == 0")).len(),
            2 * count,
            "{series}"
        );
    }

    split.deploy("web", 3);
    split.settled("web", 3);
    // Namespaces that do not exist use up the rate limit of reads.
    split.plane.scratch.write("policy.yaml", pool_policy());
    webhook.await_log("reloaded the policy");
    let mut flood = 0..;
    until("load is shed", || {
        (0..10).for_each(|_| {
            drop(webhook.post(
                "/mutate",
                &review(&format!("n{}", flood.next().unwrap()), &pod("p", "")),
            ))
        });
        query("ALERTS{alertname=~'PodberthShedsLoad|PodberthCannotDecide'}").len() == 2
    });
    let dashboard: Value =
        serde_json::from_str(&read("manifests/components/dashboard/dashboard.json")).unwrap();
    for target in items(&dashboard["panels"])
        .iter()
        .flat_map(|panel| items(&panel["targets"]))
    {
        let expression = text(&target["expr"]).replace("$__rate_interval", "1m");
        until(&expression, || !query(&expression).is_empty());
    }
    assert!(!query("podberth_reviews_total{endpoint='mutate'}").is_empty());
    split.plane.scratch.write("policy.yaml", "[");
    fires("PodberthReloadFailed");

    // The rest would take long to bring about. Each must at least compare a series that exists.
    for rule in items(&alerts["spec"]["groups"][0]["rules"]) {
        let series = text(&rule["expr"])
            .split(['>', '<'])
            .next()
            .unwrap()
            .trim_end_matches("== 0");
        assert_eq!(
            query(series).is_empty(),
            rule["alert"] == "PodberthDown",
            "{series}"
        );
    }
    drop(split);
    fires("PodberthDown");
}
