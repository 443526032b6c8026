//! What exactly becomes of whole texts, fields and command lines.

use fastrand::Rng;
use tailspool_mask::{Rules, token_recipes};

use crate::fake::make;

#[test]
fn every_example_of_the_table_gets_its_kind() {
    let (rules, mut rng) = (Rules::builtin(), Rng::with_seed(1));
    for (kind, prefix, recipe) in token_recipes() {
        let body = make(recipe, &mut rng);
        let masked = rules.mask_str(&format!("found {prefix}{body}. Next\n"));
        let shown = if prefix.ends_with('/') { prefix } else { "" };
        assert_eq!(masked, format!("found {shown}[redacted:{kind}]. Next\n"));
    }
}

#[test]
fn a_token_is_found_at_the_end_of_another_word() {
    let masked = Rules::builtin()
        .mask_str(&make("padghp_{a36} [redacted:x]ghp_{a36}", &mut Rng::with_seed(2)));
    assert_eq!(masked, "padghp[redacted:github] [redacted:x]ghp[redacted:github]");
}

#[test]
fn no_token_is_found_by_chance_in_long_base64() {
    let (rules, mut rng) = (Rules::builtin(), Rng::with_seed(3));
    for recipe in ["{\"signature\":\"{u4000}\"}", "base64,{b4000}", &"{b76}\n".repeat(50)] {
        for _ in 0..1500 {
            let text = make(recipe, &mut rng);
            assert_eq!(rules.mask_str(&text), text);
        }
    }
}

#[test]
fn only_the_values_of_a_kubernetes_secret_go() {
    let manifest =
        "apiVersion: v1\ndata:\n  url: #\n  user: #\nkind: Secret\nmetadata:\n  name: Ym9i\n";
    assert_eq!(
        Rules::builtin().mask_str(&manifest.replace('#', "dGFtZS1vdHRlcg==")),
        manifest.replace('#', "[redacted:secret]")
    );
}

#[test]
fn utf16_is_masked_and_stays_utf16() {
    let rules = tailspool_mask_invariants::demanding_rules();
    let text = "ghp_{a36} é 日本 ok\r\npassword=hunter2\nnot 7730115529, {h36}NRAL\nAKIA{U16}";
    let text = make(text, &mut Rng::with_seed(4));
    let masked = rules.mask_str(&text);
    assert_eq!(masked.matches("[redacted:").count(), 5);
    for unit in [u16::to_le_bytes, u16::to_be_bytes] {
        for mark in ["", "\u{feff}"] {
            let encode = |text: &str| {
                format!("{mark}{text}").encode_utf16().flat_map(unit).collect::<Vec<_>>()
            };
            assert_eq!(rules.mask(&encode(&text)), encode(&masked));
            for piece_len in 1..6 {
                tailspool_mask_invariants::check(&rules, &encode(&text), || piece_len);
            }
        }
    }
}

#[test]
fn only_the_secret_goes() {
    let rules = Rules::builtin();
    for (text, expected) in [
        ("user=bob password=hunter2 ok=1", "user=bob password=# ok=1"),
        ("/?password=hunter2&page=2", "/?password=#&page=2"),
        ("Pwd=hunter2;User Id=sa", "Pwd=#;User Id=sa"),
        ("postgres://app:hunter2@db:5432/app", "postgres://app:#@db:5432/app"),
        ("sshpass -p hunter2 ssh -p 2222 host", "sshpass -p # ssh -p 2222 host"),
        (r#"{"out":"password: hunter2\nport: 1"}"#, r#"{"out":"password: #\nport: 1"}"#),
        (r#"{"password":123456,"n":1}"#, r##"{"password":"#","n":1}"##),
        (r#""{\"password\":123456}""#, r##""{\"password\":\"#\"}""##),
        ("password=\x1b[31mhun\x1b[0mter2 ok", "password=\x1b[31m#\x1b[0m ok"),
        ("+password:\n+  hunter22\n+port: 1", "+password:\n+  #\n+port: 1"),
        ("a.yml-3-password: |\na.yml-4-  tame otter\n", "a.yml-3-password: |\na.yml-4-  #\n"),
        ("a.yml:9:password: >\na.yml:10:  tame otter\n", "a.yml:9:password: >\na.yml:10:  #\n"),
        ("a.env:9:app:hunter2@tcp(db)/app", "a.env:9:app:#@tcp(db)/app"),
        ("+app:hunter2@tcp(db)/app", "+app:#@tcp(db)/app"),
        ("2:password:\n3-  hunter22\n", "2:password:\n3-  #\n"),
        ("2-password:\n3:  hunter22\n", "2-password:\n3:  #\n"),
        ("User(name=bob, password=hunter2)", "User(name=bob, password=#)"),
        ("? Password: hunter2", "? Password: #"),
        (r#""password\thunter22\n""#, r##""password\t#\n""##),
        ("web-1 | password:\nweb-1 |   hunter22\n", "web-1 | password:\nweb-1 |   #\n"),
        ("[INFO] DB_PASSWORD=tame otter swims", "[INFO] DB_PASSWORD=#"),
        ("<password a=\"b\">hunter2</password>", "<password a=\"b\">#</password>"),
        ("A=1\0DB_PASSWORD=hunter2\0B=2", "A=1\0DB_PASSWORD=#\0B=2"),
    ] {
        assert_eq!(rules.mask_str(text), expected.replace('#', "[redacted:password]"));
    }
}

#[test]
fn a_field_is_masked_by_its_name_or_its_value() {
    let rules = Rules::builtin();
    assert_eq!(rules.mask_field("db.password", "two \"odd\" words"), "[redacted:password]");
    assert_eq!(rules.mask_field("authorization", "Bearer abc123def"), "Bearer [redacted:secret]");
    assert_eq!(
        rules.mask_field("url", "ftp://bob:hunter2@host"),
        "ftp://bob:[redacted:password]@host"
    );
    assert_eq!(rules.mask_field("max_tokens", "4096"), "4096");
    for (name, list, masked) in [
        ("http.request.header.x-api-key", r#"["otter-3aaaa"]"#, r#"["[redacted:secret]"]"#),
        (
            "http.request.header.cookie",
            r#"["sid=otter-4aaaaaaaa"]"#,
            r#"["sid=[redacted:cookie]"]"#,
        ),
        ("http.request.header.accept", r#"["text/html","*/*"]"#, r#"["text/html","*/*"]"#),
    ] {
        assert_eq!(rules.mask_field(name, list), masked);
    }
    assert_eq!(Rules::none().mask_field("password", "hunter2"), "hunter2");
}

#[test]
fn a_marker_that_hides_the_end_of_a_search_does_not_prolong_it() {
    let rules = tailspool_mask_invariants::demanding_rules();
    for text in [
        "htpasswd -nb Kn0wn/\"v4lue\"7&q word7",
        "http badge=\\r -a bob:hunter2",
        "-----BEGIN PRIVATE KEY----- badge=END Pc3hQmQtnNaH9RU9",
        "-----BEGIN PRIVATE KEY----- aHbh9J+xHv+XvPIV%7730115529}",
        concat!("xoxa", "-473599166-624843acme_t"),
        "name:PASS\nqX7vR2mPz9LwK4tYb8NcDVALUE=pT8",
        "badge=Z pass:|\n2026-03-04T10:15:02.120Z word",
        r#"pass:"i\\"7730115529: ""#,
        r#"<password pass":r=>w"#,
        "--name Kn0wn/\"v4lue\" 7&q:PASS\"value:epr",
        "IDENTIFIED BY 'a''m''Kn0wn/\"v4lue",
        "login Kn0wn/\"v4lue\" 7&q<password word",
        concat!("rk_", "live_pFOGDLdtDyg0PFsl%7730115529[redacted:]"),
        r"<badge=\n password>723</",
        "printf 87! | Kn0wn/\"v4lue\"7&q-stdin",
    ] {
        let once = rules.mask_str(text);
        assert_ne!(once, text);
        assert_eq!(rules.mask_str(&once), once);
    }
}

#[test]
fn a_secret_beside_a_marker_is_still_masked() {
    for (text, expected) in [
        ("a=[redacted:known] password=hunter2", "a=[redacted:known] password=[redacted:password]"),
        (
            "Cookie: a=[redacted:cookie]; sid=hunter2",
            "Cookie: a=[redacted:cookie]; sid=[redacted:cookie]",
        ),
    ] {
        assert_eq!(Rules::builtin().mask_str(text), expected);
    }
}

#[test]
fn a_command_line_is_masked_across_its_arguments() {
    let split = |line: &str| line.split('|').map(str::to_owned).collect::<Vec<_>>();
    for (command, expected) in [
        ("deploy|--password|tame otter|--verbose", "deploy|--password|#|--verbose"),
        ("deploy|--password=tame otter|x", "deploy|--password=#|x"),
        ("deploy|--password|--verbose", "deploy|--password|--verbose"),
        ("/usr/bin/mysql|-uroot|-phunter2|app", "/usr/bin/mysql|-uroot|-p#|app"),
        ("curl|-u|bob:tame otter|https://example.com", "curl|-u|bob:#|https://example.com"),
        ("sh|-c|mysql -p'hunter2' app", "sh|-c|mysql -p'#' app"),
        ("env|DB_PASSWORD=tame otter|make", "env|DB_PASSWORD=#|make"),
        ("htpasswd|-b|users|bob|tame otter", "htpasswd|-b|users|bob|#"),
        ("http|-a|bob:hunter2|example.com", "http|-a|bob:#|example.com"),
        ("grep|password|notes.txt", "grep|password|notes.txt"),
    ] {
        let expected = split(&expected.replace('#', "[redacted:password]"));
        assert_eq!(Rules::builtin().mask_command(&split(command)), expected);
    }
}

#[test]
fn a_known_value_is_found_with_doubled_quotes_and_in_wrapped_base64() {
    let mut rules = Rules::builtin();
    for secret in ["o'tter\"s 7 swims", "sunshine1"] {
        assert_eq!(rules.add_secret(secret.as_bytes()), Ok(()));
    }
    assert_eq!(rules.mask_str("('o''tter\"s 7 swims')"), "('[redacted:known]')");
    assert_eq!(rules.mask_str("1,\"o'tter\"\"s 7 swims\""), "1,\"[redacted:known]\"");
    assert_eq!(rules.mask_str("c3Vuc2hpbm\nUx\n"), "[redacted:known]\n[redacted:known]\n");
}

#[test]
fn a_list_of_secrets_may_have_any_line_ending_and_be_in_utf16() {
    let utf16 =
        "\u{feff}tame-otter-91\r\nwild-heron-17\r\n".encode_utf16().flat_map(u16::to_le_bytes);
    for file in [b"tame-otter-91\rwild-heron-17\r".to_vec(), utf16.collect()] {
        let mut rules = Rules::builtin();
        assert_eq!(rules.add_secret(&file), Ok(()));
        assert_eq!(
            rules.mask_str("wild-heron-17 or tame-otter-91"),
            "[redacted:known] or [redacted:known]"
        );
    }
}
