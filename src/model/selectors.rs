//! The selection flags of a run, as its report stores them.

use serde::{Deserialize, Serialize};

use crate::input::{Globs, Selection};
use crate::settings::Settings;

/// The values of each selection flag. They let `compare` tell a stage that was left out from one that is gone.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Selectors {
    id: Vec<String>,
    stage: Vec<String>,
    category: Vec<String>,
    group: Vec<String>,
    changed_since: Option<String>,
}

impl Selectors {
    pub fn of(settings: &Settings) -> Self {
        let [id, stage, category, group] = settings.selection.patterns().map(<[String]>::to_vec);
        let changed_since = settings.committed.as_ref().map(|committed| committed.reference.clone());
        Self { id, stage, category, group, changed_since }
    }

    /// `None` if it takes a git repository to select again.
    pub fn selection(&self) -> Option<anyhow::Result<Selection>> {
        let selection = || {
            let (ids, stages) = (Globs::new(&self.id)?, Globs::new(&self.stage)?);
            Ok(Selection {
                ids,
                stages,
                categories: Globs::new(&self.category)?,
                groups: Globs::new(&self.group)?,
                shard: None,
            })
        };
        self.changed_since.is_none().then(selection)
    }

    /// As command-line words.
    pub fn words(&self) -> Vec<String> {
        let flags: [(&str, &[String]); 5] = [
            ("--id", &self.id),
            ("--stage", &self.stage),
            ("--category", &self.category),
            ("--group", &self.group),
            ("--changed-since", self.changed_since.as_slice()),
        ];
        let pairs = flags.into_iter().flat_map(|(flag, values)| values.iter().map(move |value| [flag, value]));
        pairs.flatten().map(str::to_owned).collect()
    }
}

/// The stages that a run is sure to have judged, if its input held them.
#[derive(Default)]
pub struct Coverage {
    ids: Globs,
    stages: Globs,
    /// Whether stages were left out by something that an id and a stage name do not show.
    has_unknown_gaps: bool,
}

impl Coverage {
    pub fn new(selectors: &Selectors, has_unselected_records: bool) -> anyhow::Result<Self> {
        let Selectors { id, stage, category, group, changed_since } = selectors;
        let selects_by_content = !category.is_empty() || !group.is_empty() || changed_since.is_some();
        let has_unknown_gaps = selects_by_content && has_unselected_records;
        Ok(Self { ids: Globs::new(id)?, stages: Globs::new(stage)?, has_unknown_gaps })
    }

    /// For a report that does not store its selection.
    pub fn unknown(has_unselected_records: bool) -> Self {
        Self { has_unknown_gaps: has_unselected_records, ..Self::default() }
    }

    pub fn includes(&self, id: &str, stage: &str) -> bool {
        !self.has_unknown_gaps && self.ids.matches(Some(id)) && self.stages.matches(Some(stage))
    }
}
