//! What cannot be recorded is said, and never changes how the run ends.

use super::*;

#[track_caller]
fn assert_partial(shop: &Shop, summary: &Value, causes: &[&str]) {
    assert_eq!(shop.causes(), json!(causes));
    assert_eq!(summary["partial_reasons"], json!(["git"]));
}

#[test]
fn a_huge_file_is_listed_without_its_lines() {
    let shop = Shop::new();
    shop.sh("seq 900000 | tee same >edited; git add .; git commit -qm Big; truncate -s 20G disk");
    let summary = shop.run("touch same; echo x >>edited; truncate -s 30G image");
    assert_eq!(changes(&summary), ["modified edited +0 -0", "added image +0 -0"]);
    assert_eq!(summary["git"]["changes"][1]["binary"], true);
    assert_partial(&shop, &summary, &["uncounted"]);
}

#[test]
fn a_long_patch_is_left_out_and_its_lines_are_counted() {
    let shop = Shop::new();
    let summary = shop.run("seq 50000 >>a; echo x >>b");
    assert_eq!(changes(&summary), ["modified a +50000 -0", "modified b +1 -0"]);
    assert!(shop.patch().starts_with("diff --git a/b b/b\n"));
    assert_partial(&shop, &summary, &["patch_cut"]);
}

#[test]
fn a_flood_of_new_files_does_not_crowd_out_an_edit() {
    let shop = Shop::new();
    let summary = shop.run("mkdir deps; touch deps/{1..1100}; echo x >>src/c");
    assert_eq!(shop.events("git_change").len(), 1000);
    assert!(changes(&summary).contains(&"modified src/c +1 -0".into()));
    assert_partial(&shop, &summary, &["too_many_files"]);
}

#[test]
fn a_git_that_hangs_is_given_up() {
    let shop = Shop::new();
    let summary = shop.run("mkfifo ~/pipe; git config include.path ~/pipe");
    assert_partial(&shop, &summary, &["timeout"]);
    assert_eq!(summary["outcome"], "succeeded");
}

#[test]
fn a_repository_that_cannot_be_read_is_said_with_its_cause() {
    let mut cases = vec![
        ("cd ..", "not a git repository"),
        ("PATH=$(dirname $(command -v tailspool))", "git is not on the PATH"),
    ];
    if rustix::process::geteuid().is_root() {
        cases.push(("chown -R 12345 .", "dubious ownership"));
    }
    for (setup, cause) in cases {
        let shop = Shop::new();
        let run = format!("{setup}; tailspool run --name job --git -- /bin/sh -c 'exit 3'");
        let stderr = shop.call(&run, "").exits(3).stderr;
        assert!(stderr.contains("--git: cannot read the repository: "), "{stderr}");
        assert!(stderr.contains(cause), "{stderr}");
        assert_partial(&shop, &summary(&shop.sandbox, "job"), &["unreadable"]);
        assert!(crate::summary_text(&shop.sandbox, "job").contains(cause));
    }
}
