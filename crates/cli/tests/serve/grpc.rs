//! OpenShell's log API, through the stubs of the official `openshell` package.

use testkit::counterparts::run_examples;
use testkit::{TestServer, scenarios};

scenarios! { "openshell/client_scenarios.py":
    pushed_lines_come_back_masked_and_otherwise_unchanged,
    get_takes_the_tail_and_then_filters,
    get_fits_its_budget_and_keeps_the_newest,
    a_first_batch_is_unbroken_whatever_the_tails,
    a_watch_of_one_kind_gets_just_its_tail,
    a_deep_tail_is_held_back_with_counts,
    appends_during_the_first_and_the_resumed_replay_come_in_order,
    a_client_that_keeps_reconnecting_misses_nothing,
    a_cursor_is_good_for_its_stream_and_subject_while_its_records_last,
    gaps_and_withheld_content_are_warnings,
    tokens_are_checked_and_views_and_refusals_audited,
    wrong_calls_get_clear_errors,
    a_watch_follows_a_runs_status_and_stops_with_it,
    a_cursor_outlives_a_killed_server_behind_tls,
    a_stop_tells_watchers_to_come_back,
    our_own_collector_reads_each_record_once,
    calls_are_limited_and_a_push_only_slowed with ["--rate-limit", "2"],
}

#[test]
fn the_docs_examples_run() {
    let page = include_str!("../../../../docs/reference/openshell.md");
    let (_, page) = page.split_once("\n## Serving OpenShell's log API").unwrap();
    let Some(printed) = run_examples(&TestServer::new(), page, "sandbox_logs.py") else { return };
    assert_eq!(printed, "got: policy loaded\nwatched: policy loaded\n");
}
