//! Each of the things that make a tailer lose a file, or take it for another.

use super::*;

/// Plays a history twice: with the collector running through `while_away`, and with it killed.
#[track_caller]
fn both_ways(before: &str, while_away: impl Fn(&mut Rig), running: &[&str], killed: &[&str]) {
    for (is_killed, expected) in [(false, running), (true, killed)] {
        let mut rig = Rig::new();
        rig.append("", before);
        rig.poll();
        if is_killed {
            rig.kill();
        }
        while_away(&mut rig);
        assert_eq!(rig.texts(), expected, "killed: {is_killed}");
        rig.kill();
        assert_eq!(rig.texts(), expected, "after one more restart; killed: {is_killed}");
    }
}

#[track_caller]
fn either_way(before: &str, while_away: impl Fn(&mut Rig), expected: &[&str]) {
    both_ways(before, while_away, expected, expected);
}

fn cri(stream: &str, tag: char, text: &str) -> String {
    format!("2026-03-04T10:15:02.5Z {stream} {tag} {text}\n")
}

#[test]
fn rotated_files_are_read_in_order_whatever_became_of_them() {
    let history = |rig: &mut Rig| {
        rig.append("", "b\n");
        rig.rename("", ".2");
        rig.gzip(".2");
        rig.append(".1", "a\nc\n");
        rig.append("", "a\nd\n");
    };
    either_way("a\n", history, &["a", "b", "a", "c", "a", "d"]);
}

#[test]
fn a_file_renamed_to_anything_is_finished_first() {
    let history = |rig: &mut Rig| {
        rig.append("", "b\n");
        fs::rename(rig.path(""), rig.dir.path().join("yesterday")).unwrap();
        rig.append("", "c\n");
    };
    either_way("a\n", history, &["a", "b", "c"]);
}

#[test]
fn a_deleted_file_is_finished_if_we_held_it_and_else_is_a_gap() {
    let history = |rig: &mut Rig| {
        rig.append("", "b\n");
        rig.remove("");
        // Most file systems give it the same inode, once nobody holds the old one.
        rig.append("", "a\nc\n");
    };
    both_ways("a\n", history, &["a", "b", "a", "c"], &["a", GAP, "a", "c"]);
}

#[test]
fn a_truncation_is_seen_after_the_file_has_grown_past_our_position() {
    let banner = "=".repeat(3000);
    let history = |rig: &mut Rig| {
        rig.truncate();
        rig.append("", format!("{banner}\nb\nc\n"));
    };
    either_way(&format!("{banner}\na\n"), history, &[&banner, "a", GAP, &banner, "b", "c"]);
}

#[test]
fn a_file_that_is_truncated_and_then_renamed_is_one_gap() {
    let history = |rig: &mut Rig| {
        rig.truncate();
        rig.append("", "b\n");
        rig.rename("", ".1");
        rig.append("", "c\n");
    };
    either_way("a\n", history, &["a", GAP, "b", "c"]);
}

#[test]
fn the_copy_of_a_truncated_file_gives_what_we_had_not_read() {
    let history = |rig: &mut Rig| {
        rig.append("", "b\n");
        rig.copy("", ".1");
        rig.truncate();
        rig.append("", "c\nd\ne\n");
    };
    either_way("a\n", history, &["a", "b", GAP, "c", "d", "e"]);
}

#[test]
fn a_copy_is_not_read_again_even_if_we_read_past_its_end() {
    let history = |rig: &mut Rig| {
        rig.copy("", ".1");
        rig.append("", "b\n");
        rig.poll();
        rig.kill();
        rig.truncate();
        rig.append("", "c\n");
    };
    either_way("a\n", history, &["a", "b", GAP, "c"]);
}

#[test]
fn the_hole_that_a_writer_leaves_after_a_truncation_is_passed_over() {
    let history = |rig: &mut Rig| {
        rig.truncate();
        rig.append("", [vec![0; 700_000], cri("stdout", 'F', "b").into()].concat());
    };
    either_way("a\n", history, &["a", GAP, "b"]);
}

#[test]
fn a_file_that_is_saved_anew_with_more_in_it_goes_on() {
    let first = "a".repeat(2000);
    let history = |rig: &mut Rig| {
        rig.append("-new", format!("{first}\nb\n"));
        rig.rename("-new", "");
    };
    either_way(&format!("{first}\n"), history, &[&first, "b"]);
}

#[test]
fn late_writes_to_a_rotated_file_are_kept_and_fuse_with_nothing() {
    let history = |rig: &mut Rig| {
        rig.rename("", ".1");
        rig.append("", "b\nhalf");
        rig.texts();
        rig.append(".1", "late\n");
        rig.texts();
        rig.append("", " and the rest\n");
    };
    either_way("a\n", history, &["a", "b", "half", "late", " and the rest"]);
}

#[test]
fn a_last_line_without_a_newline_ends_with_its_file() {
    let history = |rig: &mut Rig| {
        rig.texts();
        rig.rename("", ".1");
        rig.append("", "c\n");
    };
    either_way("a\nb", history, &["a", "b", "c"]);
}

#[test]
fn a_link_is_followed_to_each_target_and_through_its_rotation() {
    let mut rig = Rig::new();
    let (link, dir) = (rig.path(""), rig.dir.path().join("real"));
    fs::create_dir(&dir).unwrap();
    fs::write(dir.join("0.log"), "a\n").unwrap();
    std::os::unix::fs::symlink("real/0.log", &link).unwrap();
    rig.poll();
    rig.kill();
    rig.append("", "b\n");
    fs::rename(dir.join("0.log"), dir.join("0.log.2")).unwrap();
    fs::write(dir.join("0.log.1"), "c\n").unwrap();
    fs::write(dir.join("0.log"), "d\n").unwrap();
    rig.poll();
    rig.kill();
    rig.append("", "e\n");
    fs::write(dir.join("1.log"), "f\n").unwrap();
    rig.remove("");
    std::os::unix::fs::symlink("real/1.log", &link).unwrap();
    assert_eq!(rig.texts(), ["a", "b", "c", "d", "e", "f"]);
}

#[test]
fn a_gzip_that_is_being_written_is_not_read_at_any_length() {
    let mut rig = Rig::new();
    rig.append(".1", "a\nb\n");
    rig.append("", "c\n");
    for byte in rig.packed(".1") {
        rig.append(".1.gz", [byte]);
        rig.poll();
    }
    rig.replace_by_packed(".1");
    assert_eq!(rig.texts(), ["a", "b", "c"]);
}

#[test]
fn a_file_that_is_copied_or_gzipped_to_an_older_name_is_read_once() {
    for (older, is_seen_before) in [(".2", true), (".2.gz", true), (".2.gz", false)] {
        let mut rig = Rig::new();
        rig.append(".1", "a\nb\n");
        rig.append("", "c\n");
        if is_seen_before {
            rig.poll();
        }
        for byte in if older == ".2" { b"a\nb\n".into() } else { rig.packed(".1") } {
            rig.append(older, [byte]);
            rig.poll();
        }
        rig.kill();
        rig.poll();
        rig.remove(".1");
        assert_eq!(rig.texts(), ["a", "b", "c"], "{older}, seen before: {is_seen_before}");
    }
}

#[test]
fn rotated_files_that_only_hold_the_same_text_are_each_read() {
    let history = |rig: &mut Rig| {
        rig.rename("", ".3");
        rig.append(".1", "same\n");
        rig.append(".2", "same\n");
        rig.gzip(".2");
    };
    either_way("first\n", history, &["first", "same", "same"]);
}

#[test]
fn a_later_file_with_the_same_first_line_is_not_taken_for_a_short_copy() {
    let history = |rig: &mut Rig| {
        rig.truncate();
        rig.append(".1", "a\nc\n");
    };
    either_way("a\nbbbb\n", history, &["a", "bbbb", GAP, "a", "c", GAP]);
}

#[test]
fn a_damaged_gzip_gives_what_it_can_and_one_gap() {
    let mut rig = Rig::new();
    rig.append(".1", "a\nb\n");
    let packed = rig.packed(".1");
    rig.remove(".1");
    rig.append(".1.gz", &packed[..packed.len() - 4]);
    rig.append("", "c\n");
    assert_eq!(rig.texts(), ["a", "b", GAP, "c"]);
    rig.kill();
    assert_eq!(rig.texts(), ["a", "b", GAP, "c"]);
}

#[test]
fn a_line_is_rejoined_across_a_restart_and_a_rotation() {
    let before = cri("stdout", 'P', "one ") + &cri("stderr", 'F', "other");
    let history = |rig: &mut Rig| {
        rig.append("", cri("stdout", 'P', "two "));
        rig.rename("", ".20260304-101502");
        rig.append("", cri("stderr", 'F', "more") + &cri("stdout", 'F', "three"));
    };
    either_way(&before, history, &["other", "one two three", "more"]);
}

#[test]
fn an_entry_that_rotation_cut_in_two_is_one_line() {
    let history = |rig: &mut Rig| {
        rig.append("", cri("stdout", 'F', "cut in").trim_end());
        rig.rename("", ".1");
        rig.append("", " two\n".to_owned() + &cri("stdout", 'F', "b"));
    };
    either_way(&cri("stdout", 'F', "a"), history, &["a", "cut in two", "b"]);
}

#[test]
fn a_secret_is_masked_wherever_a_restart_or_a_rotation_falls() {
    let (token, body) = (format!("ghp_{}", "a1B2".repeat(9)), "Qx7Zk2Pw".repeat(8));
    let [begin, end] = ["BEGIN", "END"].map(|word| format!("-----{word} PRIVATE KEY-----"));
    let entries = [
        cri("stdout", 'F', &begin),
        cri("stdout", 'F', &body),
        cri("stdout", 'F', &body),
        cri("stdout", 'F', &end),
        cri("stdout", 'P', &token[..20]),
        cri("stdout", 'F', &token[20..]),
    ];
    let whole = Rules::builtin().mask_str(&[&*begin, &body, &body, &end, &token].join("\n"));
    assert!(!whole.contains("Qx7Z") && !whole.contains("a1B2"));
    for (cut, rotates) in (1..entries.len()).flat_map(|cut| [(cut, false), (cut, true)]) {
        let history = |rig: &mut Rig| {
            if rotates {
                rig.rename("", ".1");
            }
            rig.append("", entries[cut..].concat());
        };
        either_way(&entries[..cut].concat(), history, &whole.lines().collect::<Vec<_>>());
    }
}

#[test]
fn a_key_stays_masked_where_the_files_no_longer_show_its_start() {
    let body = "Qx7Zk2Pw".repeat(8);
    let key_line = cri("stdout", 'F', &body);
    let rotate = |rig: &mut Rig, to: &str| {
        rig.rename("", to);
        rig.append("", &key_line);
        rig.poll();
    };
    let histories: [&dyn Fn(&mut Rig); 4] = [
        &|rig| rig.append("", cri("stderr", 'F', "compiling another crate").repeat(2000)),
        &|rig| {
            rotate(rig, ".1");
            rig.gzip(".1");
        },
        &|rig| {
            rotate(rig, ".1");
            rig.remove(".1");
        },
        &|rig| {
            rotate(rig, ".1");
            rig.rename(".1", ".2");
            rig.rename("", ".1");
        },
    ];
    for (number, history) in histories.into_iter().enumerate() {
        let mut rig = Rig::new();
        rig.append(
            "",
            cri("stdout", 'F', &format!("-----{} PRIVATE KEY-----", "BEGIN")) + &key_line,
        );
        rig.poll();
        history(&mut rig);
        rig.poll();
        rig.kill();
        rig.append("", key_line.repeat(2));
        let texts = rig.texts();
        assert!(!texts.concat().contains("Qx7Z"), "{number}");
        assert_eq!(texts[texts.len() - 2..], ["[redacted:private-key]"; 2], "{number}");
    }
}

#[test]
fn a_checkpoint_holds_no_text_and_goes_with_its_last_file() {
    let mut rig = Rig::new();
    rig.append("", cri("stdout", 'F', "first words") + &cri("stdout", 'P', "held words"));
    rig.poll();
    let stream = rig.environment.stream(&StreamName::derive("s"), &Labels::new()).unwrap();
    let [key] = &stream.destination().source_keys().unwrap()[..] else { panic!("not one key") };
    let key = tailspool_journal::CheckpointKey::Source(key.clone());
    let importer = tailspool_intake::Importer::new(stream.destination(), Some(key)).unwrap();
    assert!(!String::from_utf8_lossy(importer.position().unwrap()).contains("words"));

    rig.remove("");
    assert_eq!(rig.texts(), ["first words", "held words"]);
    assert!(stream.destination().source_keys().unwrap().is_empty());
}

#[test]
fn files_that_go_while_the_disk_is_full_are_still_read() {
    let mut rig = Rig::new();
    rig.append("", "a\n");
    rig.poll();
    rig.machine.set_full(true);
    let lines = ["b", "c", "d"].map(|letter| letter.repeat(10_000));
    for line in &lines {
        rig.append("", format!("{line}\n"));
        assert!(rig.try_poll(Expect::More).is_err());
        rig.remove("");
    }
    rig.machine.set_full(false);
    assert_eq!(rig.texts(), ["a", &lines[0], &lines[1], &lines[2]]);
}
