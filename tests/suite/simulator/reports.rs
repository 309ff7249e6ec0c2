//! The page in a real browser, and the metrics under promtool.

use std::process::Command;

use super::sketch::*;
use crate::support::control_plane::{find_program, skip};
use crate::support::*;

const MARKUP: &str =
    "<img src=x onerror=document.title=1></table><script>document.title=2</script>";

/// With markup in the name of a workload and of a node, and so in their messages.
fn hostile() -> Sketch {
    let cluster = Sketch::of("a b").running("web", "a", "nodeSelector: {ZONE: a}");
    let text = stored::list(&cluster.0).replace("web", MARKUP).replace(
        r#""a""#,
        &serde_json::json!(format!("\"{MARKUP}\n")).to_string(),
    );
    Sketch(items(&serde_json::from_str::<serde_json::Value>(&text).unwrap()["items"]).to_vec())
}

#[test]
fn a_browser_shows_the_clusters_text_as_text() {
    let Some(chromium) = find_program("chromium") else {
        return skip("chromium is not in PATH");
    };
    for question in [
        "resilience -ohtml",
        "plan -ohtml --lose kubernetes.io/hostname!=b",
    ] {
        let (page, scratch) = (hostile().ask(question).exits(1).stdout, Scratch::new());
        let mut browser = Command::new(&chromium);
        // Its sandbox cannot start as root, or in most containers. It opens nothing but this file.
        browser.args([
            "--headless",
            "--no-sandbox",
            "--disable-gpu",
            "--disable-background-networking",
            "--host-resolver-rules=MAP * ~NOTFOUND",
            "--dump-dom",
        ]);
        browser.arg(format!("--user-data-dir={}", scratch.path("profile")));
        let shown = run(
            browser.arg(format!("file://{}", scratch.write("page.html", &page))),
            "",
        )
        .success();
        assert_has(
            &shown,
            "&lt;img src=x onerror=document.title=1&gt;&lt;/table&gt;&lt;script&gt;",
        );
        assert_has(&shown, "<title>podberth");
        // In a value of an attribute, a browser may write these as they are.
        let outside_attributes: String = shown.split('"').step_by(2).collect();
        for tag in ["<img", "<script", "<link", "<a "] {
            assert!(!outside_attributes.contains(tag), "{tag} in {shown}");
        }
        assert!(!page.contains("url(") && !page.contains("@import"));
    }
}

#[test]
fn promtool_passes_the_metrics() {
    let Some(promtool) = find_program("promtool") else {
        return skip("promtool is not in PATH");
    };
    let metrics = hostile().ask("resilience -oprometheus").exits(1).stdout;
    run(Command::new(&promtool).args(["check", "metrics"]), &metrics).success();
    let alerts = "manifests/examples/resilience-alerts.yaml";
    run(Command::new(&promtool).args(["check", "rules", alerts]), "").success();
    for line in metrics.lines().filter_map(|it| it.strip_prefix("# TYPE ")) {
        assert_has(read("docs/resilience.md"), line.trim_end_matches(" gauge"));
    }
    assert_has(metrics, "verdict=\"down\"");
}
