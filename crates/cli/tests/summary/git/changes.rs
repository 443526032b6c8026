//! Which files count as the run's changes.

use super::*;
use crate::summary_text;

const EVERY_KIND: &str = r"
    sed -i s/^2$/two/ a; git commit -qam 'Spell it out'
    echo staged >>a; git add a; echo unstaged >>a
    git mv b moved; rm src/c; printf 'no newline' >new; printf '\0\1' >image; ln -s a link";

#[test]
fn changes_by_any_means_are_recorded() {
    let shop = Shop::new();
    let before = shop.sh("echo '*.o' >.git/info/exclude; git rev-parse HEAD");
    let summary = shop.run(&format!("{EVERY_KIND}; touch built.o"));
    assert_whole(&summary);
    let after = shop.sh("git rev-parse HEAD");
    assert_eq!(summary["git"]["head_before"], before);
    assert_eq!(summary["git"]["head_after"], after);
    assert_eq!(summary["git"]["commits"][0]["id"], after);
    assert_eq!(summary["git"]["repo"], shop.sh("pwd -P"));

    let text = summary_text(&shop.sandbox, "job");
    let is_of_git =
        |line: &&str| !["job:", "Command", "Records"].iter().any(|it| line.starts_with(it));
    let text = Vec::from_iter(text.lines().filter(is_of_git)).join("\n");
    let text = text.replace(&before[..7], "[BEFORE]").replace(&after[..7], "[AFTER]");
    insta::assert_snapshot!(text.replace(&shop.sh("pwd -P"), "[SHOP]"));
}

#[test]
fn the_patch_makes_the_files_after_of_those_before() {
    let shop = Shop::new();
    shop.sh("echo dirty >>b; echo mine >notes; cp -a . ../copy");
    let odd = r#"echo x >'two words'; echo x >$'line\nbreak "é"'; echo x >./-n; touch empty"#;
    shop.run(&format!("{EVERY_KIND}; rm image; rmdir src; echo more >>notes; chmod +x a; {odd}"));
    std::fs::write(shop.sandbox.path("patch"), shop.patch()).unwrap();
    shop.sh("cd ../copy; git apply ../patch; test -x a; diff -r -x .git . ../shop");
}

#[test]
fn what_was_dirty_before_is_not_the_runs_but_a_further_change_is() {
    let shop = Shop::new();
    shop.sh("for f in a b kept grown gone; do echo mine >>$f; done; git add b; rm src/c");
    let summary =
        shop.run("echo more >>a; echo more >>grown; rm gone; git add -A; git commit -qm All");
    assert_eq!(
        changes(&summary),
        ["modified a +1 -0", "deleted gone +0 -1", "modified grown +1 -0"]
    );
    assert_whole(&summary);
}

#[test]
fn throwing_away_earlier_work_is_a_change() {
    let shop = Shop::new();
    shop.sh("echo mine >>a; rm b");
    assert_eq!(changes(&shop.run("git reset -q --hard")), ["modified a +0 -1", "added b +10 -0"]);
}

#[test]
fn a_file_that_ends_as_it_began_has_not_changed() {
    let shop = Shop::new();
    let summary = shop.run("touch a; git rm -q --cached b; echo x >>src/c; git checkout -q src/c");
    assert_eq!(changes(&summary), [""; 0]);
    assert_whole(&summary);
}

#[test]
fn a_change_that_keeps_the_size_and_the_time_is_seen() {
    let shop = Shop::new();
    shop.sh(
        "touch -d @1700000000 a; git update-index --refresh; git update-index --assume-unchanged b",
    );
    let summary = shop.run("sed -i s/2/x/ a; touch -d @1700000000 a; echo x >>b");
    assert_eq!(changes(&summary), ["modified a +1 -1", "modified b +1 -0"]);
}

#[test]
fn an_ignored_file_that_comes_to_light_is_not_recorded() {
    let shop = Shop::new();
    shop.sh("echo .env >.gitignore; echo private >.env; touch later");
    let summary = shop.run("echo later >.gitignore; echo x >later");
    assert_eq!(changes(&summary), ["modified .gitignore +1 -1"]);
}

#[test]
fn paths_are_from_the_root_and_our_own_files_are_left_out() {
    let shop = Shop::new();
    let run = "tailspool run --name job --git --log-dir logs -- sh -c 'echo x | tee -a c ../a'";
    let script =
        format!("cd src; export TAILSPOOL_DIR=$PWD/.store; {run}; tailspool summary job --json");
    let printed = shop.sh(&script);
    let summary = serde_json::from_str(printed.lines().last().unwrap()).unwrap();
    assert_eq!(changes(&summary), ["modified a +1 -0", "modified src/c +1 -0"]);
}

#[test]
fn a_name_that_is_not_text_is_recorded() {
    assert_eq!(changes(&Shop::new().run(r"echo x >$'\xff'")), ["added \u{fffd} +1 -0"]);
}

#[test]
fn converted_line_ends_are_no_change() {
    let shop = Shop::new();
    shop.sh("echo 'a eol=crlf' >.gitattributes; rm a; git checkout -q a");
    let summary = shop.run(r"printf 'x\r\n' >>a; sed -i 's/$/\r/' b");
    assert_eq!(changes(&summary), ["modified a +1 -0", "modified b +10 -10"]);
}

#[test]
fn what_a_sparse_checkout_leaves_out_is_not_deleted() {
    let shop = Shop::new();
    let summary = shop.run("git sparse-checkout set --sparse-index other; echo x >>a");
    assert_eq!(changes(&summary), ["modified a +1 -0"]);
}

#[test]
fn changes_in_a_submodule_are_recorded_under_its_path() {
    let shop = Shop::new();
    shop.sh("git clone -q . ../lib; git -c protocol.file.allow=always submodule -q add ../lib lib");
    shop.sh("git commit -qm Lib; echo mine >>lib/b");
    let summary = shop.run("echo x >>lib/a; git -C lib commit -qam Inner; git init -q fresh");
    assert_eq!(changes(&summary), ["added fresh +0 -0", "modified lib/a +1 -0"]);
    assert_whole(&summary);
}

#[test]
fn a_run_that_is_killed_or_times_out_has_its_changes() {
    for (flags, end, status) in [
        ("", "kill -KILL $$", 137),
        ("", "kill -TERM $(cat ../pid); sleep 60", 143),
        ("--timeout 2s", "sleep 60", 124),
    ] {
        let shop = Shop::new();
        let run =
            format!("echo $$ >../pid; exec tailspool run --name job --git {flags} -- sh -c \"$1\"");
        shop.call(&run, &format!("echo x >>a; {end}")).exits(status);
        assert_eq!(changes(&summary(&shop.sandbox, "job")), ["modified a +1 -0"], "{end}");
    }
}

#[test]
fn another_command_leaves_the_repository_alone() {
    let shop = Shop::new();
    shop.sh(
        "tailspool run --name job -- touch new; tailspool run --name job --git --no-git -- rm a",
    );
    assert_eq!(shop.sandbox.logs(&["job", "--source", "git"]), "");
}
