//! The templates that descend from one started interpreter, as a tree of imports.
//!
//! A family has one folder and one pair of pipes, so it runs one script at a time.

use std::collections::HashMap;

use anyhow::{Context, Result};
use tokio::time::{Instant, timeout};

use super::commons::Commons;
use super::root::Root;
use super::template::Template;
use crate::case::Script;
use crate::engine::declined::Declined;
use crate::engine::outcome::Outcome;
use crate::sandbox::Sandbox;

/// A long list of imports that never comes again must not push out the templates in use.
const MOST_NEW_PER_SCRIPT: usize = 3;

/// The imports that a template has made, in order, without those that found their module loaded.
type Lineage = Vec<&'static str>;

pub struct Family {
    pub seed: u32,
    pub last_user: Option<tokio::task::Id>,
    /// With each template, all its ancestors. They are dropped before the root, which would reap them.
    templates: HashMap<Lineage, Template>,
    root: Root,
}

impl Family {
    pub async fn start(sandbox: &Sandbox, seed: u32, commons: &Commons) -> Result<Self> {
        let started = Instant::now();
        let root = timeout(commons.patience, Root::start(sandbox, seed)).await;
        let (root, loaded) = root.ok().context("it starts too slowly for this --timeout")??;
        let templates = HashMap::from([(Lineage::new(), Template::of_root(loaded, started.elapsed(), commons))]);
        Ok(Self { seed, last_user: None, templates, root })
    }

    /// After the outer error, or if it is cancelled, the family must be dropped.
    pub async fn run(
        &mut self,
        script: &Script,
        imports: &[&'static str],
        commons: &Commons,
    ) -> Result<Result<Outcome, Declined>> {
        let (mut lineage, mut rest) = self.nearest(Lineage::new(), imports);
        for _ in 0..MOST_NEW_PER_SCRIPT {
            let Some(&module) = rest.first().filter(|module| commons.may_preload(module)) else { break };
            let Some(derived) = self.templates[&lineage].derive(&mut self.root, module, commons).await? else { break };
            lineage.push(module);
            self.templates.insert(lineage.clone(), derived);
            (lineage, rest) = self.nearest(lineage, &rest[1..]);
        }
        let now = Instant::now();
        for length in 0..=lineage.len() {
            self.templates.get_mut(&lineage[..length]).context("a template is missing")?.last_used = now;
        }
        let template = self.templates.get_mut(&lineage).context("a template is missing")?;
        // The script makes the rest of its imports itself, which would slow a worker down or retire it.
        if rest.is_empty() {
            template.run(&mut self.root, script, commons).await
        } else {
            template.run_forked(&mut self.root, script, commons).await
        }
    }

    /// Fails with the reason why a worker cannot be rewound here.
    pub async fn try_rewinding(&mut self, commons: &Commons) -> Result<()> {
        let template = self.templates.get_mut(&Lineage::new()).context("a template is missing")?;
        template.start_worker(&mut self.root, commons).await?
    }

    /// How many of `imports` no template has made yet.
    pub fn distance(&self, imports: &[&'static str]) -> usize {
        self.nearest(Lineage::new(), imports).1.len()
    }

    /// Follows `imports` down the tree, and gives the template reached and the imports left.
    fn nearest<'a>(&self, mut lineage: Lineage, mut imports: &'a [&'static str]) -> (Lineage, &'a [&'static str]) {
        while let [module, rest @ ..] = imports {
            if !self.templates[&lineage].has_loaded(module) {
                lineage.push(module);
                if !self.templates.contains_key(&lineage) {
                    lineage.pop();
                    break;
                }
            }
            imports = rest;
        }
        (lineage, imports)
    }

    pub fn kibibytes(&self) -> usize {
        self.templates.values().map(Template::kibibytes).sum()
    }

    /// When its least recently used template was used.
    pub fn stalest_use(&self) -> Option<Instant> {
        self.templates.values().map(|template| template.last_used).min()
    }

    /// Takes out the least recently used template, unless only the root is left. Using a template
    /// uses its ancestors too, so this is never the parent of another.
    pub fn shed(&mut self) -> Option<Template> {
        let derived = self.templates.iter().filter(|(lineage, _)| !lineage.is_empty());
        let stalest = derived.min_by_key(|(lineage, template)| (template.last_used, std::cmp::Reverse(lineage.len())));
        let lineage = stalest?.0.clone();
        self.templates.remove(&lineage)
    }
}

impl Drop for Family {
    fn drop(&mut self) {
        // Otherwise each template would be killed and waited for in turn.
        self.root.kill_family();
    }
}
