//! `failmap completions`.

use std::process::Command;

use crate::support::{Finish, failmap};

#[test]
fn bash_completes_a_flag_of_a_command() {
    let script = failmap("completions").arg("bash").run().exits(0).out;
    let ask = "COMP_WORDS=(failmap score --sam); COMP_CWORD=2; _failmap failmap --sam score; echo \"${COMPREPLY[@]}\"";
    let answer = Command::new("bash").run_with_stdin(format!("{script}\n{ask}\n").as_bytes()).exits(0);
    assert_eq!(answer.out, "--samples\n");
}

#[test]
fn every_shell_gets_a_script_and_an_unknown_one_is_bad_usage() {
    for shell in ["zsh", "fish", "elvish", "powershell"] {
        assert!(failmap("completions").arg(shell).run().exits(0).out.contains("expect-records"), "{shell}");
    }
    failmap("completions").arg("no-such-shell").run().exits(2);
}

#[test]
fn each_command_has_a_manual_page_with_its_flags() {
    let folder = tempfile::tempdir().unwrap();
    failmap("man").arg("--out").arg(folder.path()).run().exits(0);
    let page = |name: &str| std::fs::read_to_string(folder.path().join(name)).unwrap();
    assert!(page("failmap.1").contains("failmap\\-drift(1)"));
    assert!(page("failmap-verify.1").contains("\\-\\-update\\-baseline"));
}

#[test]
fn help_has_the_everyday_flags_before_the_limits() {
    for command in ["verify", "drift", "score", "record"] {
        let help = failmap(command).arg("--help").run().exits(0).out;
        let place = |flag: &str| help.find(&format!(" {flag}")).unwrap();
        assert!(["--python", "--id", "--quiet", "--jobs"].iter().all(|flag| place(flag) < place("--memory")), "{help}");
    }
}
