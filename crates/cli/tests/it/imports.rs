//! The modules of the command line form no import cycle.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

/// Its path from the crate's root, which is empty for `main.rs`.
type Module = Vec<String>;

/// Each module's source, without its comments and its tests.
fn read_modules(dir: &Path, parent: &[String], modules: &mut BTreeMap<Module, String>) {
    for entry in fs::read_dir(dir).unwrap() {
        let path = entry.unwrap().path();
        let mut module = parent.to_vec();
        match path.file_stem().unwrap().to_str().unwrap() {
            "tests" => continue,
            "main" | "mod" => {}
            name => module.push(name.into()),
        }
        if path.is_dir() {
            read_modules(&path, &module, modules);
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            let text = fs::read_to_string(&path).unwrap();
            let lines = text.lines().take_while(|line| *line != "mod tests {");
            let code = lines.filter(|line| !line.trim_start().starts_with("//"));
            modules.insert(module, Vec::from_iter(code).join("\n"));
        }
    }
}

/// The paths that start with `crate` or `super`, with `a::{b, c}` as `a::b` and `a::c`.
fn paths_in(code: &str) -> Vec<String> {
    let is_in_path = |c: char| c.is_alphanumeric() || "_:".contains(c);
    let mut paths = Vec::new();
    for (at, _) in code.match_indices("crate::").chain(code.match_indices("super::")) {
        if code[..at].ends_with(is_in_path) {
            continue;
        }
        let after = code[at..].trim_start_matches(is_in_path);
        let path = &code[at..code.len() - after.len()];
        match after.strip_prefix('{').filter(|_| path.ends_with("::")) {
            Some(group) => {
                let names = group.split('}').next().unwrap().split(',');
                let names = names.filter_map(|name| name.split_whitespace().next());
                paths.extend(names.map(|name| format!("{path}{name}")));
            }
            None => paths.push(path.into()),
        }
    }
    paths
}

/// The modules that each names, and its own children.
fn import_graph() -> BTreeMap<Module, BTreeSet<Module>> {
    let mut modules = BTreeMap::new();
    read_modules(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src"), &[], &mut modules);
    let resolve = |from: &Module, path: &str| {
        let mut module = from.clone();
        for part in path.split("::") {
            match part {
                "crate" => module.clear(),
                "super" => drop(module.pop()),
                name => module.push(name.into()),
            }
        }
        while !modules.contains_key(&module) {
            module.pop();
        }
        module
    };
    let imports = |(from, code): (&Module, &String)| {
        let is_child = |other: &&Module| other.len() == from.len() + 1 && other.starts_with(from);
        let named = paths_in(code).into_iter().map(|path| resolve(from, &path));
        let imports = named.chain(modules.keys().filter(is_child).cloned());
        (from.clone(), imports.filter(|to| to != from).collect())
    };
    modules.iter().map(imports).collect()
}

#[test]
fn no_module_imports_one_that_imports_it() {
    let mut graph = import_graph();
    assert!(graph[&vec!["context".to_owned()]].contains(&vec!["config".to_owned()]));
    // A module is in no cycle if it imports none that is left, or if none that is left imports it.
    while let Some((free, _)) = graph.iter().find(|(module, imports)| {
        !imports.iter().any(|import| graph.contains_key(import))
            || !graph.values().any(|imports| imports.contains(*module))
    }) {
        graph.remove(&free.clone());
    }
    let left = Vec::from_iter(graph.keys().map(|module| format!("crate::{}", module.join("::"))));
    assert!(left.is_empty(), "there is an import cycle among {left:?}");
}

#[test]
fn only_main_and_the_commands_import_the_commands() {
    let is_command = |module: &Module| module.first().is_some_and(|name| name == "commands");
    for (module, imports) in import_graph() {
        let may = module.is_empty() || is_command(&module);
        assert!(may || !imports.iter().any(is_command), "{module:?} imports from commands");
    }
}
