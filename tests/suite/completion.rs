//! Completion in real shells, and podberth as a plugin of kubectl.

use std::process::Command;

use crate::support::control_plane::{find_program, skip, tool};
use crate::support::*;

/// What this shell prints after it has read podberth's script and then `commands`.
fn after_loading(shell: &str, before: &str, commands: &str) -> Option<String> {
    let Some(program) = find_program(shell) else {
        skip(&format!("{shell} is not installed"));
        return None;
    };
    let scratch = Scratch::new();
    let script = scratch.write("script", podberth(["completion", shell], "").success());
    let mut command = Command::new(program);
    command
        .env_clear()
        .env("HOME", scratch.path(""))
        .env("PATH", std::env::var("PATH").unwrap());
    Some(
        run(
            command.args(["-c", &format!("{before}\nsource {script}\n{commands}")]),
            "",
        )
        .success(),
    )
}

#[test]
fn bash_completes_commands_and_their_own_flags() {
    let complete = |words: &str, index: usize| {
        after_loading(
            "bash",
            "",
            &format!("COMP_WORDS=({words}) COMP_CWORD={index}; _podberth; echo ${{COMPREPLY[*]}}"),
        )
        .unwrap()
    };
    assert_eq!(complete("podberth p", 1), "pending plan\n");
    assert_eq!(complete("podberth plan --dr", 2), "--drain\n");
    assert_eq!(complete("podberth ungate --dr", 2), "--dry-run\n");
    assert_eq!(complete("podberth plan web", 2), "\n");
}

#[test]
fn zsh_and_fish_do_too() {
    // zsh completes only at a terminal, so this prints what the script would offer there.
    let stand_ins = "compdef() { }; _describe() { print -l -- ${(P)2} }";
    if let Some(offered) = after_loading(
        "zsh",
        stand_ins,
        "words=(podberth plan --) CURRENT=3 _podberth",
    ) {
        assert_has(&offered, "\n--drain:");
        assert!(!offered.contains("--listen"));
    }
    if let Some(offered) = after_loading(
        "fish",
        "",
        "complete -C 'podberth pen'; complete -C 'podberth plan --dra'",
    ) {
        let words: Vec<&str> = offered
            .lines()
            .filter_map(|line| line.split('\t').next())
            .collect();
        assert_eq!(words, ["pending", "--drain"]);
    }
}

#[test]
fn it_runs_as_kubectl_podberth() {
    let Some(kubectl) = tool("kubectl", "kubernetes-client") else {
        return;
    };
    let scratch = Scratch::new();
    std::os::unix::fs::symlink(
        env!("CARGO_BIN_EXE_podberth"),
        scratch.path("kubectl-podberth"),
    )
    .unwrap();
    let mut command = Command::new(kubectl);
    command.env_clear().env("PATH", scratch.path(""));
    command.args(["podberth", "check", "manifests/recipes/spot.yaml"]);
    assert_has(run(&mut command, "").success(), "1 rule loaded");
}
