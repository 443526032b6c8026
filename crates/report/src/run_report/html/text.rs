//! Recorded text as HTML that only shows it.

use tailspool_common::counted;

use crate::markup::{self, Element, Node};
use crate::run_report::legible;

pub(super) fn escaped(text: &str) -> String {
    let entities = [('&', "&amp;"), ('<', "&lt;"), ('>', "&gt;"), ('"', "&quot;")];
    entities
        .into_iter()
        .fold(legible(text).into(), |html: String, (c, entity)| html.replace(c, entity))
}

/// A parser drops the newline that follows the tag, and would otherwise drop the text's own.
pub(super) fn pre(text: &str) -> String {
    format!("<pre>\n{}</pre>", escaped(text))
}

/// `title` and `body` are HTML.
pub(super) fn folded(class: &str, is_open: bool, title: &str, body: &str) -> String {
    let open = if is_open { " open" } else { "" };
    format!("<details class=\"{class}\"{open}><summary>{title}</summary>{body}</details>\n")
}

pub(super) fn lines_in(text: &str) -> String {
    counted(text.lines().count() as u64, "line")
}

/// As Markdown would show it.
pub(super) fn message(text: &str) -> String {
    let mut html = String::from("<div class=\"prose\">");
    put_nodes(&markup::parse(text), &mut html);
    html + "</div>"
}

fn put_nodes(nodes: &[Node], html: &mut String) {
    for node in nodes {
        match node {
            Node::Text(text) => *html += &escaped(text),
            Node::Element(element) => put_element(element, html),
        }
    }
}

fn put_element(Element { tag, href, start, children }: &Element, html: &mut String) {
    // A link says where it leads, and cannot be followed by a slip.
    if let Some(href) = href {
        put_nodes(children, html);
        if !matches!(&children[..], [Node::Text(label)] if label == href) {
            *html += &format!(" <span class=\"url\">({})</span>", escaped(href));
        }
        return;
    }
    // The page's own headings are above a message's.
    let tag = match *tag {
        "h1" | "h2" => "h4",
        "h3" | "h4" => "h5",
        "h5" => "h6",
        tag => tag,
    };
    let start = start.map(|start| format!(" start=\"{start}\"")).unwrap_or_default();
    *html += &format!("<{tag}{start}>");
    if !matches!(tag, "br" | "hr") {
        put_nodes(children, html);
        *html += &format!("</{tag}>");
    }
}

/// Lines are numbered where their hunk says from where.
pub(super) fn diff(lines: &[String]) -> String {
    let is_numbered = lines.first().is_some_and(|line| hunk_start(line).is_some());
    let class = if is_numbered { "diff numbered" } else { "diff" };
    let mut html = format!("<div class=\"{class}\">");
    let mut next = None;
    for line in lines {
        let (class, steps) = match line.as_bytes().first() {
            Some(b'+') => ("add", [0, 1]),
            Some(b'-') => ("del", [1, 0]),
            Some(b' ') => ("same", [1, 1]),
            _ => ("hunk", [0, 0]),
        };
        if class == "hunk" && !line.starts_with('\\') {
            next = hunk_start(line);
        }
        html += &format!("<div class=\"{class}\">");
        for side in (0..2).filter(|_| is_numbered) {
            let number = next.filter(|_| steps[side] > 0).map(|next| next[side].to_string());
            html += &format!("<i>{}</i>", number.unwrap_or_default());
        }
        next = next.map(|[old, new]| [old.saturating_add(steps[0]), new.saturating_add(steps[1])]);
        html += &format!("<span>{}</span></div>", escaped(line.trim_end_matches('\r')));
    }
    html + "</div>"
}

/// Of `@@ -3,7 +3,8 @@`.
fn hunk_start(line: &str) -> Option<[u64; 2]> {
    let (old, new) = line.strip_prefix("@@ -")?.split_once(" +")?;
    let first = |range: &str| range.split([',', ' ']).next()?.parse().ok();
    Some([first(old)?, first(new)?])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_has_only_our_tags_and_no_attribute_of_its_own() {
        let html = message("# T\n\n[a](https://x.example/\"><b>) <img src=x>\n\n```\n</pre>\n```");
        let shown = "<h4>T</h4><p>a <span class=\"url\">(https://x.example/&quot;&gt;&lt;b&gt;)</span> \
            &lt;img src=x&gt;</p><pre>&lt;/pre&gt;\n</pre>";
        assert_eq!(html, format!("<div class=\"prose\">{shown}</div>"));
    }

    #[test]
    fn a_hunk_numbers_the_lines_of_each_side() {
        let html = diff(&["@@ -7,2 +9,2 @@", "-a", "+b", " c"].map(String::from));
        for row in
            ["<i>7</i><i></i><span>-a", "<i></i><i>9</i><span>+b", "<i>8</i><i>10</i><span> c"]
        {
            assert!(html.contains(row), "{html}");
        }
    }
}
