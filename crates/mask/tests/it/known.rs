//! Values that the user named as secrets.

use std::sync::{Arc, mpsc};

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use fastrand::Rng;
use tailspool_mask::{Masker, Rules, SecretSource, Unmaskable};
use tailspool_mask_invariants::check;

use crate::fake::{leaks, make};

fn knowing(secret: &str) -> Rules {
    let mut rules = Rules::builtin();
    rules.add_secret(secret.as_bytes()).unwrap();
    rules
}

fn json_escaped(text: &str) -> String {
    let quoted = serde_json::json!(text).to_string();
    quoted[1..quoted.len() - 1].to_owned()
}

fn url_encoded(text: &str) -> String {
    let encode = |byte: u8| {
        if byte.is_ascii_alphanumeric() {
            char::from(byte).to_string()
        } else {
            format!("%{byte:02X}")
        }
    };
    text.bytes().map(encode).collect()
}

fn spellings(secret: &str) -> Vec<String> {
    let ascii = |unit: u16| {
        if unit < 128 { char::from(unit as u8).to_string() } else { format!("\\u{unit:04x}") }
    };
    vec![
        secret.to_owned(),
        json_escaped(secret),
        json_escaped(&json_escaped(secret)),
        json_escaped(secret).encode_utf16().map(ascii).collect(),
        url_encoded(secret),
        url_encoded(secret).replace("%20", "+"),
        secret.replace('&', "&amp;").replace('<', "&lt;").replace('"', "&quot;"),
        secret.replace('\'', "'\\''"),
        secret.replace('\n', " "),
        secret.replace('\n', ""),
        secret.replace('\n', "\r\n    "),
        secret.bytes().map(|byte| format!("{byte:02x}")).collect(),
        STANDARD.encode(secret),
        URL_SAFE_NO_PAD.encode(secret),
        url_encoded(&STANDARD.encode(secret)),
    ]
}

#[test]
fn a_known_value_is_masked_in_every_spelling() {
    let mut rng = Rng::with_seed(5);
    let recipes = [
        "{l9}",
        "{a40}",
        "{p20}",
        "a&\"{a5}\\n'<{a6}",
        "é{a4}🔑{a8}",
        "tame otter lamp",
        "tame otter \\tlamp {a8}",
        "{b30}\n{b30}\n{b9}",
        "{a2000}",
    ];
    for recipe in recipes.repeat(5) {
        let secret = make(recipe, &mut rng);
        let rules = Arc::new(knowing(&secret));
        for spelling in spellings(&secret) {
            let text = format!("got {spelling} here\n");
            let masked = rules.mask_str(&text);
            assert!(!leaks(&spelling, &masked), "{secret:?} as {spelling:?}: {masked}");
            assert!(masked.starts_with("got ") && masked.ends_with(" here\n"), "{masked}");
            check(&rules, text.as_bytes(), || rng.usize(1..9));
        }
    }
}

#[test]
fn a_known_value_is_masked_inside_wrapped_base64() {
    let secret = make("{a48}", &mut Rng::with_seed(6));
    let rules = knowing(&secret);
    for lead in 0..60 {
        let encoded = STANDARD.encode(format!("{}{secret}\n", "#".repeat(lead)));
        let lines: Vec<_> = encoded.as_bytes().chunks(76).map(String::from_utf8_lossy).collect();
        let masked = rules.mask_str(&lines.join("\n"));
        assert!(!leaks(&encoded[(lead * 4).div_ceil(3)..], &masked), "{lead}: {masked}");
    }
}

#[test]
fn a_random_value_is_masked_when_cut_short_but_words_are_not() {
    let secret = make("acme-live-7{a30}", &mut Rng::with_seed(7));
    let rules = knowing(&secret);
    assert_eq!(rules.mask_str(&format!("{}...", &secret[..24])), "[redacted:known]...");
    assert_eq!(rules.mask_str("acme-live-demo"), "acme-live-demo");
}

#[test]
fn a_file_of_settings_gives_only_its_secrets() {
    let rules = knowing(
        "# staging\nREGION=eu-central-1\nDB_PASS='tame-otter'\nURL=postgres://app:brisk-heron@db/app\n",
    );
    assert_eq!(
        rules.mask_str("eu-central-1 tame-otter brisk-heron"),
        "eu-central-1 [redacted:known] [redacted:known]"
    );
    assert_eq!(
        knowing("tame-otter\nbriskheron\n").mask_str("briskheron, tame-otter"),
        "[redacted:known], [redacted:known]"
    );
}

#[test]
fn a_long_list_is_masked_in_full_or_refused() {
    let mut rng = Rng::with_seed(8);
    let list = make(&"{u30}\n".repeat(2000), &mut rng);
    let reversed: Vec<_> = list.lines().rev().collect();
    assert!(knowing(&list).mask_str(&reversed.join(", ")) == ["[redacted:known]"; 2000].join(", "));
    assert_eq!(
        Rules::builtin().add_secret((list + "one-more-1").as_bytes()),
        Err(Unmaskable::TooMany)
    );
}

#[test]
fn short_and_common_values_are_refused() {
    let mut rules = Rules::builtin();
    for (value, why) in [
        ("", Unmaskable::TooShort),
        ("abc", Unmaskable::TooShort),
        ("123456", Unmaskable::TooShort),
        ("password", Unmaskable::TooCommon),
        ("localhost", Unmaskable::TooCommon),
    ] {
        assert_eq!(rules.add_secret(value.as_bytes()), Err(why));
        assert_eq!(rules.mask_str(value), value);
    }
}

#[test]
fn variables_are_secret_by_name_unless_their_values_are_ordinary() {
    let mut rules = Rules::builtin();
    let secret = [
        ("DEPLOY_TOKEN", "tame-otter-7"),
        ("PGPASSWORD", "hunter22"),
        ("DATABASE_URL", "postgres://a:brisk-heron@db/x"),
    ];
    let ordinary = [
        ("PWD", "/home/bob"),
        ("PWD", "/x7Qk2Zp9/GPT4All"),
        ("INIT_PWD", "/builds/zXq7Rk2W/0/acme/LLaMA2x"),
        ("APP_CREDENTIALS", "/home/ubuntu/GPT4All/Q7xZk2"),
        ("MAX_TOKENS", "12800000"),
        ("TOKEN_FILE", "token-7.txt"),
        ("DB_PASSWORD", "example"),
        ("USE_TOKEN", "enabled"),
    ];
    for (name, value) in secret.into_iter().chain(ordinary) {
        rules.add_variable(name.as_bytes(), value.as_bytes());
    }
    assert_eq!(
        rules.mask_str("tame-otter-7 hunter22 brisk-heron"),
        ["[redacted:known]"; 3].join(" ")
    );
    for (_, value) in ordinary {
        assert_eq!(rules.mask_str(value), value);
    }
}

#[test]
fn a_source_is_asked_before_each_push_and_old_secrets_stay() {
    struct Channel(mpsc::Receiver<&'static str>);
    impl SecretSource for Channel {
        fn refresh(&mut self, learn: &mut dyn FnMut(&[u8]) -> Result<(), Unmaskable>) {
            self.0.try_iter().for_each(|secret| learn(secret.as_bytes()).unwrap());
        }
    }
    let ((sender, receiver), mut rules) = (mpsc::channel(), Rules::builtin());
    rules.add_source(Box::new(Channel(receiver)));
    let (mut masker, mut out) = (Masker::new(Arc::new(rules)), Vec::new());
    for secret in ["tame-otter", "brisk-heron"] {
        sender.send(secret).unwrap();
        masker.push(b"tame-otter brisk-heron\n", &mut out);
    }
    assert_eq!(
        String::from_utf8_lossy(&out),
        "[redacted:known] brisk-heron\n[redacted:known] [redacted:known]\n"
    );
}
