//! HEAD, branches and commits.

use super::*;

#[test]
fn a_repository_may_have_no_commit_yet() {
    let shop = Shop::without_commits();
    shop.sh("echo mine >old; git add old");
    let summary = shop.run("echo x >new; git add .; git commit -qm First");
    assert_eq!(changes(&summary), ["added new +1 -0"]);
    assert_eq!(subjects(&summary), ["First"]);
    assert_eq!(summary["git"]["branch"], "main");
    assert_eq!(summary["git"].get("head_before"), None);
}

#[test]
fn a_detached_head_has_no_branch() {
    let summary =
        Shop::new().run_after("git checkout -q --detach", "git commit -qm Loose --allow-empty");
    assert_eq!(subjects(&summary), ["Loose"]);
    assert_eq!(summary["git"].get("branch"), None);
}

#[test]
fn commits_that_were_only_checked_out_or_amended_are_not_listed() {
    let shop = Shop::new();
    shop.sh("git switch -qc side; echo x >>a; git commit -qam Theirs; git switch -q main");
    let summary = shop.run(
        "git commit -qm 'Left behind' --allow-empty; git switch -q side
         echo x >>b; git commit -qam Draft; git commit -q --amend -m Final",
    );
    assert_eq!(subjects(&summary), ["Left behind", "Final"]);
    assert_eq!(changes(&summary), ["modified a +1 -0", "modified b +1 -0"]);
    assert_eq!([&summary["git"]["branch_before"], &summary["git"]["branch"]], ["main", "side"]);
}

#[test]
fn commits_are_found_without_a_reflog() {
    let setup = "git config core.logAllRefUpdates false; rm -r .git/logs";
    let summary = Shop::new().run_after(setup, "git commit -qm Mine --allow-empty");
    assert_eq!(subjects(&summary), ["Mine"]);
}

#[test]
fn a_linked_worktree_has_only_its_own_work() {
    let shop = Shop::new();
    let summary = shop.run_after(
        "git worktree add -q ../side; cd ../side",
        "echo x >>a; git commit -qam Here; cd ../shop; echo x >>b; git commit -qam There",
    );
    assert_eq!(subjects(&summary), ["Here"]);
    assert_eq!(changes(&summary), ["modified a +1 -0"]);
    assert_eq!(summary["git"]["branch"], "side");
}

#[test]
fn each_run_of_a_stream_has_its_own_record() {
    let shop = Shop::new();
    let before = shop.run("echo x >>a; git commit -qam One")["git"]["head_after"].clone();
    let summary = shop.run("echo x >>b");
    assert_eq!(summary["git"]["head_before"], before);
    assert_eq!(changes(&summary), ["modified b +1 -0"]);
    assert_eq!(subjects(&summary), [""; 0]);
}
