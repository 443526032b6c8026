//! The generated pages of `docs/reference` match the code.

use std::fs;

use testkit::{Sandbox, binary, output_of, project_path};

const PAGES: [&str; 4] = ["commands.md", "config.md", "http.md", "limits.md"];

fn checked_in(page: &str) -> String {
    fs::read_to_string(project_path(&format!("docs/reference/{page}"))).unwrap()
}

#[test]
fn the_generated_pages_are_current() {
    let sandbox = Sandbox::new();
    let mut generator = sandbox.program("python3");
    generator.env("PYTHONPATH", project_path("")).args(["-B", "-m", "docgen", binary(), "."]);
    output_of(&mut generator, b"").exits(0);

    let generated = |page: &str| fs::read_to_string(sandbox.path(page)).unwrap();
    let stale =
        Vec::from_iter(PAGES.into_iter().filter(|page| generated(page) != checked_in(page)));
    assert!(stale.is_empty(), "{stale:?} in docs/reference are out of date; run scripts/reference");
}

#[test]
fn the_example_config_loads_and_takes_effect() {
    let page = checked_in("config.md");
    let example = page.split_once("```toml\n").unwrap().1.split_once("```").unwrap().0;
    let sandbox = Sandbox::new();
    sandbox.write_config(example);
    fs::create_dir(sandbox.path("logs")).unwrap();
    fs::write(sandbox.path("logs/a.log"), format!("seen acme_{}\n", "5e".repeat(16))).unwrap();

    let script = "unset TAILSPOOL_DIR
        tailspool collect --once
        tailspool run --quiet -- true
        tailspool logs --dir recordings --label team=infra";
    let printed = output_of(sandbox.program("sh").args(["-ec", script]), b"").exits(0);
    let words = Vec::from_iter(printed.text().split_whitespace());
    assert_eq!(words, ["workers", "|", "seen", "[redacted:custom]"]);
}
