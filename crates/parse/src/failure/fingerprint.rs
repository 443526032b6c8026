//! What stays the same when an error recurs.

use std::hash::{DefaultHasher, Hash, Hasher};

/// The words of a text, without its numbers, ids, times and temporary names.
pub fn stable_words(text: &str) -> impl Iterator<Item = &str> {
    let mut after_tmp = false;
    words(text).filter(move |word| {
        // Temporary files are named at random: /tmp/tmp.qWeRty
        let is_temporary = std::mem::replace(&mut after_tmp, *word == "tmp");
        !is_temporary && !is_number_or_date(word) && !may_be_random(word)
    })
}

/// Equal for errors of one kind: those that differ only in numbers, times, paths and quoted names.
pub fn fingerprint(text: &str) -> u64 {
    let mut hasher = DefaultHasher::new();
    let unquoted = text.split(' ').filter(|token| !token.starts_with(['\'', '`']));
    // JSON has no spaces, so its punctuation must end a path too.
    let pieces = unquoted.flat_map(|token| token.split(['"', ',']));
    let words = pieces.filter(|piece| !piece.contains('/')).flat_map(words);
    words.filter(|word| !is_number_or_date(word)).for_each(|word| word.hash(&mut hasher));
    hasher.finish()
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_' && c != '-')
        .filter(|word| word.contains(char::is_alphanumeric))
}

fn is_number_or_date(word: &str) -> bool {
    const CALENDAR: [&str; 21] = [
        "Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun", "Jan", "Feb", "Mar", "Apr", "May", "Jun",
        "Jul", "Aug", "Sep", "Oct", "Nov", "Dec", "AM", "PM",
    ];
    word.contains(|c: char| c.is_ascii_digit()) || is_hex(word, 8) || CALENDAR.contains(&word)
}

fn is_hex(word: &str, min_len: usize) -> bool {
    word.len() >= min_len && word.chars().all(|c| c.is_ascii_hexdigit() || c == '-')
}

fn may_be_random(word: &str) -> bool {
    // A random id with no digit still changes case far more often than a name does.
    let humps = word.as_bytes().windows(2);
    let humps = humps.filter(|pair| pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase());
    is_hex(word, 4) || word.len() >= 16 && humps.count() * 6 > word.len() || word.starts_with("tmp")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_ids_paths_and_quoted_names_make_no_new_kind() {
        for (one, other) in [
            ("Fri Dec 25 23:59:59 lost 9 of 10", "Sat Jan  2 00:00:01 lost 10 of 1,000"),
            ("GET /users/{id}/posts failed", "GET /orgs/{name}/repos failed"),
            ("mismatched `HashMap<String,Foo>`", "mismatched `HashMap<Bar,Baz>`"),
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
            assert_ne!(of("feed"), of("face"), "{shape}");
            assert_ne!(of("getUserByIdOrName"), of("setOrgByIdAndKeyOf"), "{shape}");
            assert_ne!(of("tmpfs is full"), of("is full"), "{shape}");
        }
    }
}
