//! Reduces the end of an attempt's output to what stays the same when its failure recurs.

use super::Tail;

const LINES_COMPARED: usize = 3;

/// The last lines of stderr and of stdout, without their numbers, ids and times.
pub(crate) fn last_words(tails: &[Tail]) -> Vec<String> {
    let of_one_output = |tail: &Tail| {
        let lines = tail.lines();
        let last = lines.iter().take(LINES_COMPARED).map(|line| generalize(&line.text));
        last.collect::<Vec<_>>().join("\n")
    };
    tails.iter().map(of_one_output).collect()
}

/// Keeps the words, and puts one `#` for each run of those that vary.
fn generalize(line: &str) -> String {
    let mut kept: Vec<&str> = Vec::new();
    let mut after_tmp = false;
    for word in line.split(|c: char| !c.is_alphanumeric() && c != '_' && c != '-') {
        if !word.contains(char::is_alphanumeric) {
            continue;
        }
        // Temporary files are named at random: /tmp/tmp.qWeRty
        let is_temporary = std::mem::replace(&mut after_tmp, word == "tmp");
        let word = if is_temporary || varies(word) { "#" } else { word };
        if word != "#" || kept.last() != Some(&"#") {
            kept.push(word);
        }
    }
    kept.join(" ")
}

fn varies(word: &str) -> bool {
    const CALENDAR: &str =
        "Mon Tue Wed Thu Fri Sat Sun Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec AM PM";
    let is_hex = word.len() >= 4 && word.chars().all(|c| c.is_ascii_hexdigit() || c == '-');
    // A random id with no digit still changes case far more often than a name does.
    let humps = word.as_bytes().windows(2);
    let humps = humps.filter(|pair| pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase());
    let is_random = word.len() >= 16 && humps.count() * 6 > word.len();
    word.contains(|c: char| c.is_ascii_digit())
        || is_hex
        || is_random
        || word.starts_with("tmp")
        || CALENDAR.split(' ').any(|name| name == word)
}
