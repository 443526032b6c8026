//! Files of secrets, in the formats that people write them in.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use tailspool_mask::{Rules, Unmaskable};

/// Checks that `file` gives each of `secrets`, and leaves its ordinary settings alone.
#[track_caller]
fn assert_gives(file: &str, secrets: &[&str]) {
    for file in [file.to_owned(), format!("\u{feff}{}", file.replace('\n', "\r\n"))] {
        let mut rules = Rules::builtin();
        assert_eq!(rules.add_secret_file(file.as_bytes()), Ok(()), "{file}");
        for secret in secrets {
            assert_eq!(rules.mask_str(&format!("<{secret}>")), "<[redacted:known]>", "{file}");
        }
        let ordinary = "eu-central-1 db.internal billing";
        assert_eq!(rules.mask_str(ordinary), ordinary, "{file}");
    }
}

#[test]
fn lists_and_nested_settings_give_their_secrets() {
    for file in [
        "- tame-otter\n- 'wild heron' # old\n",
        "[\"tame-otter\", \"wild heron\"]",
        "region: eu-central-1\nsecrets:\n  - tame-otter\n  - \"wild heron\"\n",
        "```json\n{\n  // ours\n  \"secrets\": [\"tame-otter\", \"wild heron\",],\n}\n```\n",
        "tokens: [tame-otter, wild heron]\n",
        "a: &a tame-otter\npassword: *a\n---\nmaps_key: >\n  wild\n  heron\n",
        r#"{"region":"eu-central-1","secrets":{"one":"tame-otter","two":{"x":["wild heron"]}}}"#,
        r#"{"db":{"host":"db.internal","password":"tame-\u006ftter"},"api_keys":["wild heron"]}"#,
        "secrets:\n- name: billing\n  value: tame-otter\n- name: billing\n  value: wild heron\n",
        "- name: DB_PASSWORD\n  value: tame-otter\n- wild heron\n",
        "- app: billing\n  max_tokens: 4096\n  auth: {on: true, a: tame-otter, b: wild heron}\n",
        "region = 'eu-central-1'\n[secrets]\none = 'tame-otter'\ntwo = \"\"\"wild heron\"\"\"\n",
        "[app]\nregion = eu-central-1\n[secrets]\none = tame-otter\ntwo = wild heron\n",
        "# ours\ntame-otter # staging\n\"wild heron\"\n",
    ] {
        assert_gives(file, &["tame-otter", "wild heron"]);
    }
}

#[test]
fn a_yaml_value_is_taken_as_it_was_written() {
    assert_gives("secrets:\n- 0012345678\n- 1234567e89\n", &["0012345678", "1234567e89"]);
    assert_gives("password: !tame-otter\n", &["!tame-otter"]);
}

#[test]
fn a_kubernetes_secret_gives_its_decoded_values() {
    let [one, nested] = ["tame-otter\n", "REGION=eu-central-1\nDB_PASS=wild-heron\n"]
        .map(|text| STANDARD.encode(text));
    let yaml = format!(
        "kind: Secret\nmetadata:\n  name: billing\ndata:\n  one: {one}\n  .env: {nested}\nstringData:\n  two: shy-badger\n"
    );
    let json = serde_json::json!({"kind": "List", "items": [
        {"kind": "Secret", "data": {"one": one, ".env": nested}, "stringData": {"two": "shy-badger"}},
    ]});
    for file in [yaml, json.to_string()] {
        assert_gives(&file, &["tame-otter", "wild-heron", "shy-badger"]);
    }
}

#[test]
fn a_login_gives_its_password() {
    let docker =
        serde_json::json!({"auths": {"a": {"auth": STANDARD.encode("billing:tame:otter")}}});
    for file in [
        "billing:tame:otter",
        "billing:tame:otter\nbob@example.com:wild-heron\n",
        "db.internal:7000:billing:billing:tame:otter\n",
        "BASIC_AUTH=billing:tame:otter\n",
        &docker.to_string(),
    ] {
        assert_gives(file, &["tame:otter"]);
    }
}

#[test]
fn a_dotenv_value_loses_its_quotes_escapes_and_comment() {
    let file = r#"export A_TOKEN="tame\"otter" # staging
REGION=eu-central-1
B_TOKEN='wild'\''heron'
C_TOKEN=shy-badger # old
D_TOKEN="first-half-7
second-half-8"
E_TOKEN="back\\slash"
"#;
    let secrets = ["tame\"otter", "wild'heron", "shy-badger", "second-half-8", "back\\slash"];
    assert_gives(file, &secrets);
    assert_gives(r#"A_TOKEN="tame\"otter""#, &secrets[..1]);
    assert_gives(r#"A_TOKEN=tame\"otter"#, &secrets[..1]);
    assert_gives(r"B_TOKEN='wild\'heron'", &secrets[1..2]);
}

#[test]
fn a_value_that_is_spelled_like_a_password_needs_no_telling_name() {
    for file in [
        "REGION=eu-central-1\nBILLING=Tame-otter7\nDB_PASSWORD=wild-heron\n",
        "host: db.internal\nadmin: Tame-otter7\n",
        r#"{"data":{"app":"billing","db":"Tame-otter7"}}"#,
        "login,word\nbob,Tame-otter7\n",
    ] {
        assert_gives(file, &["Tame-otter7"]);
    }
}

#[test]
fn a_file_with_no_secret_is_at_fault_but_a_value_that_reads_like_one_is_not() {
    for file in ["REGION=eu-central-1\n", "# none yet\n", "{\"secrets\": []}", "a: billing\nb: 7\n"]
    {
        let outcome = Rules::builtin().add_secret_file(file.as_bytes());
        assert_eq!(outcome, Err(Unmaskable::NoSecret), "{file}");
    }
    let mut rules = Rules::builtin();
    assert_eq!(rules.add_secret(b"tame: otter"), Ok(()));
    assert_eq!(rules.mask_str("tame: otter"), "[redacted:known]");
}

#[test]
fn deep_nesting_overflows_no_stack() {
    for opening in ["[", "- ", "a = [", "{\"a\":", "a."] {
        let file = format!("{} = 1\npassword: tame-otter\n", opening.repeat(20_000));
        let mut rules = Rules::builtin();
        assert_eq!(rules.add_secret_file(file.as_bytes()), Ok(()), "{opening}");
        assert_eq!(rules.mask_str("tame-otter"), "[redacted:known]", "{opening}");
    }
}
