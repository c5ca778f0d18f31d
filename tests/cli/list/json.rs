//! JSON in its forms, damaged, and at the limits.

use super::*;

#[test]
fn every_form_of_json_gives_the_same_records() {
    let (a, b) = (example("EX-1.json"), example("EX-2.json"));
    let wanted: Vec<Value> = [&a, &b].map(|text| serde_json::from_str(text).unwrap()).into();
    let (first, second) = (&wanted[0], &wanted[1]);
    let lines = format!("{first}\n{second}\n");
    let forms = [
        format!("[{a},{b}]"),
        format!("[[{first}],[],[{second}]]"),
        format!(r#"{{"total": 2, "tags": ["x", {{"id": 1}}], "cases": [{a},{b}], "next": null}}"#),
        format!(r#"{{"format_version": 3, "id": "export", "data": {{"cases": [{first},{second}]}}}}"#),
        format!(r#"{{"EX-1": {first}, "EX-2": {second}}}"#),
        format!("{{\"cases\":[\n{first},\n{second}\n]}}"),
        format!("{a}{b}"),
        format!("{first}{second}"),
        format!("\u{feff}{first}\u{feff}{second}"),
        format!("\u{1e}{first}\n\u{1e}{second}\n"),
        format!("```json\n{lines}```\n"),
        format!("\n\n{}", lines.replace('\n', "\r\n\r\n")),
    ];
    for form in forms {
        assert_eq!(records(&form), wanted, "{form:.60}");
    }
    for to_bytes in [u16::to_le_bytes, u16::to_be_bytes] {
        assert_eq!(records(utf16(&format!("\u{feff}{first}\n\u{feff}{second}"), to_bytes)), wanted);
    }
}

#[test]
fn values_are_read_and_written_as_python_does() {
    assert_agrees_with_python("values");
}

#[test]
fn json_is_accepted_exactly_when_python_accepts_it() {
    assert_agrees_with_python("mutations");
}

#[test]
fn each_bad_line_is_located_and_the_rest_are_read() {
    let cut = line("cut");
    let lines = [&line("a"), &cut[..70], r#"{"id": "FA-1"}"#, &line("b"), "Not Found", &line("c"), "7"];
    let run = list_content(lines.join("\n")).exits(2);
    assert_eq!(run.ids(), ["a", "b", "c"]);
    assert_eq!(run.column("cases", "line"), ["1", "4", "6"]);
    run.has_problems(&[(2, "cut short"), (3, "no `implementations`"), (5, "invalid JSON"), (7, "expected a record")]);
}

#[test]
fn a_record_cut_anywhere_hides_none_after_it() {
    let cut = line("cut");
    for (open, between, close) in [("", "\n", "\n"), ("", "", ""), ("[", ",", "]"), (r#"{"cases":["#, ",", "]}")] {
        let mut parts = vec![line("first")];
        parts.extend((1..cut.len()).flat_map(|length| [cut[..length].to_owned(), line(&length.to_string())]));
        let run = list_content(format!("{open}{}{close}", parts.join(between))).exits(2);
        let ids = run.ids();
        let lost: Vec<_> = (1..cut.len()).filter(|length| !ids.contains(&length.to_string())).collect();
        assert!(lost.is_empty() && !ids.contains(&"cut".to_owned()), "lost {lost:?} after {open:?} {between:?}");
        if between == "\n" {
            let lines: Vec<_> = (1..cut.len()).map(|length| (2 * length).to_string()).collect();
            assert_eq!(run.column("problems", "line"), lines);
        }
    }
}

#[test]
fn an_unclosed_wrapper_does_not_swallow_the_next_record() {
    let run = list_content(format!("{{\"case\": {}\n{}", line("a"), line("b"))).exits(2);
    assert_eq!(run.ids(), ["a", "b"]);
}

#[test]
fn damage_in_an_indented_record_names_its_own_line() {
    let damaged = example("EX-1.json").replace("\"variant\": 1,", "\"variant\": 1,,");
    let run = list_content(format!("[\n{damaged},{}]", example("EX-2.json"))).exits(2);
    assert_eq!(run.ids(), ["EX-2"]);
    run.has_problems(&[(7, "column 16, in the object from line 2")]);
}

#[test]
fn json_cut_anywhere_is_a_problem() {
    let wrapped = format!(r#"{{"total": 2, "cases": [{}, {}]}}"#, line("a"), line("b"));
    assert_every_cut_is_a_problem(wrapped.as_bytes(), 1..wrapped.len());
    let wide = utf16(&format!("\u{feff}{}\n", line("a")), u16::to_le_bytes);
    assert_every_cut_is_a_problem(&wide, (6..wide.len()).filter(|length| *length != wide.len() - 2));
}

#[test]
fn a_file_that_lost_its_start_is_a_problem() {
    let run = list_content(format!("{}\n{}\n", &line("a")[300..], line("b"))).exits(2);
    assert_eq!(run.ids(), ["b"]);
    run.has_problems(&[(1, "record")]);
}

#[test]
fn a_record_or_page_in_another_encoding_is_a_problem_that_says_what_to_do() {
    let (record, page) = (passing("café", "é = 1").to_string(), example("EX-3.txt").replacen("Open", "é Open", 1));
    for text in [record, page] {
        let latin_1 = text.chars().map(|c| u8::try_from(c).unwrap_or(b'?')).collect();
        let utf_32 = format!("\u{feff}{text}").chars().flat_map(|c| u32::from(c).to_le_bytes()).collect();
        for form in [latin_1, utf16(&text, u16::to_le_bytes), utf16(&text, u16::to_be_bytes), utf_32] {
            let folder = tempfile::tempdir().unwrap();
            fs::write(folder.path().join("found"), &form).unwrap();
            for run in [list_content(&form).exits(2), list_path(folder.path()).exits(2)] {
                assert!(run.ids().is_empty() && run.err.contains("save the file as UTF-8"), "{run:?}");
            }
        }
    }
}

#[test]
fn nesting_is_limited_to_a_thousand_levels() {
    let nested = |depth| line("a").replacen('{', &format!(r#"{{"x":{}{},"#, "[".repeat(depth), "]".repeat(depth)), 1);
    let run = list_content([nested(1000), nested(999)].join("\n")).exits(2);
    assert_eq!(run.column("cases", "line"), ["2"]);
    run.has_problems(&[(1, "1000 levels")]);
    list_content("[".repeat(100_000)).exits(2).has_problems(&[(1, "1000 levels")]);
}

#[test]
fn a_record_is_limited_to_64_mib_and_an_array_is_not() {
    let padded = |id, size: usize| {
        let bare = line(id).replacen('{', r#"{"abstract":"","#, 1);
        bare.replacen(r#""""#, &format!("\"{}\"", "x".repeat(size - bare.len())), 1)
    };
    let parts = [padded("over", (64 << 20) + 1), padded("large", 2 << 20), line("small")];
    let run = list_content(format!("[{}]", parts.join(","))).exits(2);
    assert_eq!(run.ids(), ["large", "small"]);
    run.has_problems(&[(1, "64 MiB")]);
    let many = vec![line("a"); 4000].join(",");
    assert_eq!(list_content(format!(r#"{{"id": 1, "cases": [{many}]}}"#)).exits(0).ids().len(), 4000);
}

#[test]
fn a_record_is_limited_in_its_values_and_fields() {
    let with = |fields: String| line("over").replacen('{', &format!("{{{fields}"), 1);
    let lines = [with(format!(r#""x":[{}0],"#, "0,".repeat(2_000_000))), with(r#""x":0,"#.repeat(1000)), line("a")];
    let run = list_content(lines.join("\n")).exits(2);
    assert_eq!(run.ids(), ["a"]);
    run.has_problems(&[(1, "2 million values"), (2, "1000 fields")]);
}

#[test]
fn a_flood_of_problems_is_cut_off_and_reading_goes_on() {
    let run = list_content(format!("{}\n{}{}", line("a"), "{}\n".repeat(5000), line("b"))).exits(2);
    assert_eq!(run.ids(), ["a", "b"]);
    let messages = run.column("problems", "message");
    assert_eq!(messages.len(), 1001);
    assert!(messages[1000].contains("more problems"));
}

#[test]
fn a_repeated_id_is_noted_and_kept() {
    let run = list_content([line("a"), line("a")].join("\n")).exits(0);
    let notes = run.column("cases", "notes");
    assert!(notes[0] == "[]" && notes[1].contains("repeated id"), "{notes:?}");
}
