//! Reports from a server.

use serde_json::json;
use testkit::scripted::{prompt, short_session};
use testkit::{Sandbox, TestServer, output_of, pick};

use super::{report, run_printing};

const ROUTE: &str = "/v1/streams/s/export";

#[test]
fn a_server_gives_the_same_bytes_as_an_attachment_and_audits_it() {
    let server = TestServer::new();
    run_printing(&server.sandbox, &short_session());
    run_printing(&server.sandbox, &[prompt("A later task")]);
    let elsewhere = Sandbox::new();
    for (format, flags, media_type, file) in [
        ("html", &["--at", "2"][..], "text/html; charset=utf-8", "s.html"),
        ("markdown", &["--at", "2", "--max-bytes", "900"], "text/markdown; charset=utf-8", "s.md"),
        ("atif", &[], "application/json", "s.atif.json"),
    ] {
        let mut export =
            elsewhere.command(&["export", "s", "--format", format, "--server", &server.url]);
        let remote =
            output_of(export.args(flags).env("TAILSPOOL_TOKEN", &server.token), b"").exits(0);
        assert_eq!(remote.text(), report(&server.sandbox, format, flags));

        let response = server.get(&format!("{ROUTE}?format={format}"));
        let header = |name: &str| response.headers[name].to_str().unwrap();
        assert_eq!(header("content-type"), media_type);
        assert_eq!(header("content-disposition"), format!("attachment; filename=\"{file}\""));
        assert!(header("content-security-policy").starts_with("sandbox; default-src 'none'"));
    }
    let mut formats = Vec::from_iter(server.audit("export").iter().map(|it| pick(it, &["format"])));
    formats.dedup();
    assert_eq!(json!(formats), json!([["html"], ["markdown"], ["atif"]]));

    for query in [
        "html&at=999",
        "html&grep=x",
        "html&max_bytes=9000",
        "markdown&max_bytes=9",
        "text&at=1",
        "pdf",
    ] {
        server.get(&format!("{ROUTE}?format={query}")).refused(400, "parameter_invalid");
    }
    server.get("/v1/streams/absent/export?format=html").refused(404, "not_found");
}

#[test]
fn without_content_a_report_has_none_and_says_so() {
    let server = TestServer::new();
    run_printing(&server.sandbox, &short_session());
    let reader = server.token(&["reader", "--scope", "read"]);
    for format in ["html", "markdown", "atif"] {
        let path = format!("{ROUTE}?format={format}");
        let (whole, withheld) = (server.get(&path).text(), reader.get(&path).text());
        for content in ["Mend the parser", "cargo test", "parse.rs", "FAILED", "All tests pass"] {
            assert!(
                whole.contains(content) && !withheld.contains(content),
                "{content}: {withheld}"
            );
        }
        assert!(
            withheld.contains("9 records of content, which this token may not see"),
            "{withheld}"
        );
    }
}
