//! What an engine tells of own code. The tests of the command show what such code can and cannot do.

use std::fs;
use std::net::TcpListener;
use std::path::Path;
use std::sync::Arc;

use tempfile::TempDir;
use tokio::runtime::{Builder, Runtime};

use super::{Engine, EngineKind, Outcome};
use crate::case::Script;
use crate::python::probe;
use crate::sandbox::Project;
use crate::settings::{Settings, Target};

struct Rig {
    engine: Engine,
    runtime: Runtime,
    /// Holds the project, `shop`.
    folder: TempDir,
}

impl Rig {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        for name in ["shop/data/a", "shop/b", "shop/.env", "outside/file"] {
            fs::create_dir_all(folder.path().join(name).parent().unwrap()).unwrap();
            fs::write(folder.path().join(name), "text").unwrap();
        }
        let project = Some(Arc::new(Project::open(&folder.path().join("shop")).unwrap()));
        let settings = Settings { target: Target::Suite, project, engine: EngineKind::Fresh, ..Settings::default() };
        let runtime = Builder::new_current_thread().enable_all().build().unwrap();
        let engine =
            runtime.block_on(Engine::start(Arc::new(probe(Path::new("python3")).unwrap()), &settings)).unwrap();
        Self { engine, runtime, folder }
    }

    fn run(&self, source: &str) -> Outcome {
        self.runtime.block_on(self.engine.run_suite(&Script::authored(source), 0, None, &mut |_, _| Ok(()))).unwrap()
    }
}

#[test]
fn the_timeline_has_each_refusal_of_a_child_with_its_remedy_and_nothing_else() {
    let (rig, server) = (Rig::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let (top, port) = (rig.folder.path().display(), server.local_addr().unwrap().port());
    let outcome = rig.run(&format!(
        "import os, socket\nwith socket.socket() as s: s.bind(('127.0.0.1', 0)); vacant = s.getsockname()\n\
         if os.fork(): os.wait(); raise SystemExit\n\
         for act in '''open('.env'); os.listdir('../outside'); os.listdir('..'); open('../outside/file', 'w'); \
         os.mkdir('../new'); os.remove('../outside/file'); os.chmod('.env', 0o600); os.rename('b', '../outside/b'); \
         socket.create_connection(('localhost', {port})); open('../absent'); os.mkdir('../outside'); \
         os.remove('../outside/absent'); socket.create_connection(vacant); open('data/a'); \
         os.system('ls -l >/dev/null'); __import__('pwd').getpwuid(0)'''.split('; '):\n \
         try: eval(act)\n except OSError: pass\n"
    ));
    let refusals = outcome.incidents.timeline.iter().map(|(_, refusal)| refusal).filter(|it| !it.is_routine());
    let told: Vec<String> = refusals.map(|refusal| format!("{refusal}; {}", refusal.remedy())).collect();
    let expected = [
        format!("read {top}/shop/.env; --allow-read {top}/shop/.env allows it"),
        format!("list {top}/outside; --allow-read {top}/outside allows it"),
        format!("list {top}; --allow-read {top} allows it"),
        format!("write to {top}/outside/file; --no-sandbox allows it"),
        format!("create {top}/new; --no-sandbox allows it"),
        format!("remove {top}/outside/file; --no-sandbox allows it"),
        format!("change the mode of {top}/shop/.env; --no-sandbox allows it"),
        format!("create {top}/outside/b; --no-sandbox allows it"),
        format!("connect to 127.0.0.1:{port}; --allow-port {port} allows it"),
    ];
    assert_eq!(told, expected, "{}", outcome.stderr.to_display());
}

#[test]
fn each_process_finds_the_view_as_new_and_its_paths_read_as_the_originals() {
    let rig = Rig::new();
    let spoil = "import os, shutil\n\
                 print(os.getcwd(), sorted(os.listdir()), os.listdir('data'), open('data/a').read(), open('b').read())\n\
                 open('b', 'w').write('next'); os.makedirs('new/locked', 0); shutil.rmtree('data')\n\
                 os.symlink('../outside', 'data'); os.chmod('.', 0o500)";
    let expected = format!("{}/shop ['.env', 'b', 'data'] ['a'] text text\n", rig.folder.path().display());
    for _ in 0..2 {
        let outcome = rig.run(spoil);
        assert_eq!((&*outcome.stdout.to_display(), &*outcome.stderr.to_display()), (&*expected, ""));
    }
    assert_eq!(fs::read_dir(rig.folder.path().join("outside")).unwrap().count(), 1);
}

#[test]
fn the_interpreters_ending_is_passed_on_with_whether_it_was_killed_from_outside() {
    let rig = Rig::new();
    for (source, code) in [("os._exit(7)", 7), ("os.abort()", -6), ("os.system('kill -9 $PPID')", -9)] {
        let outcome = rig.run(&format!("import os; {source}"));
        assert_eq!((outcome.exit_code, outcome.incidents.killed_from_outside), (code, false), "{source}");
    }
    // The kernel sends SIGKILL at this limit.
    let killed = rig.run("import resource\nresource.setrlimit(resource.RLIMIT_CPU, (0, 0))\nwhile True: pass");
    assert_eq!((killed.exit_code, killed.incidents.killed_from_outside), (-9, true));
}

#[test]
fn runs_side_by_side_each_have_a_fixed_port_to_themselves() {
    let rig = Rig::new();
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let script = Script::authored(&format!(
        "import socket, time\nserver = socket.create_server(('127.0.0.1', {port})); time.sleep(0.5)\n\
         client = socket.create_connection(('127.0.0.1', {port})); assert server.accept()[1] == client.getsockname()"
    ));
    let run = async || rig.engine.run_suite(&script, 0, None, &mut |_, _| Ok(())).await;
    let (first, second) = rig.runtime.block_on(async { tokio::try_join!(run(), run()) }).unwrap();
    assert_eq!((first.exit_code, second.exit_code), (0, 0));
}
