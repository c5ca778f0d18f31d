//! Runs a sample and a fixture side by side, in two confined processes that can only exchange messages.
//!
//! Each side has templates of its own, so no process that runs a sample descends from one that has held a fixture.
//! Either side may be warm or fresh. If one is declined, both start again.

use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::pin::pin;
use std::sync::OnceLock;
use std::time::Duration;

use anyhow::{Result, bail};
use tokio::net::UnixStream;
use tokio::sync::OnceCell;

use super::audit::{Audit, Author};
use super::declined::Declined;
use super::fresh::{self, Allowance};
use super::outcome::Outcome;
use super::port::{Port, Said};
use super::precompiled::Precompiled;
use super::replay::{Conversations, Replay};
use super::warm::{Clearance, Pool};
use crate::case::{Script, Text};
use crate::guest::Bytecode;
use crate::sandbox::{Role, Sandbox};
use crate::settings::{EngineKind, Settings};
use crate::syntax::Chance;

/// The module that prepares a template for either side. It imports all the others.
const REHEARSAL: &str = "score.rehearsal";
/// The names of the sides in the guest package.
const SIDES: [&str; 2] = ["sample", "fixture"];
/// The signals with which a person, a scheduler or the kernel ends a process that has done nothing wrong.
const OUTSIDE_SIGNALS: [i32; 5] = [libc::SIGHUP, libc::SIGINT, libc::SIGKILL, libc::SIGQUIT, libc::SIGTERM];
const SAMPLE: usize = 0;
const FIXTURE: usize = 1;

/// A script that joins the link, with a blank line on which a fresh interpreter loads the link's code.
pub struct LinkedScript {
    script: Script,
    blank_line: usize,
    clearance: OnceLock<Result<Clearance, Declined>>,
    /// `None` if the script may read the clock or draw a random number.
    conversations: OnceLock<Option<Conversations>>,
    precompiled: Precompiled,
}

impl LinkedScript {
    /// `head` holds the lines that Python wants first, such as `from __future__` imports. `only_fresh` is the reason,
    /// if there is one, why it may not run warm.
    pub fn new(head: &str, body: &str, only_fresh: Option<Declined>) -> Self {
        Self {
            script: Script::authored(&[head, "\n", body].concat()),
            blank_line: head.len(),
            clearance: only_fresh.map(Err).map(OnceLock::from).unwrap_or_default(),
            precompiled: Precompiled::default(),
            conversations: OnceLock::new(),
        }
    }

    pub fn source(&self) -> &str {
        self.script.source()
    }

    fn conversations(&self) -> Option<&Conversations> {
        self.conversations
            .get_or_init(|| Chance::of(self.source()).is_deterministic.then(Conversations::default))
            .as_ref()
    }
}

#[derive(Debug, Clone)]
pub struct PairOutcome {
    pub sample: Outcome,
    /// `None` if it was stopped because the sample had met a limit.
    pub fixture: Option<Outcome>,
    /// What the fixture told failmap. Nothing that the sample says to failmap is kept.
    pub notes: Vec<String>,
    pub readings: String,
    /// Whether either side began a message that was too long.
    pub is_too_long: bool,
    /// Whether something else ended one of the two, and did so again when they were run once more.
    pub was_killed: bool,
}

impl PairOutcome {
    pub fn sides(&self) -> impl Iterator<Item = &Outcome> {
        [&self.sample].into_iter().chain(&self.fixture)
    }

    /// The two as one, for the audit to compare.
    fn joined(&self) -> Outcome {
        let join = |part: fn(&Outcome) -> &Text| {
            Text::from_output(&self.sides().map(|side| part(side).as_bytes()).collect::<Vec<_>>().join(&b'\n'))
        };
        Outcome {
            exit_code: self.sides().fold(0, |code, side| code * 512 + side.exit_code),
            stdout: join(|side| &side.stdout),
            stderr: join(|side| &side.stderr),
            limit: self.sides().find_map(|side| side.limit),
            declined: None,
            ..self.sample.clone()
        }
    }
}

/// What the pairs of one interpreter share.
pub struct Pairs {
    jobs: usize,
    wants_warm: bool,
    pub(super) also_readable: Vec<PathBuf>,
    loaded: OnceCell<Loaded>,
}

struct Loaded {
    /// For each side, the statement that loads the link in a fresh interpreter.
    preludes: [String; 2],
    pools: [Pool; 2],
}

impl Pairs {
    pub fn new(settings: &Settings) -> Self {
        let (jobs, wants_warm) = (settings.jobs, settings.engine == EngineKind::Warm);
        Self { jobs, wants_warm, also_readable: settings.also_readable.clone(), loaded: OnceCell::new() }
    }

    /// Whether a confined script has been allowed to read a file.
    pub fn may_read(&self, sandbox: &Sandbox, path: &Path) -> bool {
        let Ok(path) = path.canonicalize() else { return false };
        let mut trees =
            self.also_readable.iter().chain(&sandbox.python().readable).flat_map(|tree| tree.canonicalize());
        sandbox.is_confined()
            && (trees.any(|tree| path.starts_with(tree)) || sandbox.project().is_some_and(|it| it.may_read(&path)))
    }

    /// `only_fresh` is the reason, if there is one, why nothing may run warm.
    pub async fn run(
        &self,
        (sandbox, audit): (&Sandbox, &Audit),
        only_fresh: Option<Declined>,
        author: Author,
        scripts: [&LinkedScript; 2],
    ) -> Result<PairOutcome> {
        let loaded = self.loaded.get_or_try_init(|| self.load(sandbox)).await?;
        let pair = Pair { sandbox, loaded, scripts };
        let mut ways = scripts.map(|script| {
            if !self.wants_warm || only_fresh.is_some() {
                return Way::Fresh(only_fresh.clone().filter(|_| self.wants_warm));
            }
            match script.clearance.get_or_init(|| Clearance::of(&script.script, &sandbox.python().version)) {
                Ok(clearance) => Way::Warm(clearance),
                Err(declined) => Way::Fresh(Some(declined.clone())),
            }
        });
        let outcome = pair.run(&mut ways).await?;
        let is_warm = outcome.sides().any(|side| side.engine == EngineKind::Warm);
        if !is_warm || !audit.selects(&scripts[SAMPLE].script, author) {
            return Ok(outcome);
        }
        let first_fresh = OnceLock::new();
        let run_fresh = || async {
            let fresh = pair.run(&mut [Way::Fresh(None), Way::Fresh(None)]).await?;
            let joined = fresh.joined();
            first_fresh.get_or_init(|| fresh);
            Ok(joined)
        };
        let run_warm = || async {
            pair.run(&mut ways.clone()).await.map(|again| again.joined()).map_err(|it| Declined::new(it.to_string()))
        };
        let both = Script::authored(&scripts.map(LinkedScript::source).concat());
        let declined = audit.check(&both, outcome.joined(), run_fresh, run_warm).await?.declined;
        Ok(match first_fresh.into_inner().filter(|_| declined.is_some()) {
            Some(fresh) => PairOutcome { sample: Outcome { declined, ..fresh.sample }, ..fresh },
            None => outcome,
        })
    }

    async fn load(&self, sandbox: &Sandbox) -> Result<Loaded> {
        let compiled = fresh::run(sandbox, &Script::authored(&Bytecode::compiler(REHEARSAL)), 0, Role::Script).await?;
        // The user's limits may be too tight for compiling. Every run then gets the source.
        let bytecode = Bytecode::read(compiled.stdout.as_bytes()).unwrap_or_default();
        let call = |module: &str, function: String| format!("{}.{module}.{function}()", bytecode.import(&[module]));
        Ok(Loaded {
            preludes: SIDES.map(|side| call(&format!("score.{side}"), format!("install_{side}"))),
            pools: SIDES.map(|side| Pool::new(sandbox, self.jobs).linked(call(REHEARSAL, format!("prepare_{side}")))),
        })
    }
}

#[derive(Clone)]
enum Way<'a> {
    Warm(&'a Clearance),
    /// With the reason, if the warm engine was asked for.
    Fresh(Option<Declined>),
}

/// How one attempt is run.
#[derive(Clone, Copy)]
struct Terms {
    /// Whether failmap may ask the sample what it expects the fixture to ask.
    may_guess: bool,
    role: Role,
    allowance: Allowance,
}

enum SideEnd {
    /// With how long it had waited for a CPU, if it timed out.
    Ran(Box<Outcome>, Said, Duration),
    Declined(Declined),
    /// The fixture did not ask what failmap had guessed.
    Misguessed,
}

struct Pair<'a> {
    sandbox: &'a Sandbox,
    loaded: &'a Loaded,
    scripts: [&'a LinkedScript; 2],
}

impl Pair<'_> {
    /// Neither a loaded machine nor a stray signal may change a judgement, so either leads to one more run.
    async fn run(&self, ways: &mut [Way<'_>; 2]) -> Result<PairOutcome> {
        let limits = self.sandbox.limits();
        let terms = Terms { may_guess: true, role: Role::Script, allowance: Allowance::new(limits) };
        let (outcome, starved) = self.until_accepted(ways, terms).await?;
        let is_killed = |side: &Outcome| {
            side.limit.is_none() && OUTSIDE_SIGNALS.iter().any(|&signal| side.exit_code == -i64::from(signal))
        };
        let was_killed = outcome.sides().any(is_killed);
        if !was_killed && !outcome.sides().any(|side| fresh::timed_out_starved(side, starved, limits)) {
            return Ok(outcome);
        }
        // Only a watched run shows whether a sample kills itself, which must not keep it from being scored.
        let role = if was_killed { Role::Watched } else { Role::Script };
        let (again, _) =
            self.until_accepted(ways, Terms { role, allowance: terms.allowance.patient(limits), ..terms }).await?;
        let is_victim = |side: &Outcome| is_killed(side) && !side.incidents.may_have_signalled_itself;
        let was_killed = was_killed && again.sides().any(is_victim);
        Ok(PairOutcome { was_killed, ..again })
    }

    /// Moves each side that the warm engine declines to the fresh one.
    async fn until_accepted(&self, ways: &mut [Way<'_>; 2], mut terms: Terms) -> Result<(PairOutcome, Duration)> {
        for _ in 0..=ways.len() + 1 {
            // A fresh sample costs too much to be run twice.
            terms.may_guess &= matches!(ways[SAMPLE], Way::Warm(_));
            match self.attempt(ways, terms).await? {
                [_, Some(SideEnd::Misguessed)] => terms.may_guess = false,
                [Some(SideEnd::Ran(sample, said, starved)), fixture @ (None | Some(SideEnd::Ran(..)))] => {
                    let (fixture, told, waited) = match fixture {
                        Some(SideEnd::Ran(outcome, told, waited)) => (Some(*outcome), told, waited),
                        _ => Default::default(),
                    };
                    let (notes, is_too_long) = (told.notes.into(), said.is_too_long || told.is_too_long);
                    let outcome = PairOutcome {
                        sample: *sample,
                        fixture,
                        notes,
                        readings: told.readings,
                        is_too_long,
                        was_killed: false,
                    };
                    return Ok((outcome, starved + waited));
                }
                ends => {
                    for (way, end) in ways.iter_mut().zip(ends) {
                        if let Some(SideEnd::Declined(why)) = end {
                            *way = Way::Fresh(Some(why));
                        }
                    }
                }
            }
        }
        bail!("the fresh engine declined a script")
    }

    /// A fresh side is stopped once its run cannot count. A warm one is left to end, which keeps its templates.
    async fn attempt(&self, ways: &[Way<'_>; 2], terms: Terms) -> Result<[Option<SideEnd>; 2]> {
        let (sample_port, fixture_port) = Port::pair();
        // The sample lives as long as the fixture runs, so its clock is the one that decides.
        let Allowance { timeout, excused, .. } = terms.allowance;
        let longer = Terms { allowance: Allowance { timeout: 2 * timeout + excused, ..terms.allowance }, ..terms };
        let mut sample = pin!(self.side(SAMPLE, &ways[SAMPLE], sample_port, terms));
        let mut fixture = pin!(self.side(FIXTURE, &ways[FIXTURE], fixture_port, longer));
        let is_fresh = |side: usize| matches!(ways[side], Way::Fresh(_));
        tokio::select! {
            biased;
            end = &mut sample => {
                let end = end?;
                let has_ended_itself = matches!(&end, SideEnd::Ran(outcome, ..) if outcome.limit.is_none());
                Ok([Some(end), if has_ended_itself || !is_fresh(FIXTURE) { Some(fixture.await?) } else { None }])
            }
            end = &mut fixture => {
                let end = end?;
                let has_run = matches!(end, SideEnd::Ran(..));
                Ok([if has_run || !is_fresh(SAMPLE) { Some(sample.await?) } else { None }, Some(end)])
            }
        }
    }

    async fn side(&self, side: usize, way: &Way<'_>, mut port: Port, terms: Terms) -> Result<SideEnd> {
        let declined = match way {
            Way::Fresh(declined) => declined.clone(),
            Way::Warm(clearance) => return Ok(self.warm_side(side, clearance, port, terms).await),
        };
        let (head, body) = self.scripts[side].source().split_at(self.scripts[side].blank_line);
        let script = Script::authored(&[head, &self.loaded.preludes[side], body].concat());
        let (ours, theirs) = std::os::unix::net::UnixStream::pair()?;
        ours.set_nonblocking(true)?;
        let (mut socket, input) = (UnixStream::from_std(ours)?, OwnedFd::from(theirs).into());
        let (outcome, starved) = tokio::select! {
            biased;
            // On the heap, since a warm side would otherwise have to move this large future about.
            ran = Box::pin(fresh::attempt_with(self.sandbox, &script, terms.role, terms.allowance, input)) => ran?,
            never = port.relay(&mut socket) => match never {},
        };
        port.finish(&socket);
        Ok(SideEnd::Ran(Box::new(Outcome { declined, ..outcome }), port.close().0, starved))
    }

    /// Only a warm fixture is replayed, since the guards have shown that it sees nothing of its process.
    async fn warm_side(&self, side: usize, clearance: &Clearance, mut port: Port, terms: Terms) -> SideEnd {
        let (linked, pool) = (self.scripts[side], &self.loaded.pools[side]);
        let conversations = (side == FIXTURE).then(|| linked.conversations()).flatten();
        let mut guesser = None;
        if let Some(conversations) = conversations {
            match conversations.replay(&mut port, terms.may_guess).await {
                Replay::Known(it) => {
                    return SideEnd::Ran(Box::new(it.outcome.clone()), it.said.clone(), Duration::ZERO);
                }
                Replay::New { is_guessed } => guesser = is_guessed.then_some(conversations),
            }
        }
        let (script, mut port) = (linked.precompiled.script(clearance, pool, self.sandbox).await, Some(port));
        let ran = pool.run_with(self.sandbox, script, 0, &clearance.imports, &mut port).await;
        let (said, log) = port.map(Port::close).unwrap_or_default();
        if let Some(conversations) = guesser.filter(|_| said.has_strayed) {
            conversations.note_wrong_guess();
            return SideEnd::Misguessed;
        }
        match clearance.conclude(ran) {
            Err(declined) => SideEnd::Declined(declined),
            Ok(_) if said.has_strayed => SideEnd::Declined(Declined::new("it varies from run to run")),
            Ok(outcome) => {
                if let Some(conversations) = conversations {
                    conversations.add(log, &outcome, &said);
                }
                SideEnd::Ran(Box::new(outcome), said, Duration::ZERO)
            }
        }
    }
}
