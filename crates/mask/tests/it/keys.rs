//! Private keys.

use std::sync::Arc;

use fastrand::Rng;
use tailspool_mask::Rules;
use tailspool_mask_invariants::mask_in_pieces;

use crate::fake::{leaks, make, private_key};

#[test]
fn a_key_keeps_its_armour_and_its_lines_and_counts_once() {
    let key = private_key("EC PRIVATE KEY", &mut Rng::with_seed(2));
    let (masked, count) = mask_in_pieces(&Arc::new(Rules::builtin()), key.as_bytes(), || 7);
    let armour = |word| format!("-----{word} EC PRIVATE KEY-----");
    let expected =
        format!("{}\n{}{}", armour("BEGIN"), "[redacted:private-key]\n".repeat(5), armour("END"));
    assert_eq!((String::from_utf8_lossy(&masked).as_ref(), count), (expected.as_str(), 1));
}

#[test]
fn keys_of_every_armour_and_layout_are_masked() {
    let (rules, mut rng) = (Rules::builtin(), Rng::with_seed(3));
    let layouts = [
        (
            "-----BEGIN RSA PRIVATE KEY-----\nProc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,{U32}\n\n",
            "{b64}\n{b64}\n{b12}",
        ),
        ("-----BEGIN PGP PRIVATE KEY BLOCK-----\nVersion: 2\nComment: bob\n\n", "{b64}\n{b31}="),
        ("---- BEGIN SSH2 ENCRYPTED PRIVATE KEY ----\nComment: \"bob\"\n", "{b70}\n{b20}"),
        ("-----BEGIN OpenVPN Static key V1-----\n", "{h32}\n{h32}"),
        ("PuTTY-User-Key-File-3: ssh-ed25519\nPrivate-Lines: 2\n", "{b64}\n{b24}"),
        ("KEY=-----BEGIN PRIVATE KEY----- ", "{b64} {b64} {b16}"),
        ("-----BEGIN PRIVATE KEY-----", "{b3000}"),
        ("k=-----BEGIN%20PRIVATE%20KEY-----%0A", "{a30}%2B{a33}%0A{a64}"),
        ("pem = \"-----BEGIN PRIVATE KEY-----\\n\" +\n  \"", "{b64}\\n\" +\n  \"{b64}"),
        ("", "MIIEpAIBAAKCAQEA{b48}\n{b64}"),
        ("", "b3BlbnNzaC1rZXktdjEAAAAA{b46}\n{b70}"),
    ];
    for (head, body) in layouts.into_iter().cycle().take(layouts.len() * 20) {
        let body = make(body, &mut rng);
        let masked = rules.mask_str(&format!("{}{body}\n", make(head, &mut rng)));
        assert!(
            !body.split(['\n', ' ', '"']).any(|piece| piece.len() >= 8 && leaks(piece, &masked)),
            "{masked}"
        );
    }
}

#[test]
fn a_key_with_no_end_does_not_swallow_the_log() {
    let mut rng = Rng::with_seed(4);
    let log = make(
        &("Compiling serde v1.0.0\ncommit {h40}\ncall toolu_01{a22}\n".repeat(4) + "{b64}\n"),
        &mut rng,
    );
    let masked = Rules::builtin()
        .mask_str(&(make("-----BEGIN PRIVATE KEY-----\n{b64}\n{b21}\n", &mut rng) + &log));
    assert_eq!(
        masked,
        format!("-----BEGIN PRIVATE KEY-----\n{}{log}", "[redacted:private-key]\n".repeat(2))
    );
}
