//! What the docs say of the repository itself.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use testkit::project_path;

const MANUAL: [&str; 4] = ["docs", "docs/guides", "docs/reference", "docs/internals"];

type Arrows = BTreeMap<String, BTreeSet<String>>;

fn paths_in(dir: &str) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(project_path(dir)).unwrap().map(|entry| entry.unwrap().path())
}

fn read(path: impl AsRef<Path>) -> String {
    fs::read_to_string(Path::new(&project_path("")).join(path)).unwrap()
}

fn arrows_of_the_manifests() -> Arrows {
    let arrows = |dir: PathBuf| {
        let manifest: toml::Table = read(dir.join("Cargo.toml")).parse().unwrap();
        let used = manifest["dependencies"].as_table().unwrap().keys();
        let used = used.filter_map(|name| name.strip_prefix("tailspool"));
        let used = used.map(|rest| rest.strip_prefix('-').unwrap_or("tailspool").into());
        (dir.file_name().unwrap().to_str().unwrap().into(), used.collect())
    };
    paths_in("crates").map(arrows).collect()
}

fn leads_to(arrows: &Arrows, from: &str, to: &str) -> bool {
    arrows[from].iter().any(|used| used == to || leads_to(arrows, used, to))
}

#[test]
fn the_architecture_has_the_crates_arrows() {
    let (page, mut drawn) = (read("ARCHITECTURE.md"), Arrows::new());
    let rows = page.lines().skip_while(|line| !line.starts_with("| crate |")).skip(2);
    for row in rows.take_while(|line| !line.is_empty()) {
        let cells = Vec::from_iter(row.split('|'));
        let names = |cell: usize| cells[cell].split('`').skip(1).step_by(2).map(String::from);
        assert!(names(3).all(|used| drawn.contains_key(&used)), "an arrow points down: {row}");
        drawn.insert(names(1).collect(), names(3).collect());
    }

    let real = arrows_of_the_manifests();
    let shortened = real.iter().map(|(name, used)| {
        let is_implied = |it: &String| used.iter().any(|other| leads_to(&real, other, it));
        (name.clone(), used.iter().filter(|it| !is_implied(it)).cloned().collect())
    });
    assert_eq!(drawn, shortened.collect());
}

fn without_code_blocks(page: &str) -> String {
    page.split("```").step_by(2).collect()
}

fn has_heading(page: &Path, anchor: &str) -> bool {
    let is_kept = |it: &char| it.is_alphanumeric() || " -_".contains(*it);
    let text = without_code_blocks(&read(page)).to_lowercase();
    let headings = text.lines().filter(|line| line.starts_with('#'));
    let mut words = headings.map(|line| String::from_iter(line.chars().filter(is_kept)));
    words.any(|words| words.trim().replace(' ', "-") == anchor)
}

#[test]
fn every_link_leads_somewhere_and_the_readme_to_every_page() {
    let is_page = |path: &PathBuf| path.extension() == Some("md".as_ref());
    let mut broken = Vec::new();
    for page in ["", "clients"].into_iter().chain(MANUAL).flat_map(paths_in).filter(is_page) {
        let text = without_code_blocks(&read(&page));
        let links = text.split("](").skip(1).map(|rest| rest.split_once(')').unwrap().0);
        for link in links.filter(|link| !link.contains("://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            if !(target.exists() && (anchor.is_empty() || has_heading(&target, anchor))) {
                broken.push(format!("{}: {link}", page.display()));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");

    let readme = read("README.md");
    for dir in MANUAL {
        for page in paths_in(dir).filter(is_page) {
            let link = format!("]({dir}/{})", page.file_name().unwrap().display());
            assert!(readme.contains(&link), "{link}");
        }
    }
}
