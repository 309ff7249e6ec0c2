//! The examples in the README and docs are run, and their links and tables are checked.

use std::path::Path;
use std::process::Command;

use crate::support::webhook::Webhook;
use crate::support::*;

fn pages() -> Vec<String> {
    files_in("docs")
        .into_iter()
        .filter(|name| name.ends_with(".md"))
        .chain(
            [
                "README.md",
                "CHANGELOG.md",
                "CONTRIBUTING.md",
                "SECURITY.md",
            ]
            .map(str::to_owned),
        )
        .collect()
}

fn blocks(language: &str) -> Vec<(String, String)> {
    let of_page = |page: String| {
        let text = read(&page);
        let blocks = text
            .split("```")
            .skip(1)
            .step_by(2)
            .filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n'));
        blocks
            .map(|block| (page.clone(), block.to_owned()))
            .collect::<Vec<_>>()
    };
    pages().into_iter().flat_map(of_page).collect()
}

/// Each runs in testdata/sample, and must exit with 0 unless an `echo $?` after it shows otherwise.
#[test]
fn console_examples_print_what_they_show() {
    let path = format!(
        "{}:{}",
        Path::new(env!("CARGO_BIN_EXE_podberth"))
            .parent()
            .unwrap()
            .display(),
        std::env::var("PATH").unwrap()
    );
    let examples = blocks("console");
    assert!(examples.len() >= 5);
    for (page, block) in examples {
        let block = format!("\n{block}");
        let mut examples = block.split("\n$ ").skip(1).peekable();
        while let Some(example) = examples.next() {
            let (line, shown) = example.split_once('\n').unwrap_or((example, ""));
            let status = match examples.next_if(|next| next.starts_with("echo $?\n")) {
                Some(echo) => echo.lines().nth(1).unwrap().parse().unwrap(),
                None => 0,
            };
            let mut shell = Command::new("sh");
            shell
                .args(["-c", &format!("exec 2>&1; {line}")])
                .current_dir("testdata/sample");
            let output = run(shell.env_clear().env("PATH", &path), "");
            assert_eq!(
                (output.code, output.stdout.trim_end()),
                (Some(status), shown.trim_end()),
                "{page}: {line}"
            );
        }
    }
}

#[test]
fn yaml_examples_load() {
    let scratch = Scratch::new();
    for (page, block) in blocks("yaml") {
        match &yaml(&block) {
            example if example["kind"] == "Policy" => {
                drop(podberth(["check", "--strict", &scratch.write("p.yaml", block)], "").success())
            }
            example if example["kind"] == "Test" => {
                assert_eq!(block, read("testdata/sample/test.yaml"))
            }
            _ if files_in("manifests/examples")
                .iter()
                .any(|it| read(it).contains(&block)) => {}
            example => {
                assert_eq!(
                    example["kind"], "Kustomization",
                    "{page} has an example that no test runs"
                )
            }
        }
    }
}

/// Those that need a cluster of the reader's own are not run, but their flags must exist.
#[test]
fn shell_examples_use_real_flags_and_targets() {
    for (page, block) in blocks("sh") {
        for words in block
            .lines()
            .flat_map(|line| line.split(['|', '#', '&']))
            .map(|part| part.split_whitespace().collect::<Vec<_>>())
        {
            match &*words {
                ["podberth", name, rest @ ..] => {
                    let help = podberth([name, "--help"], "").success();
                    rest.iter()
                        .filter(|word| word.starts_with('-'))
                        .for_each(|flag| assert!(help.contains(flag), "{page}: {flag}"));
                }
                ["make", target, ..] => assert_has(read("Makefile"), &format!("\n{target}:")),
                _ => {}
            }
        }
    }
}

#[test]
fn links_lead_somewhere_and_every_metric_is_documented() {
    for page in pages() {
        for link in read(&page)
            .split("](")
            .skip(1)
            .map(|rest| rest.split([')', '#']).next().unwrap())
            .filter(|link| !link.contains("://"))
        {
            assert!(
                Path::new(&page).parent().unwrap().join(link).exists(),
                "{page}: {link}"
            );
        }
    }
    let metrics = Webhook::start(&["--preset=lifespan"]).get("/metrics").body;
    for name in metrics
        .lines()
        .filter_map(|line| line.strip_prefix("# TYPE ")?.split(' ').next())
    {
        assert_has(read("docs/operations.md"), &format!("`{name}`"));
    }
    let alerts = read("manifests/components/prometheus/monitoring.yaml");
    let names = alerts
        .split(|c: char| !c.is_ascii_lowercase() && c != '_')
        .filter(|word| word.starts_with("podberth_"));
    names.for_each(|name| assert_has(&metrics, &format!("# TYPE {name} ")));
}
