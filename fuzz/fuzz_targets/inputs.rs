//! Any bytes as what a user or a repository supplies: a file of secrets, a proxy's variables, a
//! search, or Git's output and files. The first byte chooses which, and a NUL parts two values.

#![no_main]

use std::sync::Arc;
use std::time::{Duration, Instant};

use tailspool_analysis::Prices;
use tailspool_catalog::{Asker, Catalog, PageLimit, RunFilter, SearchText};
use tailspool_common::HttpUrl;
use tailspool_fuzz::{assert_inert, in_memory};
use tailspool_intake::Imported;
use tailspool_mask::Rules;
use tailspool_net::Proxy;
use tailspool_query::Pattern;

/// The byte 3 stands for it in a proxy's URL.
const PASSWORD: &str = "fake-passw0rd";

fn is_plain(text: &str) -> bool {
    text.bytes().all(|byte| byte == b' ' || byte.is_ascii_graphic())
}

/// A secret of one line that is accepted is masked.
fn secret_file(contents: &[u8]) {
    let mut rules = Rules::builtin();
    let outcome = rules.add_secret_file(contents);
    rules.add_variable(b"APP_URL", contents);
    let secret = String::from_utf8_lossy(contents.trim_ascii());
    let masked = rules.mask_str(&format!("\n{secret}\n"));
    // Markers are left alone, and may themselves spell a secret.
    let outside_markers = masked.split("[redacted:").next().unwrap_or_default();
    if outcome.is_ok() && is_plain(&secret) && !secret.contains("[redacted") {
        assert!(!outside_markers.contains(&*secret), "{masked}");
    }
}

/// Nothing connects. Neither a proxy nor an error shows the password.
fn proxy(text: &str) {
    let mut values = text.split('\0');
    let [proxy, no_proxy, url] = [(); 3].map(|()| values.next().unwrap_or_default());
    let url = HttpUrl::parse(url).or_else(|_| HttpUrl::parse("https://logs.test"));
    let url = url.expect("that one is valid");
    // SAFETY: No other thread reads the environment meanwhile.
    unsafe { std::env::set_var("no_proxy", no_proxy) };
    let proxy = proxy.replace('\u{3}', &format!("me:{PASSWORD}@"));
    match Proxy::given(&url, &proxy, "proxy") {
        Ok(Some(proxy)) => {
            proxy.authorization();
            assert!(!proxy.to_string().contains(&format!("{PASSWORD}@")), "{proxy}");
        }
        Ok(None) => {}
        Err(message) => assert!(!message.contains(PASSWORD), "{message}"),
    }
}

/// In a line with nothing to decode, a search finds what the pattern alone finds.
fn search(text: &str, is_regex: bool) {
    let (wanted, line) = text.split_once('\0').unwrap_or((text, text));
    let store = in_memory(&[Imported::line(1, "stdout", line.as_bytes())]);
    let catalog = Catalog::new(Arc::new(store), None, Prices::default());
    let query =
        if is_regex { SearchText::Regex(wanted.into()) } else { SearchText::Words(wanted.into()) };
    let page = PageLimit { cursor: None, items: 10, bytes: 1 << 20 };
    let Ok(found) = catalog.search(&Asker::owner(), &RunFilter::default(), &query, &page) else {
        return;
    };
    for part in found.matches.iter().flat_map(|it| &it.excerpt) {
        assert_inert(part.as_bytes());
    }
    let is_literal = !line.is_empty() && is_plain(line) && !line.contains('\\');
    if is_regex {
        let pattern = Pattern::new(wanted, false).expect("the search took it");
        pattern.highlight(&[line.into()], Instant::now() + Duration::from_secs(60));
        let matches = pattern.matches(line.as_bytes()).next().is_some();
        assert!(!is_literal || matches != found.matches.is_empty());
    } else if is_literal && wanted == line {
        assert!(!found.matches.is_empty(), "a line does not find itself");
    }
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let Some((&first, bytes)) = data.split_first() else { return };
    let text = String::from_utf8_lossy(bytes);
    match first % 5 {
        0 => secret_file(bytes),
        1 => proxy(&text),
        2 => tailspool_git::fuzzing::check(bytes),
        which => search(&text, which == 4),
    }
});
