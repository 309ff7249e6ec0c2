//! Seeded YAML, in every style that people write, means the same to podberth as to kubectl.

use std::process::Command;

use serde_json::Value;

use crate::support::control_plane::tool;
use crate::support::dice::Dice;
use crate::support::*;

const SCALARS: [&str; 34] = [
    "a",
    "a b",
    "a:b",
    "a#b",
    "é😀",
    "-a",
    "1.2.3",
    "500m",
    "yes",
    "No",
    "on",
    "y",
    "true",
    "~",
    "null",
    "0",
    "-12",
    "+3",
    "0644",
    "0o17",
    "0x1F",
    "0b101",
    "1_000",
    "1.5",
    ".5",
    "089",
    "2001-12-14",
    "''",
    "'it''s'",
    "\"a\\tb\\u00e9\"",
    "\"1\"",
    "!!str 1",
    "!!str yes",
    "http://a/b",
];

/// Writes one document's values, and counts its anchors.
struct Writer {
    dice: Dice,
    anchors: usize,
}

impl Writer {
    /// What follows a key's colon or a dash, whose own column is `indent`.
    fn block(&mut self, indent: usize, depth: usize) -> String {
        let inner = indent + 1 + self.dice.below(3);
        let margin = " ".repeat(inner);
        let comment = self.dice.pick(&["", "", " # note", "  "]);
        match self.dice.below(if depth < 3 { 8 } else { 5 }) {
            0 => format!(" {}{comment}\n", self.flow(0)),
            1 => format!(" {}{comment}\n", self.dice.pick(&SCALARS)),
            2 => format!("{comment}\n"),
            3 => {
                let header = self.dice.pick(&["|", ">", "|-", ">-", "|+"]);
                let middle = self.dice.pick(&["", "\n", "\n\n"]);
                format!(
                    " {header}{comment}\n{margin}one: # two\n{middle}{margin}  three\n{margin}four\n{middle}"
                )
            }
            4 => {
                let quote = self.dice.pick(&["'", "\""]);
                let continued = self.dice.pick(&["", " ", margin.as_str()]);
                format!(" {quote}one\n{continued}two{quote}\n")
            }
            5 => {
                let mut text = format!("{comment}\n");
                for _ in 0..=self.dice.below(3) {
                    text += &format!("{margin}-{}", self.block(inner, depth + 1));
                }
                text
            }
            _ => {
                let mut text = format!("{comment}\n");
                if self.anchors > 0 && self.dice.one_in(3) {
                    text += &format!("{margin}<<: *m{}\n", self.dice.below(self.anchors));
                }
                for number in 0..=self.dice.below(3) {
                    text += &format!("{margin}k{number}:{}", self.block(inner, depth + 1));
                }
                text + &format!("{margin}tabbed:\t{}\n", self.dice.pick(&SCALARS))
            }
        }
    }

    fn flow(&mut self, depth: usize) -> String {
        let kind = self.dice.below(if depth < 2 { 4 } else { 2 });
        if kind == 0 && self.anchors > 0 {
            return format!("*m{} ", self.dice.below(self.anchors));
        }
        if kind < 2 {
            return self.dice.pick(&SCALARS).to_owned();
        }
        let mut inside = String::new();
        for number in 0..self.dice.below(4) {
            inside += self.dice.pick(&["", " ", "\n", "\n        "]);
            if kind == 3 {
                inside += &format!("k{number}: ");
            }
            inside += &(self.flow(depth + 1) + ",");
        }
        inside += self.dice.pick(&["", "\n", " # note\n"]);
        if kind == 2 {
            return format!("[{inside}]");
        }
        self.anchors += 1;
        format!("&m{} {{{inside}}}", self.anchors - 1)
    }
}

/// The objects of a stream of JSON, with those of a List taken out of it.
fn specs(stream: &str) -> Vec<Value> {
    let mut specs = Vec::new();
    for object in serde_json::Deserializer::from_str(stream).into_iter::<Value>() {
        let object = object.unwrap();
        if object["kind"] == "List" {
            specs.extend(items(&object["items"]).iter().map(|it| it["spec"].clone()));
        } else {
            specs.push(object["spec"].clone());
        }
    }
    specs
}

#[test]
fn podberth_and_kubectl_read_the_same_values() {
    let Some(kubectl) = tool("kubectl", "kubernetes-client") else {
        return;
    };
    let mut documents = Vec::new();
    for seed in 1..=2000 {
        let mut writer = Writer {
            dice: Dice(seed),
            anchors: 0,
        };
        let mut document = format!(
            "---\napiVersion: example.com/v1\nkind: Thing\nmetadata: {{name: t{seed}}}\nspec:\n"
        );
        for number in 0..3 {
            document += &format!("  k{number}:{}", writer.block(2, 0));
        }
        documents.push(document.replace('\n', writer.dice.pick(&["\n", "\n", "\r\n"])));
    }
    let stream = documents.concat();
    let mut command = Command::new(kubectl);
    command
        .env_clear()
        .args(["label", "--local", "-f", "-", "-o", "json", "a=b"]);
    let theirs = specs(&run(&mut command, &stream).success());
    let ours = specs(
        &podberth(
            ["mutate", "--offline", "--preset=lifespan", "-ojson"],
            &stream,
        )
        .exits(0)
        .stdout,
    );
    assert_eq!([theirs.len(), ours.len()], [documents.len(); 2]);
    for (number, document) in documents.iter().enumerate() {
        assert_eq!(ours[number], theirs[number], "{document}");
    }
}
