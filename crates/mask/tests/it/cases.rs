//! The seeded set of planted secrets and harmless look-alikes, each in every dress.

use fastrand::Rng;
use tailspool_mask::token_recipes;

use crate::fake::{make, private_key};

const PASSWORDS: &[&str] = &[
    "hunter2",
    "changeme",
    "{l5}ing",
    "Summer{d4}!",
    "{a16}",
    "P{p19}",
    "p(a)ss{d3}w[0]rd",
    "{d8}",
    "pässwörd{d3}",
];
const TOKENS: &[&str] = &["{h32}", "{a40}", "x{u42}", "{b43}=", "{h8}-{h4}-{h4}-{h4}-{h12}"];
const TOKEN_PLACES: &[&str] =
    &["«»", "VALUE=«»", "error: «» was refused", "{'k': '«»'}", "GET /?a=«»&b=1"];

pub struct Case {
    pub group: &'static str,
    pub dress: &'static str,
    pub text: String,
    /// As it stands in `text`, but for colour codes. Empty in a harmless case.
    pub secret: String,
}

/// Dresses a text in which the secret is between « and ».
type Dress = fn(&str) -> String;

const DRESSES: &[(&str, Dress)] = &[
    ("plain", |text| text.to_owned()),
    ("CRLF", |text| text.replace('\n', "\r\n") + "\r"),
    ("JSON", in_json),
    ("JSON in JSON", |text| in_json(&in_json(text))),
    ("JSON with escaped slashes", |text| in_json(text).replace('/', "\\/")),
    ("Python repr", |text| {
        format!("Result(stdout='{}\\n', code=0)", escape(text).replace('\'', "\\'"))
    }),
    ("logfmt", |text| format!("level=info out=\"{}\" n=1", escape(text).replace('"', "\\\""))),
    ("diff", |text| prefixed(text, "+")),
    ("cat -n", |text| prefixed(text, "    12\t")),
    ("timestamps", |text| prefixed(text, "2026-03-04T10:15:02.120Z ")),
    ("colour around", |text| {
        format!("\x1b[2m{}\x1b[0m", text.replace('«', "\x1b[1;31m«").replace('»', "»\x1b[m\x1b[K"))
    }),
    ("colour inside", coloured),
    ("colour in JSON", |text| in_json(&coloured(text))),
];

fn in_json(text: &str) -> String {
    serde_json::json!({"content": format!("{text}\n"), "n": 1}).to_string()
}

fn escape(text: &str) -> String {
    text.replace('\\', "\\\\").replace('\n', "\\n")
}

fn prefixed(text: &str, prefix: &str) -> String {
    format!("{prefix}{}", text.replace('\n', &format!("\n{prefix}")))
}

/// A colour code after every few letters, names and prefixes included.
fn coloured(text: &str) -> String {
    let colour = |(index, letter): (usize, char)| match index % 7 {
        2 if letter.is_alphanumeric() => format!("{letter}\x1b[3{}m", index % 8),
        _ => letter.to_string(),
    };
    text.chars().enumerate().map(colour).collect()
}

pub fn without_colour(text: &str) -> String {
    let mut parts = text.split("\x1b[").flat_map(|part| part.split("\\u001b["));
    let first = parts.next().unwrap_or_default().to_owned();
    parts.fold(first, |plain, part| {
        plain + part.split_once(['m', 'K']).map_or(part, |(_, rest)| rest)
    })
}

/// The lines of a file of cases, each with the heading that it stands under.
fn templates(file: &'static str) -> impl Iterator<Item = (&'static str, String)> {
    file.split("\n## ").skip(1).flat_map(|section| {
        let (group, lines) = section.split_once('\n').unwrap_or_default();
        lines
            .lines()
            .filter(|line| !line.is_empty())
            .map(move |line| (group, line.replace('¶', "\n")))
    })
}

fn dressed(texts: Vec<(&'static str, String)>) -> Vec<Case> {
    let dress_up = |(group, text): (&'static str, String)| {
        DRESSES.iter().map(move |&(dress, put_on)| {
            let text = put_on(&text) + "\n";
            let secret = without_colour(text.split(['«', '»']).nth(1).unwrap_or_default());
            Case { group, dress, secret, text: text.replace(['«', '»'], "") }
        })
    };
    texts.into_iter().flat_map(dress_up).collect()
}

pub fn planted(seed: u64) -> Vec<Case> {
    let (mut rng, mut texts) = (Rng::with_seed(seed), Vec::new());
    for (group, template) in templates(include_str!("planted.txt")) {
        let (hole, recipes) = match template {
            _ if template.contains("«PASSWORD»") => ("«PASSWORD»", PASSWORDS),
            _ if template.contains("«TOKEN»") => ("«TOKEN»", TOKENS),
            _ => ("«»", &[""][..]),
        };
        for recipe in recipes {
            texts.push((group, make(&template.replace(hole, &format!("«{recipe}»")), &mut rng)));
        }
    }
    for (_, prefix, recipe) in token_recipes() {
        let token = if prefix.ends_with('/') {
            format!("https://{prefix}«{recipe}»")
        } else {
            format!("«{prefix}{recipe}»")
        };
        let place = TOKEN_PLACES[rng.usize(..TOKEN_PLACES.len())];
        texts.push(("tokens", make(&place.replace("«»", &token), &mut rng)));
    }
    for label in [
        "PRIVATE KEY",
        "RSA PRIVATE KEY",
        "OPENSSH PRIVATE KEY",
        "ENCRYPTED PRIVATE KEY",
        "PGP PRIVATE KEY BLOCK",
    ] {
        // Each line is a case of its own, as prefixes come between them.
        let key = private_key(label, &mut rng);
        for line in key.lines().filter(|line| !line.starts_with('-')) {
            texts.push(("private keys", key.replace(line, &format!("«{line}»"))));
        }
    }
    dressed(texts)
}

pub fn harmless(seed: u64) -> Vec<Case> {
    let mut rng = Rng::with_seed(seed);
    dressed(
        templates(include_str!("harmless.txt"))
            .map(|(group, text)| (group, make(&text, &mut rng)))
            .collect(),
    )
}
