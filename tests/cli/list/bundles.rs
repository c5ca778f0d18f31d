//! gzip, zip and tar.

use std::io::{Cursor, Write};

use super::*;

pub fn gzip(content: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
    encoder.write_all(content.as_ref()).unwrap();
    encoder.finish().unwrap()
}

pub fn zip(members: &[(&str, &[u8])]) -> Vec<u8> {
    let mut writer = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, content) in members {
        writer.start_file(*name, zip::write::SimpleFileOptions::default()).unwrap();
        writer.write_all(content).unwrap();
    }
    writer.finish().unwrap().into_inner()
}

fn tar(members: &[(&str, &[u8])]) -> Vec<u8> {
    let mut builder = tar::Builder::new(Vec::new());
    for (name, content) in members {
        let mut header = tar::Header::new_gnu();
        header.set_size(content.len() as u64);
        builder.append_data(&mut header, name, *content).unwrap();
    }
    builder.into_inner().unwrap()
}

#[test]
fn bundles_are_read_from_files_and_streams_and_their_clutter_is_counted() {
    let (record, page) = (gzip(line("a")), example("EX-3.txt"));
    let members: [(&str, &[u8]); 4] =
        [("README.md", b"# Cases"), ("__MACOSX/a.json", b"\0"), ("in/a.gz", &record), ("page", page.as_bytes())];
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("download");
    for bundle in [zip(&members), tar(&members), gzip(tar(&members)), gzip(zip(&members))] {
        fs::write(&path, &bundle).unwrap();
        for run in [list_path(&path).exits(0), list_content(&bundle).exits(0)] {
            assert_eq!(run.ids(), ["a", "EX-3"]);
            assert!(run.column("cases", "file")[0].ends_with("!in/a.gz"));
            assert_eq!(run.report()["summary"]["files_passed_over"], 2);
        }
    }
}

#[test]
fn joined_archives_are_read_to_the_end_or_refused() {
    let (a, b) = (line("a"), line("b"));
    assert_eq!(list_content([gzip(&a), gzip(&b), vec![0; 999]].concat()).exits(0).ids(), ["a", "b"]);
    let zips = [zip(&[("a", a.as_bytes())]), zip(&[("b", b.as_bytes())])];
    list_content(zips.concat()).exits(2).has_problems(&[(0, "joined to another zip")]);
    let joined = [tar(&[("a", a.as_bytes())]), tar(&[("b", b.as_bytes())])].concat();
    assert_eq!(list_content(joined).exits(0).ids(), ["a", "b"]);
}

#[test]
fn a_bundle_cut_anywhere_is_a_problem() {
    let (a, b) = (line("a"), line("b"));
    let members = [("a", a.as_bytes()), ("b", b.as_bytes())];
    for bundle in [gzip(&a), zip(&members), gzip(tar(&members))] {
        assert_every_cut_is_a_problem(&bundle, 4..bundle.len());
    }
    let plain = tar(&members);
    assert_every_cut_is_a_problem(&plain, (320..plain.len() - 512).step_by(64));
}

#[test]
fn a_wrong_checksum_is_a_problem() {
    let mut packed = gzip(tar(&[("a", line("a").as_bytes())]));
    let checksum = packed.len() - 8;
    packed[checksum] ^= 1;
    list_content(packed).exits(2).has_problems(&[(0, "gzip data is damaged")]);
}

#[test]
fn a_zip_that_hides_a_member_behind_another_is_a_problem() {
    let mut bundle = zip(&[("name-1", line("a").as_bytes()), ("name-2", line("b").as_bytes())]);
    for at in memchr::memmem::find_iter(&bundle, b"name-2").collect::<Vec<_>>() {
        bundle[at + 5] = b'1';
    }
    list_content(bundle).exits(2).has_problems(&[(0, "same name")]);
}

#[test]
fn a_named_bundle_must_hold_a_case() {
    list_content(zip(&[("README.md", b"# Cases")])).exits(2).has_problems(&[(0, "holds no case")]);
}

#[test]
fn unpacking_is_bounded_in_depth_and_size() {
    let layers = |count| (0..count).fold(line("a").into_bytes(), |inner, _| gzip(inner));
    list_content(layers(4)).exits(0);
    list_content(layers(5)).exits(2).has_problems(&[(0, "4 layers")]);
    let lines = zip(&[("a", line("a").as_bytes()), ("blank", &vec![b'\n'; 9 << 20])]);
    let run = list_content(lines).exits(2);
    assert_eq!(run.ids(), ["a"]);
    run.has_problems(&[(0, "500 times its size"), (0, "the rest of the bundle")]);
    let bomb = gzip(gzip("x".repeat(1 << 20)).repeat(1000));
    let messages = list_content(bomb).exits(2).column("problems", "message");
    assert!(messages.last().unwrap().contains("500 times its size"), "{messages:?}");
}

#[test]
fn the_oldest_tar_is_read_and_an_unknown_zip_method_is_named() {
    let mut builder = tar::Builder::new(Vec::new());
    for (name, content) in [("in/", String::new()), ("in/a", line("a"))] {
        let mut header = tar::Header::new_old();
        header.set_size(content.len() as u64);
        builder.append_data(&mut header, name, content.as_bytes()).unwrap();
    }
    let run = list_content(builder.into_inner().unwrap()).exits(0);
    assert_eq!((run.ids(), &run.report()["summary"]["files_passed_over"]), (vec!["a".to_owned()], &0.into()));

    // The method's number stands in the member's header and in the index.
    let mut bundle = zip(&[("a", line("a").as_bytes())]);
    let index = memchr::memmem::rfind(&bundle, b"PK\x01\x02").unwrap();
    (bundle[8], bundle[index + 10]) = (12, 12);
    list_content(bundle).exits(2).has_problems(&[(0, "packed with bzip2")]);
}

/// A record with one stage, `broken`, and that stage's script.
fn case_and_script(id: &str) -> (String, String) {
    let body = format!("def solve(): return {id:?}");
    (passing(id, &body).to_string(), crate::support::script(&body))
}

#[test]
fn a_script_beside_its_record_must_be_the_recorded_one() {
    let ((a, script_a), (b, script_b)) = (case_and_script("a"), case_and_script("b"));
    let (a, b, script_a, script_b) = (a.as_bytes(), b.as_bytes(), script_a.as_bytes(), script_b.as_bytes());
    let corrupt_ids = |members: &[(&str, &[u8])], code| {
        let reversed: Vec<_> = members.iter().rev().copied().collect();
        let found = [zip(members), gzip(tar(members)), tar(&reversed)].map(|bundle| {
            let run = list_content(bundle).exits(code);
            assert_eq!(run.report()["summary"]["files_passed_over"], 0);
            let cases = run.ids().into_iter().zip(run.column("cases", "stages"));
            cases.filter(|(_, stages)| stages.contains("corrupt")).map(|(id, _)| id).collect::<String>()
        });
        assert!(found.iter().all(|ids| *ids == found[0]), "{found:?}");
        found[0].clone()
    };
    assert_eq!(
        corrupt_ids(&[("a/case", a), ("a/broken.py", script_a), ("b/case", b), ("b/broken.py", script_b)], 0),
        ""
    );
    assert_eq!(
        corrupt_ids(&[("a/case", a), ("a/broken.py", script_a), ("b/case", b), ("b/broken.py", script_a)], 1),
        "b"
    );
    assert_eq!(corrupt_ids(&[("a.json", a), ("b.json", b), ("a/broken.py", b""), ("b/broken.py", script_b)], 1), "a");
    assert_eq!(corrupt_ids(&[("a.json", a), ("broken.py", b"edited")], 1), "a");
    // These scripts are intact, and so are the records that they do not belong to.
    assert_eq!(
        corrupt_ids(&[("a.json", a), ("b.json", b), ("broken.py", script_a), ("src/broken.py", script_b)], 0),
        ""
    );
}

#[test]
fn scripts_without_their_record_say_what_is_missing() {
    let (a, script) = case_and_script("a");
    for members in [
        &[("FA-1/broken.py", script.as_bytes())][..],
        &[("solution.py", script.as_bytes())],
        &[("a/case.json", a.as_bytes()), ("b/attempt.py", b"pass")],
    ] {
        list_content(zip(members)).exits(2).has_problems(&[(0, "lacks the case's JSON record or page")]);
    }
}
