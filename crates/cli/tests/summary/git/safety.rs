//! Nothing of the repository's is run or written, and no secret is stored.

use testkit::{fake_token, random_alphanumeric};

use super::*;

/// Names a program wherever Git takes one. The program leaves the file `ran` in the home.
const TRAPS: &str = r#"
    printf '#!/bin/sh\necho "$0 $*" >>"$HOME/ran"\n' >~/trap; chmod +x ~/trap
    for hook in post-index-change reference-transaction pre-auto-gc; do cp ~/trap .git/hooks/$hook; done
    for key in core.fsmonitor core.pager core.sshCommand core.askPass core.alternateRefsCommand \
        pager.ls-files pager.rev-list pager.config filter.x.clean filter.x.smudge filter.x.process \
        diff.x.textconv diff.x.command diff.external gpg.program credential.helper; do
        git config -f ~/included $key ~/trap
    done
    git config -f ~/included log.showSignature true
    git config --global trace2.eventTarget ~/ran
    echo '* filter=x diff=x' | tee .gitattributes >"$(git rev-parse --git-dir)/info/attributes"
    git config include.path ~/included; rm -f ~/ran"#;

#[test]
fn nothing_that_the_config_names_is_run() {
    for (before, during) in [(TRAPS, ""), ("", TRAPS)] {
        let shop = Shop::new();
        // Of the same size and age as the index has them, so that Git would have to read them.
        shop.sh(&format!("sed -i s/11/xx/ b; touch -r .git/index a b; {before}"));
        let summary = shop.run(&format!("sed -i s/2/x/ a; {during}"));
        assert!(changes(&summary).contains(&"modified a +1 -1".into()), "{summary}");
        assert_whole(&summary);
        assert_eq!(shop.sh("cat ~/ran || true"), "");
        assert!(shop.sh("git status >/dev/null 2>&1 || true; cat ~/ran").contains("/trap"));
    }
}

#[test]
fn nothing_that_a_submodules_config_names_is_run() {
    let shop = Shop::new();
    shop.sh("git clone -q . lib; git add lib 2>/dev/null; git commit -qm Lib");
    let summary = shop.run(&format!("cd lib; sed -i s/2/x/ a; {TRAPS}"));
    assert!(changes(&summary).contains(&"modified lib/a +1 -1".into()), "{summary}");
    assert_eq!(shop.sh("cat ~/ran || true"), "");
}

#[test]
fn a_partial_clone_fetches_nothing() {
    let shop = Shop::new();
    shop.sh(r#"
        printf '#!/bin/sh\ntouch "$HOME/ran"\n' >~/trap; chmod +x ~/trap
        touch -d @1700000000 a; git update-index --refresh
        git remote add origin ../upstream; git config remote.origin.uploadPack ~/trap
        git config remote.origin.promisor true; git config protocol.allow always
        rm -f .git/objects/$(git rev-parse HEAD:a | sed 's,..,&/,')"#);
    let summary = shop.run("echo x >>a; echo x >>b");
    assert_eq!(changes(&summary), ["modified a +0 -0", "modified b +1 -0"]);
    assert_eq!(shop.causes(), json!(["uncounted"]));
    assert!(!shop.sandbox.path("ran").exists());
    shop.sh("git show HEAD:a 2>/dev/null || test -e ~/ran");
}

#[test]
fn the_repository_is_untouched_and_its_locks_are_not_needed() {
    let shop = Shop::new();
    shop.sh(
        "git config core.untrackedCache true; touch a .git/index.lock .git/HEAD.lock; echo x >>b",
    );
    let state = "find .git -printf '%p %T@ %C@\n' | sort; find .git -type f | sort | xargs cksum";
    let before = shop.sh(state);
    assert_eq!(
        changes(&shop.run("echo x >new; echo x >>b")),
        ["modified b +1 -0", "added new +1 -0"]
    );
    assert_eq!(shop.sh(state), before);
}

#[test]
fn no_link_is_followed_and_no_pipe_is_opened() {
    let shop = Shop::new();
    shop.sh("mkdir ~/outside; echo private >~/outside/c");
    let summary = shop.run("rm -r a b src; ln -s ../outside src; ln -s ../outside/c a; mkfifo b");
    assert_eq!(
        changes(&summary),
        ["modified a +1 -10", "deleted b +0 -10", "added src +1 -0", "deleted src/c +0 -10"]
    );
    assert!(!shop.patch().contains("private"));
}

#[test]
fn secrets_are_masked_and_what_was_written_is_content() {
    let shop = Shop::new();
    let token = fake_token(1);
    let key = Vec::from_iter((0..20).map(|seed| random_alphanumeric(64, seed)));
    let pem =
        format!("-----BEGIN PRIVATE KEY-----\n{}\n-----END PRIVATE KEY-----\n", key.join("\n"));
    std::fs::write(shop.sandbox.path("shop/key"), pem).unwrap();
    shop.sh(&format!(
        "echo {token} >~/token; git remote add origin https://me:sesame@example.com/shop"
    ));
    let summary = shop
        .run("t=$(cat ~/token); echo $t >>a; touch $t; git commit -qam \"Use $t\"; sed -i 11d key");
    assert_eq!(summary["git"]["remote"], "https://example.com/shop");
    assert_eq!(changes(&summary).len(), 3);
    assert!(shop.patch().contains("+[redacted:"));
    let stored = shop.sandbox.logs(&["job", "--json"]);
    for secret in key.iter().map(String::as_str).chain([&*token, "sesame"]) {
        assert!(!stored.contains(secret), "{secret} is in {stored}");
    }
    for record in shop.sandbox.records(&["job", "--source", "git"]) {
        let is_state = record["reason"] == "git_started" || record["reason"] == "git_finished";
        assert_eq!(record["content"] == true, !is_state, "{record}");
    }
}

#[test]
fn the_patch_is_not_taken_for_the_commands_output() {
    let shop = Shop::new();
    let lines = "error: no\\n--- FAIL: TestX\\n{\"type\":\"result\",\"subtype\":\"error\"}\\n";
    let summary = shop.run(&format!("printf '{lines}' >>a; echo done"));
    assert!(shop.patch().contains("+error: no"));
    assert_eq!(summary.get("errors"), None);
    assert_eq!(summary["last_lines"].as_array().unwrap().len(), 1);
    assert_eq!(shop.sandbox.logs(&["job", "--raw"]), "done\n");
    assert_eq!(shop.sandbox.records(&["job"])[0]["reason"], "started");
}
