//! Every shape in fixtures/repairs/shapes.txt, and any text at all.

use super::super::layout::indent;
use super::Answer;

const FIX: &str = "def solve(n):\n    return n + 1\n";
const BUG: &str = "def solve(n):\n    return n\n";

/// The answer as a module, without blank lines.
fn found(completion: &str) -> String {
    let code = match Answer::find(completion, &[BUG, &format!("import json\nN = 1\n{BUG}def check(): pass\n")]) {
        Answer::Module(code) => code,
        Answer::Body { body, helpers } => format!("def solve(n):\n{}{helpers}", indent(&body)),
        Answer::PatchFailed => "MISFIT".to_owned(),
        Answer::Absent => "NOTHING".to_owned(),
    };
    without_blank_lines(&code)
}

fn without_blank_lines(text: &str) -> String {
    text.lines().filter(|line| !line.trim().is_empty()).collect::<Vec<_>>().join("\n")
}

#[test]
fn the_answer_is_found_in_every_shape() {
    let shapes = include_str!("../../../../fixtures/repairs/shapes.txt").replace("$FIX\n", FIX).replace("$BUG\n", BUG);
    let mut wrong = Vec::new();
    for shape in shapes.split("\n%%% ").skip(1) {
        let (name, rest) = shape.split_once('\n').unwrap();
        let (completion, expected) = rest.split_once("\n%%\n").unwrap_or((rest, FIX));
        for completion in [completion.to_owned(), format!("\u{feff}{}\r\n", completion.replace('\n', "\r\n"))] {
            if found(&completion) != without_blank_lines(expected) {
                wrong.push(format!("{name}:\n{}\n", found(&completion)));
                break;
            }
        }
    }
    assert!(wrong.is_empty() && shapes.split("\n%%% ").count() > 100, "{}", wrong.join("\n"));
}

#[test]
fn a_model_that_repeats_itself_without_end_is_read_to_the_end() {
    for line in [
        "x = (\n",
        "'''\n",
        "<b>",
        "``` ",
        "-  a\n+  b\n```\n",
        "(",
        " a\n",
        "<<<<<<< SEARCH\n",
        "A: def solve(",
        "@@\n",
    ] {
        let completion = format!("{}</think>\n{FIX}", line.repeat(3000));
        assert_eq!(found(&completion), FIX.trim_end(), "{line}");
        found(&line.repeat(1000));
    }
}

const PIECES: &str = "def solve(n):¦return n¦\n¦\n¦\n¦    ¦ ¦\t¦```¦python¦diff¦<think>¦</think>¦<|end|>¦◁¦▷¦é¦\u{a0}¦'¦\"\"\"¦#¦(¦)¦[¦]¦<¦>¦\
                      @@¦-¦+¦<<<<<<< SEARCH\n¦=======\n¦>>>>>>> REPLACE\n¦`¦x = 1¦;¦\\¦:¦@¦if n:¦f'{¦~~~¦1. ¦\u{c}";

#[test]
fn a_last_fenced_definition_wins_whatever_was_thought() {
    let (pieces, mut random) = (PIECES.split('¦').collect::<Vec<_>>(), fastrand::Rng::with_seed(1));
    for _ in 0..3000 {
        let noise = (0..random.usize(..16)).filter_map(|_| random.choice(&pieces).copied()).collect::<String>();
        assert!(std::panic::catch_unwind(|| found(&noise)).is_ok(), "{noise:?}");
        let thinking = noise.replace("<|end|>", "").replace("think>", "");
        assert_eq!(found(&format!("<think>\n{thinking}\n</think>\n```python\n{FIX}```")), FIX.trim_end(), "{noise:?}");
    }
}

#[test]
fn the_last_version_of_a_helper_counts_unless_it_is_a_quotation_or_an_example() {
    let solve = "def solve(n): return step(n)\n";
    let [bug, fix, wrong] = ["0 * ONE", "ONE", "2"].map(|size| format!("def step(n): return n + {size}\n"));
    let (broken, repaired) = (format!("{bug}{solve}"), format!("{fix}{solve}"));
    let (constant, example) = ("ONE = 2\n".to_owned(), "ONE = 2\nprint(solve(1))\n".to_owned());
    let original = format!("ONE = 1\n{bug}{solve}");
    for (first, words, second, expected) in [
        (&repaired, "Final answer:", &wrong, format!("{fix}{wrong}{solve}")),
        (&repaired, "Final answer:", &bug, format!("{fix}{bug}{solve}")),
        (&repaired, "It was:", &bug, repaired.clone()),
        (&broken, "Corrected helper:", &fix, format!("{bug}{fix}{solve}")),
        (&fix, "It was:", &broken, format!("{bug}{fix}{solve}")),
        (&fix, "Final answer:", &broken, broken.clone()),
        (&repaired, "The constant must change too:", &constant, format!("{constant}{repaired}")),
        (&format!("ONE = 1\n{repaired}"), "Final answer:", &constant, format!("ONE = 1\n{constant}{repaired}")),
        (&repaired, "Example:", &example, repaired.clone()),
        (&repaired, "", &example, repaired.clone()),
        (&example, "", &repaired, repaired.clone()),
        (&repaired, "", &format!("{wrong}assert solve(1) == 3\n"), format!("{fix}{wrong}{solve}")),
        (&repaired, "Vorher:", &bug, repaired.clone()),
        (&fix, "", &broken, format!("{bug}{fix}{solve}")),
    ] {
        let completion = format!("```python\n{first}```\n{words}\n```python\n{second}```\n");
        assert_eq!(Answer::find(&completion, &[&original]), Answer::Module(expected), "{completion}");
    }
}

#[test]
fn the_language_of_the_prose_makes_no_difference() {
    let wrong = "def solve(n):\n    return n + 2\n";
    let stub = "def solve(n):\n    ...\n";
    for words in
        ["", "The original:", "Here it is:", "原来的代码：", "Der alte Code war:", "Исходный код:", "以前のコード"]
    {
        for (first, second, expected) in [
            (FIX, BUG, FIX),
            (FIX, stub, FIX),
            (FIX, "return n\n", FIX),
            (BUG, FIX, FIX),
            ("return n + 1\n", BUG, FIX),
            (FIX, wrong, wrong),
            (FIX, "return n + 2\n", wrong),
        ] {
            let completion = format!("{words}\n```python\n{first}```\n{words}\n```python\n{second}```\n");
            assert_eq!(found(&completion), without_blank_lines(expected), "{completion}");
        }
    }
}

#[test]
fn a_statement_that_the_case_has_too_stays_in_the_answer() {
    let original = "def solve(n):\n    return n\nsolve = cache(solve)\n";
    let answer = format!("{FIX}solve = cache(solve)\n");
    assert_eq!(Answer::find(&answer, &[original]), Answer::Module(answer));
}
