//! What stays the same when an error recurs.

use std::hash::{DefaultHasher, Hash, Hasher};

/// The words of a text, without its numbers, ids, times and temporary names.
pub fn stable_words(text: &str) -> impl Iterator<Item = &str> {
    let mut after_tmp = false;
    text.split(|c: char| !c.is_alphanumeric() && c != '_' && c != '-')
        .filter(|word| word.contains(char::is_alphanumeric))
        .filter(move |word| {
            // Temporary files are named at random: /tmp/tmp.qWeRty
            let is_temporary = std::mem::replace(&mut after_tmp, *word == "tmp");
            !is_temporary && !varies(word)
        })
}

/// Equal for errors of one kind: those that differ only in what [`stable_words`] leaves out, in paths
/// and in quoted names.
pub fn fingerprint(text: &str) -> u64 {
    let mut hasher = DefaultHasher::new();
    // JSON has no spaces, so punctuation must end a path too.
    text.split(|c: char| " \",{}".contains(c))
        .filter(|token| !token.contains('/') && !token.starts_with(['\'', '`']))
        .flat_map(stable_words)
        .for_each(|word| word.hash(&mut hasher));
    hasher.finish()
}

fn varies(word: &str) -> bool {
    const CALENDAR: [&str; 21] = [
        "Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun", "Jan", "Feb", "Mar", "Apr", "May", "Jun",
        "Jul", "Aug", "Sep", "Oct", "Nov", "Dec", "AM", "PM",
    ];
    let is_hex = word.len() >= 4 && word.chars().all(|c| c.is_ascii_hexdigit() || c == '-');
    // A random id with no digit still changes case far more often than a name does.
    let humps = word.as_bytes().windows(2);
    let humps = humps.filter(|pair| pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase());
    word.contains(|c: char| c.is_ascii_digit())
        || is_hex
        || word.len() >= 16 && humps.count() * 6 > word.len()
        || word.starts_with("tmp")
        || word.len() <= 3 && CALENDAR.contains(&word)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_ids_paths_and_quoted_names_make_no_new_kind() {
        for (one, other) in [
            ("Fri Dec 25 23:59:59 lost 9 of 10", "Sat Jan  2 00:00:01 lost 10 of 1,000"),
            ("trace deadbeef in req_01AbC", "trace 0badf00d in req_9zzY2"),
            ("src/cart.rs:3: cannot find `total`", "lib/tax.rs:41: cannot find `rate`"),
            (r#"{"error":"timeout","file":"src/a.rs"}"#, r#"{"error":"timeout","file":"b/c.rs"}"#),
        ] {
            assert_eq!(fingerprint(one), fingerprint(other), "{one}");
        }
    }

    #[test]
    fn a_path_does_not_hide_the_words_beside_it() {
        for shape in [
            r#"{"level":"error","error":"@","filename":"src/main.rs"}"#,
            r#"level=error,error=@,file=src/main.rs"#,
            "src/main.rs: @",
        ] {
            let of = |word| fingerprint(&shape.replace('@', word));
            assert_ne!(of("timeout"), of("unauthorized"), "{shape}");
        }
    }
}
