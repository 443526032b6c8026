//! Makes fake secrets from recipes, and tells whether one leaked.

use fastrand::Rng;

const ALPHANUMERIC: &str = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789";

/// Fills in a recipe: `{a36}` becomes 36 random letters and digits. See `token_recipes`.
pub fn make(recipe: &str, rng: &mut Rng) -> String {
    let mut parts = recipe.split('{');
    let mut made = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let filled = part.split_once('}').and_then(|(hole, rest)| {
            let alphabet = match hole.get(..1)? {
                "a" => ALPHANUMERIC.to_owned(),
                "u" => format!("{ALPHANUMERIC}-_"),
                "b" => format!("{ALPHANUMERIC}+/"),
                "p" => format!("{ALPHANUMERIC}!#$%*+-.=?@^_~"),
                "l" => ALPHANUMERIC[26..52].to_owned(),
                "h" => "0123456789abcdef".to_owned(),
                "d" => "123456789".to_owned(),
                "U" => "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567".to_owned(),
                _ => return None,
            };
            let pick = |_| char::from(alphabet.as_bytes()[rng.usize(..alphabet.len())]);
            Some((0..hole[1..].parse().ok()?).map(pick).collect::<String>() + rest)
        });
        made += &filled.unwrap_or_else(|| format!("{{{part}"));
    }
    made
}

/// Whether eight characters of `secret` in a row, or all of a shorter one, are in `output`.
pub fn leaks(secret: &str, output: &str) -> bool {
    let pieces: std::collections::HashSet<_> =
        secret.as_bytes().windows(secret.len().min(8)).collect();
    output.as_bytes().windows(secret.len().min(8)).any(|piece| pieces.contains(piece))
}

/// A private key of five lines, the last one short, with no final newline.
pub fn private_key(label: &str, rng: &mut Rng) -> String {
    let body = make(&format!("{}{{b{}}}==", "{b64}\n".repeat(4), rng.usize(2..15) * 4 + 2), rng);
    format!("-----BEGIN {label}-----\n{body}\n-----END {label}-----")
}
