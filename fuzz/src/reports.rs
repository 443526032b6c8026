//! Reads a run in every way that people see it, and checks that recorded text stays text.

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};
use tailspool_analysis::{MIN_SUMMARY_BYTES, Prices, Summarizing};
use tailspool_journal::Store;
use tailspool_parse::content::ContentRule;
use tailspool_query::{Filter, Range, Scan};
use tailspool_report::{MIN_MARKDOWN_BYTES, Readable, ReportFormat, RunReport, Screen, summary};

use crate::{STREAM, assert_inert, drain};

/// None of our own text has this word, so wherever it stands, that text was recorded.
const CANARY: &str = "canary";
const TAGS: &str = "a b blockquote br code dd del details div dl dt em footer h1 h2 h3 h4 h5 h6 header \
    hr i ins li main nav ol p pre section small span strong summary table td th thead time tr ul";

/// The byte 3 stands for text that tries to become HTML or Markdown.
pub fn with_canary(text: &str) -> String {
    text.replace('\u{3}', &format!("`{CANARY}`` </pre><{CANARY} a='b'> [{CANARY}](http://c) "))
}

pub fn check_reports(store: &dyn Store, budget: usize) {
    let name = &*STREAM;
    let mut scan =
        Scan::open(store, name, &Range::default(), Filter::default()).expect("it is there");
    let (mut conversation, mut shown) = (Readable::new(Screen { colour: false }), Vec::new());
    drain(&mut scan, |item| conversation.take(item, &mut shown));
    conversation.finish(&mut shown);
    assert_inert(&shown);

    let (open, prices) = (&|| store.open_reader(name), &Prices::default());
    let run = Summarizing {
        open,
        name,
        prices,
        withhold: None,
        deadline: None,
        at: None,
        reads_ahead: false,
    };
    let withheld = Summarizing { withhold: Some(ContentRule::default()), ..run };
    for summary in [run.read(), withheld.read()].map(|it| it.expect("it reads")) {
        let max_bytes = MIN_SUMMARY_BYTES + budget;
        assert!(summary.to_json(max_bytes).len() <= max_bytes);
        assert!(assert_inert(summary::to_text(&summary, max_bytes).as_bytes()).len() <= max_bytes);
    }

    let report = RunReport::open(run).expect("it opens");
    let written = |format| {
        let mut out = Vec::new();
        report.write(format, &mut out).expect("memory does not fail");
        out
    };
    check_html(assert_inert(&written(ReportFormat::Html)));
    let max_bytes = MIN_MARKDOWN_BYTES + budget;
    let markdown = written(ReportFormat::Markdown { max_bytes });
    assert!(markdown.len() <= max_bytes);
    check_markdown(assert_inert(&markdown));
    let atif = written(ReportFormat::Atif);
    assert!(tailspool_parse::json::is_valid(atif.iter().copied()), "{}", atif.escape_ascii());
}

/// Every tag is one of ours, is closed in its turn, and holds no recorded text.
fn check_html(page: &str) {
    let (_, body) = page.split_once("<body>").expect("it has a body");
    let body = body.strip_suffix("</body>\n</html>\n").expect("it has an end");
    let mut open = Vec::new();
    for after_bracket in body.split('<').skip(1) {
        let (tag, _) = after_bracket.split_once('>').expect("a tag ends");
        let name = tag.split(' ').next().unwrap_or_default();
        assert!(!tag.contains(CANARY), "<{tag}> in {body}");
        match name.strip_prefix('/') {
            Some(closed) => assert_eq!(open.pop(), Some(closed), "{body}"),
            None if matches!(name, "br" | "hr") => {}
            None => {
                assert!(TAGS.split(' ').any(|known| known == name), "<{tag}> in {body}");
                open.push(name);
            }
        }
    }
    assert!(open.is_empty(), "{open:?} in {body}");
}

/// Recorded text stands only in code, and nothing is a link.
fn check_markdown(text: &str) {
    let mut is_in_code = false;
    for event in Parser::new_ext(text, Options::ENABLE_TABLES) {
        match event {
            Event::Start(Tag::CodeBlock(_)) => is_in_code = true,
            Event::End(TagEnd::CodeBlock) => is_in_code = false,
            Event::Start(Tag::Link { .. } | Tag::Image { .. }) => panic!("a link in {text}"),
            Event::Text(prose) | Event::Html(prose) | Event::InlineHtml(prose) => {
                assert!(is_in_code || !prose.contains(CANARY), "{prose:?} in {text}");
            }
            _ => {}
        }
    }
}
