//! The templates that descend from one started interpreter, as a tree of imports.
//!
//! A family has one folder and one pair of pipes, so it runs one script at a time.

use std::collections::HashMap;

use anyhow::{Context, Result};
use tokio::time::{Instant, timeout};

use super::root::{Root, RunError};
use super::shared::SharedPoolState;
use super::template::{Template, WorkerStart};
use crate::case::Script;
use crate::engine::outcome::Outcome;
use crate::sandbox::Sandbox;

/// A long list of imports that never comes again must not push out the templates in use.
const MAX_NEW_PER_SCRIPT: usize = 3;

/// The imports that a template has made, in order, without those that found their module loaded.
type ImportChain = Vec<&'static str>;

pub struct Family {
    pub seed: u32,
    pub last_user: Option<tokio::task::Id>,
    /// With each template, all its ancestors. They are dropped before the root, which would reap them.
    templates: HashMap<ImportChain, Template>,
    pub root: Root,
}

impl Family {
    pub async fn start(sandbox: &Sandbox, seed: u32, shared: &SharedPoolState) -> Result<Self> {
        let started = Instant::now();
        let root = timeout(shared.timeout, Root::start(sandbox, seed, shared.link.as_deref())).await;
        let (root, loaded) = root.ok().context("it starts too slowly for this --timeout")??;
        let templates = HashMap::from([(ImportChain::new(), Template::of_root(loaded, started.elapsed(), shared))]);
        Ok(Self { seed, last_user: None, templates, root })
    }

    /// After [`RunError::Broken`], or if it is cancelled, the family must be dropped.
    pub async fn run(
        &mut self,
        script: &Script,
        imports: &[&'static str],
        shared: &SharedPoolState,
    ) -> Result<Outcome, RunError> {
        let (mut chain, mut rest) = self.nearest(ImportChain::new(), imports);
        for _ in 0..MAX_NEW_PER_SCRIPT {
            let Some(&module) = rest.first().filter(|module| shared.may_preload(module)) else { break };
            let Some(derived) = self.templates[&chain].derive(&mut self.root, module, shared).await? else { break };
            chain.push(module);
            self.templates.insert(chain.clone(), derived);
            (chain, rest) = self.nearest(chain, &rest[1..]);
        }
        let now = Instant::now();
        for length in 0..=chain.len() {
            self.templates.get_mut(&chain[..length]).context("a template is missing")?.last_used = now;
        }
        let template = self.templates.get_mut(&chain).context("a template is missing")?;
        // The script makes the rest of its imports itself, which would slow a worker down or retire it.
        if rest.is_empty() {
            template.run(&mut self.root, script, shared).await
        } else {
            template.run_forked(&mut self.root, script, shared).await
        }
    }

    /// Fails with the reason why a worker cannot be rewound here.
    pub async fn try_rewinding(&mut self, shared: &SharedPoolState) -> Result<()> {
        let template = self.templates.get_mut(&ImportChain::new()).context("a template is missing")?;
        match template.start_worker(&mut self.root, shared).await? {
            WorkerStart::Ready => Ok(()),
            WorkerStart::Refused(cause) => Err(cause),
        }
    }

    /// How many of `imports` no template has made yet.
    pub fn distance(&self, imports: &[&'static str]) -> usize {
        self.nearest(ImportChain::new(), imports).1.len()
    }

    /// Follows `imports` down the tree, and gives the template reached and the imports left.
    fn nearest<'a>(
        &self,
        mut chain: ImportChain,
        mut imports: &'a [&'static str],
    ) -> (ImportChain, &'a [&'static str]) {
        while let [module, rest @ ..] = imports {
            if !self.templates[&chain].has_loaded(module) {
                chain.push(module);
                if !self.templates.contains_key(&chain) {
                    chain.pop();
                    break;
                }
            }
            imports = rest;
        }
        (chain, imports)
    }

    pub fn kibibytes(&self) -> usize {
        self.templates.values().map(Template::kibibytes).sum()
    }

    /// When its least recently used template was used.
    pub fn oldest_use(&self) -> Option<Instant> {
        self.templates.values().map(|template| template.last_used).min()
    }

    /// Takes out the least recently used template, unless only the root is left. Using a template
    /// uses its ancestors too, so this is never the parent of another.
    pub fn remove_least_recently_used(&mut self) -> Option<Template> {
        let derived = self.templates.iter().filter(|(chain, _)| !chain.is_empty());
        let oldest = derived.min_by_key(|(chain, template)| (template.last_used, std::cmp::Reverse(chain.len())));
        let chain = oldest?.0.clone();
        self.templates.remove(&chain)
    }
}

impl Drop for Family {
    fn drop(&mut self) {
        // Otherwise each template would be killed and waited for in turn.
        self.root.kill_family();
    }
}
