//! The shape of the source: which file may use which, and that docs/architecture.md describes it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use crate::support::*;

/// From this module down there is no I/O, clock, thread or log.
const FIRST_PURE_MODULE: &str = "engine";
const IMPURE: [&str; 11] = [
    "std::fs",
    "std::io",
    "std::net",
    "std::time",
    "std::thread",
    "std::env",
    "std::process",
    "log",
    "ureq",
    "rustls",
    "tiny_http",
];

/// Each module's code without comments and tests, by its path, such as `engine::walk`.
fn modules() -> BTreeMap<String, String> {
    let (mut modules, mut pending) = (BTreeMap::new(), files_in("src"));
    while let Some(path) = pending.pop() {
        let name = path
            .trim_start_matches("src/")
            .trim_end_matches(".rs")
            .trim_end_matches("/mod")
            .replace('/', "::");
        if name.ends_with("tests")
            || name.contains('.')
            || ["lib", "main", "internals"].contains(&&*name)
        {
            continue;
        }
        if Path::new(&path).is_dir() {
            pending.extend(files_in(&path));
            continue;
        }
        let source = read(&path);
        let lines = source
            .split("#[cfg(test)]\nmod tests {")
            .next()
            .unwrap()
            .lines();
        let code: Vec<&str> = lines
            .filter(|line| !line.trim().starts_with("//"))
            .collect();
        modules.insert(name, code.join("\n"));
    }
    modules
}

/// `a::{b, c::{d, e}}` as `a::b`, `a::c::d` and `a::c::e`.
fn expand(tree: &str) -> Vec<String> {
    let Some((prefix, rest)) = tree.split_once('{') else {
        return vec![tree.split(" as ").next().unwrap().trim().to_owned()];
    };
    let (mut paths, mut depth, mut branch) = (Vec::new(), 0, String::new());
    for character in rest.chars() {
        if depth == 0 && matches!(character, ',' | '}') {
            for path in expand(&std::mem::take(&mut branch)) {
                if !path.is_empty() {
                    paths.push(format!("{}{path}", prefix.trim()));
                }
            }
            continue;
        }
        depth += i32::from(character == '{') - i32::from(character == '}');
        branch.push(character);
    }
    paths
}

/// The paths that the `use` items after `keyword` bring in.
fn imports(code: &str, keyword: &str) -> Vec<String> {
    let statements = code
        .split(keyword)
        .skip(1)
        .map(|rest| rest.split(';').next().unwrap());
    statements.flat_map(expand).collect()
}

/// Every path that the code names, in `use` items or where it is used.
fn paths(code: &str) -> Vec<String> {
    let mut paths = imports(&format!("\n{code}").replace("    use ", "\nuse "), "\nuse ");
    let outside_imports = code
        .lines()
        .filter(|line| !line.trim().starts_with("use ") && !line.starts_with("pub use "));
    for line in outside_imports {
        let words = line.split(|c: char| !c.is_alphanumeric() && !"_:".contains(c));
        paths.extend(words.filter(|word| word.contains("::")).map(str::to_owned));
    }
    paths
}

/// The module that defines what `path` names in `from`, if that is one of ours.
fn resolve(path: &str, from: &str, modules: &BTreeMap<String, String>) -> Option<String> {
    let parent = from.rsplit_once("::").map_or("", |(parent, _)| parent);
    let absolute = match path.split_once("::")? {
        ("crate", rest) => rest.to_owned(),
        ("super", rest) => format!("{parent}::{rest}"),
        (child, _) if modules.contains_key(&format!("{from}::{child}")) => {
            format!("{from}::{path}")
        }
        _ => return None,
    };
    let (mut module, mut item) = (&*absolute, "");
    while !modules.contains_key(module) {
        (module, item) = module.rsplit_once("::")?;
    }
    let passed_on = imports(&modules[module], "pub use ");
    match passed_on
        .iter()
        .find(|path| path.ends_with(&format!("::{item}")))
    {
        Some(path) => resolve(path, module, modules),
        None => Some(module.to_owned()),
    }
}

/// The modules that each one uses.
fn graph() -> BTreeMap<String, BTreeSet<String>> {
    let (modules, mut graph) = (modules(), BTreeMap::new());
    for (name, code) in &modules {
        let mut used: BTreeSet<_> = paths(code)
            .iter()
            .filter_map(|path| resolve(path, name, &modules))
            .collect();
        // Importing a module whole, as in `document::parse(..)`, reaches all that it passes on.
        for whole in used.clone() {
            let passed_on = imports(&modules[&whole], "pub use ");
            used.extend(
                passed_on
                    .iter()
                    .filter_map(|path| resolve(path, &whole, &modules)),
            );
        }
        used.remove(name);
        graph.insert(name.clone(), used);
    }
    assert!(
        graph["cli::serve"].contains("server::listener")
            && graph["engine::walk"].contains("policy::rule")
    );
    graph
}

fn reached_from(start: &str, graph: &BTreeMap<String, BTreeSet<String>>) -> BTreeSet<String> {
    let (mut reached, mut pending) = (BTreeSet::new(), Vec::from_iter(&graph[start]));
    while let Some(module) = pending.pop() {
        if reached.insert(module.clone()) {
            pending.extend(&graph[module]);
        }
    }
    reached
}

fn top(module: &str) -> &str {
    module.split("::").next().unwrap()
}

/// The rows of the table under this heading of docs/architecture.md, as cells.
fn documented(heading: &str) -> Vec<Vec<String>> {
    let page = read("docs/architecture.md");
    let section = page
        .split_once(heading)
        .unwrap()
        .1
        .split("\n## ")
        .next()
        .unwrap();
    let rows = section.lines().filter(|line| line.starts_with('|')).skip(2);
    rows.map(|row| {
        row.split('|')
            .skip(1)
            .map(|cell| cell.trim().to_owned())
            .collect()
    })
    .collect()
}

#[test]
fn a_module_uses_only_those_below_it_and_the_lowest_are_pure() {
    let layers: Vec<String> = documented("## Layers")
        .iter()
        .map(|row| row[0].replace('`', ""))
        .collect();
    let rank = |module: &str| {
        layers
            .iter()
            .position(|layer| layer == top(module))
            .unwrap_or_else(|| panic!("{module} is in no layer"))
    };
    for (module, used) in graph() {
        for other in used {
            assert!(rank(&other) >= rank(&module), "{module} uses {other}");
        }
    }
    for (module, code) in modules() {
        for path in paths(&code) {
            let is_impure = IMPURE
                .iter()
                .any(|impure| format!("{path}::").starts_with(&format!("{impure}::")));
            assert!(
                !is_impure || rank(&module) < rank(FIRST_PURE_MODULE),
                "{module} uses {path}"
            );
        }
    }
}

#[test]
fn no_file_uses_itself_by_way_of_others() {
    let graph = graph();
    let circular: Vec<_> = graph
        .keys()
        .filter(|module| reached_from(module, &graph).contains(*module))
        .collect();
    assert!(circular.is_empty(), "{circular:?}");
}

#[test]
fn every_type_says_what_it_is_for() {
    let mut types = 0;
    for module in modules().into_keys() {
        let stem = format!("src/{}", module.replace("::", "/"));
        let source = read(&if Path::new(&stem).is_dir() {
            stem + "/mod.rs"
        } else {
            stem + ".rs"
        });
        let lines: Vec<&str> = source
            .lines()
            .map(str::trim)
            .filter(|line| !line.starts_with("#["))
            .collect();
        for pair in lines.windows(2) {
            let item = pair[1]
                .trim_start_matches("pub(super) ")
                .trim_start_matches("pub ");
            let Some(("struct" | "enum" | "trait", rest)) = item.split_once(' ') else {
                continue;
            };
            let name = rest.split(|c: char| !c.is_alphanumeric()).next().unwrap();
            // A macro is given the name and the comment.
            if name.is_empty() {
                continue;
            }
            assert!(
                pair[0].starts_with("///"),
                "{module}::{name} has no comment"
            );
            types += 1;
        }
    }
    assert!(types > 100);
}
