//! Pages as people save and paste them.

use super::*;
use crate::support::verify;

fn page() -> String {
    example("EX-3.txt")
}

#[test]
fn the_example_cases_reproduce() {
    let run = verify(fixture("cases")).run().exits(0);
    assert_eq!(run.verdicts(), ["reproduced"; 7]);
    assert_eq!(run.report()["summary"]["withheld"], 2);
}

#[test]
fn a_page_becomes_a_record() {
    let record = &records(page())[0];
    assert_eq!((&record["id"], &record["category"]), (&"EX-3".into(), &"Scheduling".into()));
    assert_eq!(record["title"], "Back-to-back bookings are reported as a clash");
    assert!(record["contract"].as_str().unwrap().ends_with("whether the slot is free."));
    assert_eq!(record["provenance"]["python"], "3.12.14");
    assert_eq!(record["member_only"]["stages"], serde_json::json!(["fixed"]));
    let recording = record["verification"]["broken"].as_object().unwrap();
    assert_eq!(recording.keys().collect::<Vec<_>>(), ["exit_code", "observations"]);
    let check = r#"{"actual":{"clashes":["Ana"],"free":false},"check":"back to back","expected":{"clashes":[],"free":true},"passed":false}"#;
    assert_eq!(recording["observations"][1].to_string(), check);
}

#[test]
fn every_form_of_a_page_gives_the_same_record_and_notes_its_repair() {
    let (page, wanted) = (page(), records(page()));
    let fenced = page.replace("\"\"\"failmap", "```python\n\"\"\"failmap").replace("else 1)\n", "else 1)\n```\n");
    let forms = [
        (format!("[Skip to content](#)\nHome / Archive / EX-3\n{page}\nFooter\n"), None),
        (page.replace('`', ""), None),
        (page.replace('\t', "    "), None),
        (page.replace('`', "").replace('\t', " "), None),
        (
            page.replace('\t', " | ").replace("Outcome\n", "Outcome\n---|---|---|---\n").replace("\n1 /", "\n## 1 /"),
            None,
        ),
        (page.replace('\n', "\r\n"), Some("line ends")),
        (page.replace('\n', "\r"), Some("line ends")),
        (page.replace(' ', "\u{a0}"), Some("no-break spaces")),
        (page.replace('\n', " \n"), Some("trailing spaces")),
        (page.replace("\n    ", "\n\t"), Some("tabs")),
        (page.replace('\n', "\n    "), Some("indentation")),
        (page.replace('\n', "\n\n"), Some("doubled line breaks")),
        (fenced.replace("\n    ", "\n\u{a0} \u{a0} ").replace('\n', " \r\n"), Some("code fences, line ends, no-break")),
    ];
    for (form, repair) in forms {
        assert_eq!(records(&form), wanted, "{form}");
        let notes = list_content(&form).column("cases", "notes").concat();
        assert!(repair.map_or(notes == "[]", |repair| notes.contains(repair)), "{notes} {repair:?}");
    }
    assert_eq!(records(utf16(&format!("\u{feff}{page}"), u16::to_le_bytes)), wanted);
}

#[test]
fn table_values_are_read_as_python_wrote_them() {
    assert_agrees_with_python("pages");
}

#[test]
fn pages_and_records_may_be_joined_in_one_file() {
    let (page, record) = (page(), line("a"));
    let run = list_content([page.trim_end(), page.trim_end(), &record, &page, "Footer\n", &record].concat()).exits(0);
    assert_eq!(run.ids(), ["EX-3", "EX-3", "a", "EX-3", "a"]);
}

#[test]
fn a_third_section_is_the_fixed_stage() {
    let page = page();
    let (start, end) = (page.find("2 / The").unwrap(), page.find("HELD IN").unwrap());
    let third = page[start..end].replace("2 / The unsuccessful fix", "3 / The verified repair");
    let record = &records([&page[..end], &third, &page[page.find("Verification &").unwrap()..]].concat())[0];
    assert_eq!(record["implementations"]["fixed"], record["implementations"]["attempt"]);
    assert_eq!(record.get("member_only"), None);
}

#[test]
fn an_edited_script_is_corrupt_and_not_restored() {
    let run = list_content(page().replace("a <= end", "a < end")).exits(1);
    assert_eq!(run.report()["summary"]["corrupt"], 1);
    assert!(run.err.contains("the source of `broken` has SHA-256"));
}

#[test]
fn a_page_cut_before_its_last_lines_or_inside_them_is_a_problem() {
    let page = page();
    let last_line = page.find("Case digest").unwrap();
    let lengths = (page.find(" / Open").unwrap() + 4..last_line - 2).step_by(3).chain(last_line + 1..page.len() - 1);
    assert_every_cut_is_a_problem(page.as_bytes(), lengths);
    assert_eq!(list_content(&page[..last_line]).exits(0).ids(), ["EX-3"]);
}

#[test]
fn a_damaged_page_is_located_and_the_next_is_read() {
    let page = page();
    let line_of = |text| page[..page.find(text).unwrap()].matches('\n').count() as u64 + 1;
    let damages = [
        (page.replacen("`{'free': True", "`{'free' True", 1), line_of("back to back\t"), "not a Python literal"),
        (page.replacen("\tFailed", "\t", 1), line_of("back to back\t"), "`Passed` or `Failed`"),
        (page.replacen("Exit 1", "", 1), line_of("SHA-256"), "`Exit` line"),
        (page.replacen("SHA-256 / ", "", 1), line_of("Exit 1"), "`SHA-256` line"),
        (page.replacen("2 / The", "3 / The", 1), line_of("2 / The") + 2, "section 2"),
        (page.replacen("EX-3 / ", "", 1), line_of("SHA-256"), "first line"),
    ];
    for (damaged, line, cause) in damages {
        let run = list_content(damaged + &page).exits(2);
        assert_eq!(run.ids(), ["EX-3"]);
        run.has_problems(&[(line, cause)]);
    }
}

#[test]
fn what_cannot_be_read_is_met_with_what_to_do() {
    let printed = line("a").replace('"', "'").replace("':", "': ");
    let advice: [(&[u8], u64, &str); 6] = [
        (b"<!DOCTYPE html><p>Case digest", 0, "download the case's JSON"),
        (b"%PDF-1.7", 0, "download the case's JSON"),
        (b"Not Found", 0, "download the case's JSON"),
        (b"\xFD7zXZ\0", 0, "xz; unpack it"),
        (b"version https://git-lfs.example/spec/v1", 0, "git lfs pull"),
        (printed.as_bytes(), 1, "json.dumps"),
    ];
    for (content, line, words) in advice {
        list_content(content).exits(2).has_problems(&[(line, words)]);
    }
}
