use super::*;

fn ocsf(message: &str) -> SandboxLogLine {
    SandboxLogLine {
        sandbox_id: "id".into(),
        timestamp_ms: 1_775_000_000_123,
        event_time: Some(Timestamp { seconds: 1_775_000_000, nanos: 123_456_000 }),
        level: OCSF.into(),
        target: "ocsf".into(),
        message: message.into(),
        source: "sandbox".into(),
        fields: BTreeMap::new(),
    }
}

#[test]
fn decisions_get_fields_and_come_back_unchanged() {
    let cases = [
        (
            "NET:OPEN [MED] DENIED /usr/bin/wget(91) -> files.example.org:443 [policy:- engine:opa] \
             [reason:no matching policy]",
            "action=DENIED binary=/usr/bin/wget host=files.example.org port=443",
        ),
        (
            "HTTP:GET [INFO] ALLOWED GET http://api.example.com/v1/a:1 [policy:example engine:opa]",
            "action=ALLOWED host=api.example.com policy=example port=80",
        ),
        (
            "HTTP:PUT [MED] DENIED /opt/my app (x)/run(7) -> PUT https://u:p@[::1]:8443/?a [policy:p]",
            "action=DENIED binary=/opt/my app (x)/run host=::1 policy=p port=8443",
        ),
        (
            "NET:REFUSE [MED] DENIED dig(3) -> 192.0.2.1:53/udp",
            "action=DENIED binary=dig host=192.0.2.1 port=53",
        ),
        ("NET:OPEN [MED] DENIED example.org:22", "action=DENIED host=example.org port=22"),
        ("NET:OPEN [MED] DENIED curl(4) [reason:x]", "action=DENIED binary=curl"),
        ("NET:OPEN [MED] DENIED [policy:p engine:opa]", "action=DENIED policy=p"),
        ("NET:OPEN [MED] DENIED /a(1) -> good.example:443 (9) -> bad.example:1", "action=DENIED"),
        ("SSH:OPEN [INFO] ALLOWED 192.0.2.1:4000", "action=ALLOWED"),
        ("CONFIG:LOADED [INFO] Policy reloaded [version:3]", ""),
        ("", ""),
        ("é [ ]", ""),
    ];
    for (message, expected) in cases {
        let entry = LogEntry::from(ocsf(message));
        let fields = entry.fields.iter();
        let fields = fields.filter(|(key, _)| !["ocsf", "severity", "target"].contains(&&**key));
        let fields: Vec<_> = fields.map(|(key, value)| format!("{key}={value}")).collect();
        assert_eq!(fields.join(" "), expected);
        assert_eq!(entry.into_line("id"), ocsf(message));
    }
}

#[test]
fn severities_become_levels() {
    let level = |severity| LogEntry::from(ocsf(&format!("PROC:LAUNCH [{severity}] sh(1)"))).level;
    let levels = ["INFO", "LOW", "MED", "HIGH", "CRIT", "FATAL"].map(level);
    let (info, error) = (Level::Info, Level::Error);
    assert_eq!(levels, [info, info, Level::Warn, error, error, error].map(Some));
}

#[test]
fn a_line_keeps_its_own_fields() {
    let fields = [("target", "own"), ("host", "own")].map(|(k, v)| (k.into(), v.into())).into();
    let decision = SandboxLogLine { fields, ..ocsf("NET:OPEN [MED] DENIED example.org:22") };
    for line in [SandboxLogLine { level: "WARN".into(), ..decision.clone() }, decision] {
        assert_eq!(LogEntry::from(line.clone()).into_line("id"), line);
    }
}

#[test]
fn an_event_comes_back_unchanged() {
    let event = PlatformEvent {
        timestamp_ms: -1,
        event_time: Some(Timestamp { seconds: -1, nanos: 999_999_000 }),
        source: "kubernetes".into(),
        r#type: "Warning".into(),
        reason: "BackOff".into(),
        message: "pulling".into(),
        metadata: [("count".into(), "2".into())].into(),
    };
    assert_eq!(LogEntry::from(event.clone()).into_event(), event);
}

#[test]
fn times_of_both_wires_are_read_and_impossible_ones_are_not() {
    assert_eq!(micros(None, 1500), Some(1_500_000));
    assert_eq!(micros(Some(timestamp(7)), 1500), Some(7));
    assert_eq!(micros(None, 0), None);
    assert_eq!(micros(None, i64::MAX), None);
    assert_eq!(micros(Some(Timestamp { seconds: 1 << 40, nanos: 0 }), 0), None);
}
