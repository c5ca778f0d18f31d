//! Pages as a browser saves them.

use super::*;

/// How one site might mark up the parts of a page. `{}` stands for the escaped text.
struct Site {
    paragraph: &'static str,
    script: &'static str,
    script_line: &'static str,
    row: &'static str,
    cell: &'static str,
}

const SITES: [Site; 4] = [
    Site { paragraph: "<p>{}", script: "<pre>{}</pre>", script_line: "{}\n", row: "<tr>{}", cell: "<td>{}" },
    Site {
        paragraph: "\r\n  <div>\r\n    <span>{}</span>\r\n  </div>",
        script: "<div>broken.py <button>Copy</button></div>\n<pre><code>{}</code></pre>\n<h3>Checks</h3>",
        script_line: "<span aria-hidden=true>7</span><span>{}</span>\r\n",
        row: "\n<tr>{}\n</tr>",
        cell: "\n  <td>\n    <div><code>{}</code></div>\n  </td>",
    },
    Site {
        paragraph: "<section>{}<svg><text>icon</text></svg><!-- note --></section>",
        script: "<div>{}</div>",
        script_line: "{}<br>",
        row: "<tr>{}</tr>",
        cell: "<th> {} </th>",
    },
    Site {
        paragraph: "<P>{}</P>",
        script: "<PRE>{}</PRE>",
        script_line: "<div>{}<br/></div>",
        row: "<TR>{}",
        cell: "<TD><pre>{}</pre>",
    },
];

fn marked_up(page: &str, site: &Site) -> String {
    let fill = |pattern: &str, text: &str| pattern.replace("{}", text);
    let page = page.replace('&', "&amp;").replace('<', "&lt;").replace('\'', "&#x27;").replace('`', "");
    let mut html = "<!DOCTYPE html><title>EX-3 / x / Open access</title><script>'<p>Exit 1'</script>".to_owned();
    let mut lines = page.lines().peekable();
    while let Some(line) = lines.next() {
        html += &fill(site.paragraph, line);
        if line.starts_with("Exit ") {
            let script = std::iter::from_fn(|| lines.next_if(|line| !line.starts_with("Boundary fixture")));
            html += &fill(site.script, &script.map(|line| fill(site.script_line, line)).collect::<String>());
            html += "<table><caption>Recorded</caption>";
            while let Some(row) = lines.next_if(|line| line.contains('\t')) {
                html += &fill(site.row, &row.split('\t').map(|cell| fill(site.cell, cell)).collect::<String>());
            }
            html += "</table>";
        }
    }
    html
}

fn single_file(html: &str) -> String {
    let encoded = html.as_bytes().chunks(20).map(|line| line.iter().map(|byte| format!("={byte:02X}")).collect());
    let body = encoded.collect::<Vec<String>>().join("=\r\n");
    format!(
        "From: <Saved by Blink>\r\nMIME-Version: 1.0\r\nContent-Type: multipart/related;\r\n\tboundary=\"b\"\r\n\r\n\
         --b\r\nContent-Type: text/html\r\nContent-Transfer-Encoding: quoted-printable\r\n\r\n{body}\r\n\
         --b\r\nContent-Type: text/css\r\n\r\np {{ margin: 0 }}\r\n--b--\r\n"
    )
}

#[test]
fn a_saved_page_gives_the_same_record_as_its_text() {
    let page = example("EX-3.txt").replace("['Bo']}`\t`", "['B  <o>']}`\t`");
    let wanted = records(&page);
    assert!(wanted[0].to_string().contains("B  <o>"));
    for site in &SITES {
        let html = marked_up(&page, site);
        assert_eq!(records(&html), wanted, "{}", site.script);
        assert_eq!(records(single_file(&html)), wanted);
    }
    let html = marked_up(&page, &SITES[0]);
    assert_eq!(records(utf16(&format!("\u{feff}{html}"), u16::to_le_bytes)), wanted);
    assert_eq!(records(html.replace("<p><p>Exit 1", "<span>Exit <!-- -->1</span><i>Python</i>")), wanted);
}

#[test]
fn an_edited_script_is_corrupt_and_a_cut_page_is_a_problem() {
    let html = marked_up(&example("EX-3.txt"), &SITES[1]);
    let run = list_content(html.replacen("N = 1", "N = 2", 1)).exits(1);
    assert_eq!(run.report()["summary"]["corrupt"], 1);
    let (first, last) = (html.find("<pre>").unwrap(), html.rfind("SHA-256 / ").unwrap());
    assert_every_cut_is_a_problem(html.as_bytes(), (first..last).step_by(211));
    let mhtml = single_file(&html);
    assert_every_cut_is_a_problem(mhtml.as_bytes(), (mhtml.len() / 4..mhtml.len() * 3 / 4).step_by(997));
}

#[test]
fn other_web_pages_are_passed_over_unless_they_are_named() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("case"), line("a")).unwrap();
    fs::write(folder.path().join("index.html"), "<html><p>FA-1 / Money / Open access").unwrap();
    fs::write(folder.path().join("news.mhtml"), single_file("<p>News")).unwrap();
    assert_eq!(list_path(folder.path()).exits(0).report()["summary"]["files_passed_over"], 2);
    list_path(folder.path().join("index.html")).exits(2).has_problems(&[(0, "does not show a whole case")]);
}

#[test]
fn a_page_whose_case_lies_past_the_size_limit_names_the_limit() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("case"), line("a")).unwrap();
    let page = format!("<!doctype html><script>{}</script><p>EX-3 / Scheduling / Open access", "x".repeat(65 << 20));
    fs::write(folder.path().join("page.html"), page).unwrap();
    list_path(folder.path()).exits(2).has_problems(&[(0, "64 MiB")]);
}
