//! The masker.

use serde_json::json;

use super::{CapMib, KIB, MIB, Trial};

#[test]
fn secret_files() {
    let script = "letters $N '\\n' > file; echo secret-value | dd of=file conv=notrunc status=none
        tailspool mask --secret-file file";
    Trial::new(256 * KIB, CapMib(32)).refuses_past(script, 2, "256KiB");
    let script = "seq -f 'value-%06g-x' $N > file; tailspool mask --secret-file file";
    Trial::new(2000, CapMib(64)).refuses_past(script, 2, "file");
}

#[test]
fn shortest_known_value() {
    let trial = Trial::new(6, CapMib(32));
    let mask = |length: usize| {
        let value = &"q7z4k9w2"[..length];
        trial.run(&format!("echo {value} | V={value} tailspool mask --secret-env V")).exits(0)
    };
    assert_eq!(mask(trial.limit).text(), "[redacted:known]\n");
    let short = mask(trial.limit - 1);
    assert!(short.text().starts_with("q7z4") && short.stderr.contains('V'));
}

#[test]
fn masking_pattern() {
    let script = "printf '[mask]\\npatterns = [\"[ab]*a[ab]{30}\"]' > config
        tailspool mask --config config";
    Trial::new(2 * MIB, CapMib(32)).refuses(script, 2, "mask.patterns");
}

#[test]
fn held_back() {
    let trial = Trial::new(4 * KIB, CapMib(32));
    // Colour codes may stand inside a secret, so each could be followed by the rest of this one.
    let behind = trial.number(
        "{ printf gh; yes $'\\e[0m' | head -n 100000 | tr -d '\\n' || true; } > input
         mkfifo pipe; tailspool mask < pipe > output & exec 3> pipe; cat input >&3
         behind() { echo $(($(wc -c < input) - $(wc -c < output))); }
         for _ in $(seq 3000); do [ $(behind) -gt $LIMIT ] || break; sleep 0.01; done
         behind; exec 3>&-; wait $!; cmp input output",
    );
    assert!(behind <= trial.limit, "{behind}");
    let endless = "{ printf password=; noise 64000000 | tr -d '\\n'; } | tailspool mask";
    assert_eq!(trial.prints(endless), "password=[redacted:password]");
}

#[test]
fn longest_known_value() {
    let trial = Trial::new(64 * KIB, CapMib(32));
    let masked = trial.prints(
        "noise $((2 * LIMIT)) | tr -d '\\n' > noise; { head -c $LIMIT noise; echo ' and more'; } > file
         tailspool mask --secret-file file < file",
    );
    assert_eq!(masked, "[redacted:known] and more\n");
}

#[test]
fn known_values() {
    let trial = Trial::new(65_536, CapMib(64));
    let files = |values: usize| {
        format!(
            "rm -f file*; head -c $(({values} * 16)) /dev/urandom | basenc --base16 -w 32 > values
             split -l 2000 values file"
        )
    };
    let mask = "sed -n '1p;$p' values | tailspool mask $(printf -- '--secret-file %s ' file*)";
    let within = format!("{}; {mask}", files(trial.limit / 18));
    assert_eq!(trial.prints(&within), "[redacted:known]\n".repeat(2));
    // Each has at least six forms, so all of the first file would be forgotten.
    let past = files(trial.limit / 4);
    trial.refuses(&format!("{past}; {mask}"), 2, "too many values are known");

    let rotated = trial.run(&format!(
        "{past}; touch live; mkfifo in out
         tailspool mask --secret-file live <in >out & exec 3>in 4<out
         for file in file*; do cp $file next; mv next live; echo turn >&3; read -r _ <&4; done
         sed -n '1p;$p' values >&3; exec 3>&-; cat <&4"
    ));
    let rotated = rotated.exits(0);
    assert_eq!(rotated.stderr.matches("no longer masked").count(), 1, "{}", rotated.stderr);
    assert_eq!(
        rotated.text().split_once('\n').map(|(old, new)| (old.len(), new)),
        Some((32, "[redacted:known]\n"))
    );
}

#[test]
fn pattern_reach() {
    let trial = Trial::new(447, CapMib(32));
    let is_masked = |length: usize| {
        let script = format!(
            "printf '[mask]\\npatterns = [\"begin x+ end\"]' > config
             echo begin $(letters $(({length} - 10))) end | tailspool mask --config config"
        );
        trial.prints(&script) == "[redacted:custom]\n"
    };
    assert!(is_masked(trial.limit) && !is_masked(trial.limit + 1));
}

#[test]
fn sources_of_a_writer() {
    let trial = Trial::new(64, CapMib(64));
    let server = trial.serve();
    let is_masked = |sources: usize| {
        let line = |source: usize, text: &str| json!({"source": source.to_string(), "text": text});
        let (stream, between) = (sources.to_string(), (1..sources).map(|source| line(source, "")));
        let (start, rest) = (["-----BEGIN", "PRIVATE KEY-----"].join(" "), "Qm7x".repeat(16));
        server
            .append(&stream, [line(0, &start)].into_iter().chain(between).chain([line(0, &rest)]));
        server.records(&stream, "").pop().unwrap()["text"] != rest
    };
    assert!(is_masked(trial.limit) && !is_masked(trial.limit + 1));
}
