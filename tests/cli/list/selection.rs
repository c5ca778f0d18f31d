//! `failmap list`, and selection.

use sha2::{Digest, Sha256};

use super::*;

fn list_examples(flags: &[&str]) -> Run {
    failmap("list").arg(fixture("cases")).args(flags).run()
}

#[test]
fn the_table_shows_each_case() {
    let run = list_examples(&[]).exits(0);
    let table = "\
ID    CATEGORY    STAGES                           PYTHON   DIGESTS
EX-1  Money       broken attempt fixed             3.12.14  ok
EX-2  Ordering    broken attempt (fixed withheld)  3.12.14  ok
EX-3  Scheduling  broken attempt (fixed withheld)  3.12.14  ok
";
    assert_eq!((&*run.out, &*run.err), (table, "3 cases, 7 scripts\n"));
}

#[test]
fn a_wrong_digest_is_a_finding_and_its_letter_case_is_not() {
    let record = example("EX-1.json");
    let edited = failmap("list").arg("-").run_with_stdin(record.replace("divmod", "divide").as_bytes()).exits(1);
    assert!(edited.out.ends_with("corrupt: fixed\n"), "{edited:?}");
    let digest = records(&record)[0]["implementations"]["fixed"]["sha256"].as_str().unwrap().to_owned();
    list_content(record.replace(&digest, &digest.to_uppercase())).exits(0);
}

#[test]
fn selections_take_globs_and_combine() {
    let ids = |flags: &[&str]| list_examples(&[flags, &["--format", "json"]].concat()).exits(0).ids();
    assert_eq!(ids(&["--id", "EX-[12]"]), ["EX-1", "EX-2"]);
    assert_eq!(ids(&["--category", "Money", "--category", "Sch*"]), ["EX-1", "EX-3"]);
    assert_eq!(ids(&["--id", "EX-*", "--group", "version-*"]), ["EX-2"]);
    for flags in [["--id", "EX-9"], ["--stage", "other"], ["--id", "["], ["--shard", "3/2"], ["--expect-records", "4"]]
    {
        list_examples(&flags).exits(2);
    }
    list_examples(&["--id", "EX-1", "--expect-records", "3"]).exits(0);
}

#[test]
fn shards_follow_the_digest_of_the_group() {
    let member = |n: u32| line(&n.to_string()).replacen('{', &format!(r#"{{"evaluation_group":"g{}","#, n / 3), 1);
    let archive = (0..60).map(member).collect::<Vec<_>>().join("\n");
    let part = |n: &u32| u64::from_be_bytes(Sha256::digest(format!("g{}", n / 3))[..8].try_into().unwrap()) % 3 + 1;
    for index in 1..=3 {
        let flags = ["-", "--format", "json", "--shard", &format!("{index}/3")];
        let ids = failmap("list").args(flags).run_with_stdin(archive.as_bytes()).exits(0).ids();
        assert_eq!(ids, (0..60).filter(|n| part(n) == index).map(|n| n.to_string()).collect::<Vec<_>>());
    }
    assert_eq!(list_examples(&["--shard", "1/1000000"]).exits(0).out, "");
}

#[test]
fn text_from_a_record_stays_text() {
    let id = "a\x1b[2J\u{9b}\u{2028}\n##[error]";
    for format in ["human", "json", "jsonl"] {
        let run = failmap("list").args(["-", "--format", format]).run_with_stdin(line(id).repeat(2).as_bytes());
        let shown = run.out + &run.err;
        assert!(!shown.contains(['\x1b', '\u{9b}', '\u{2028}']) && !shown.contains("##["), "{shown}");
    }
    assert_eq!(records(line(id))[0]["id"], id);
}

#[test]
fn a_closed_pipe_is_not_success() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    failmap("list").arg(fixture("cases")).stdout(writer).run().exits(3);
}
