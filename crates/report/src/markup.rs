//! A message's Markdown as a tree of safe elements, for the console and for reports to lay out.
//!
//! Tags come from a fixed list. Raw HTML is text, an image is a link, and a link leads only to http(s).

use pulldown_cmark::{Event, HeadingLevel, Options, Parser, Tag};
use serde::Serialize;

/// What is nested deeper keeps only its text, so that whoever walks the tree may recurse.
const MAX_DEPTH: usize = 24;
/// A longer message is shown as it is written, since its tree would take many times its size.
const MAX_PARSED_BYTES: usize = 256 * 1024;

#[derive(Debug, PartialEq, Eq, Serialize)]
#[serde(untagged)]
pub enum Node {
    /// As hostile as the message.
    Text(String),
    Element(Element),
}

#[derive(Debug, Default, PartialEq, Eq, Serialize)]
pub struct Element {
    /// Its name in HTML.
    pub tag: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub href: Option<String>,
    /// The first number of an `ol`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub start: Option<u64>,
    pub children: Vec<Node>,
}

pub fn parse(text: &str) -> Vec<Node> {
    if text.len() > MAX_PARSED_BYTES {
        return vec![Element::holding("pre", text).into()];
    }
    let options =
        Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS;
    let mut root = Element::default();
    root.fill(&mut Parser::new_ext(text, options), 0);
    root.children
}

impl Element {
    fn new(tag: &'static str) -> Self {
        Self { tag, ..Self::default() }
    }

    fn holding(tag: &'static str, text: &str) -> Self {
        Self { children: vec![Node::Text(text.into())], ..Self::new(tag) }
    }

    /// Takes the events up to its own end.
    fn fill(&mut self, events: &mut Parser<'_>, depth: usize) {
        let mut flattened = 0;
        while let Some(event) = events.next() {
            match event {
                Event::Start(tag) => match self.child(&tag).filter(|_| depth < MAX_DEPTH) {
                    Some(mut child) => {
                        child.fill(events, depth + 1);
                        self.children.push(child.into());
                    }
                    None => flattened += 1,
                },
                Event::End(_) if flattened == 0 => return,
                Event::End(_) => flattened -= 1,
                Event::Code(text) => self.children.push(Self::holding("code", &text).into()),
                Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => self.add(&text),
                // Agents break lines as in a chat, where a break is meant.
                Event::SoftBreak | Event::HardBreak => self.children.push(Self::new("br").into()),
                Event::Rule => self.children.push(Self::new("hr").into()),
                Event::TaskListMarker(is_done) => self.add(if is_done { "☑ " } else { "☐ " }),
                _ => {}
            }
        }
    }

    fn add(&mut self, text: &str) {
        match self.children.last_mut() {
            Some(Node::Text(last)) => last.push_str(text),
            _ => self.children.push(Node::Text(text.into())),
        }
    }

    /// None if only its contents are shown.
    fn child(&self, tag: &Tag<'_>) -> Option<Self> {
        Some(Self::new(match tag {
            Tag::Paragraph => "p",
            Tag::Heading { level, .. } => {
                ["h1", "h2", "h3", "h4", "h5", "h6"][*level as usize - HeadingLevel::H1 as usize]
            }
            Tag::BlockQuote(_) => "blockquote",
            Tag::CodeBlock(_) | Tag::HtmlBlock => "pre",
            Tag::List(None) => "ul",
            Tag::List(start) => return Some(Self { start: *start, ..Self::new("ol") }),
            Tag::Item => "li",
            Tag::Table(_) => "table",
            Tag::TableHead => "thead",
            Tag::TableRow => "tr",
            Tag::TableCell if self.tag == "thead" => "th",
            Tag::TableCell => "td",
            Tag::Emphasis => "em",
            Tag::Strong => "strong",
            Tag::Strikethrough => "del",
            Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }
                if dest_url.starts_with("https://") || dest_url.starts_with("http://") =>
            {
                return Some(Self { href: Some(dest_url.to_string()), ..Self::new("a") });
            }
            _ => return None,
        }))
    }
}

impl From<Element> for Node {
    fn from(element: Element) -> Self {
        Self::Element(element)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn html_is_text_and_only_the_web_is_linked() {
        let tree = parse("<b>x</b> [a](javascript:b) ![c](https://example.com/d)");
        let link = json!({"tag": "a", "href": "https://example.com/d", "children": ["c"]});
        assert_eq!(json!(tree), json!([{"tag": "p", "children": ["<b>x</b> a ", link]}]));
    }

    #[test]
    fn deep_nesting_keeps_its_text_and_a_bounded_depth() {
        let json = json!(parse(&format!("{} deep\n\nafter", ">".repeat(50_000)))).to_string();
        assert_eq!(json.matches("blockquote").count(), MAX_DEPTH);
        assert!(json.contains("deep") && json.ends_with(r#"{"children":["after"],"tag":"p"}]"#));
    }
}
