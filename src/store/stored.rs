//! Reads a JSON report back, without holding its lists in memory.

use std::collections::BTreeMap;
use std::fmt;
use std::io::{BufReader, Read};
use std::path::Path;

use anyhow::{Context, Result, anyhow};
use serde::de::value::MapDeserializer;
use serde::de::{self, DeserializeOwned, DeserializeSeed, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::value::RawValue;

use super::report::Report;
use super::spool::Spool;
use crate::exit::{Failure, usage};
use crate::input::open_text;
use crate::model::{Head, StageResult};
use crate::text::shorten;

pub const REPORT_VERSION: u64 = 1;
/// A report has about twenty. A large object of other data is not held to its end.
const MAX_FIELDS: usize = 1000;

/// Like [`read_report`], but refuses a report that lacks any of its results, and shows each result to `visit`.
pub fn read_whole_report(path: &Path, pool: &mut Report, mut visit: impl FnMut(&StageResult)) -> Result<Head, Failure> {
    let start = pool.results.end();
    let head = read_report(BufReader::new(open_text(path).map_err(usage)?), pool)?;
    let mut counted = head.summary.without_results();
    for result in pool.results.between(start..pool.results.end()) {
        let result = result?;
        if head.complete && head.interpreters.iter().all(|python| python.label != result.interpreter) {
            return Err(usage(anyhow!("it is damaged: a result names a Python that it does not list")));
        }
        counted.add(&result);
        visit(&result);
    }
    match (head.complete, counted == head.summary) {
        (false, _) => Err(usage(anyhow!("its run is incomplete; run it again"))),
        (_, false) => Err(usage(anyhow!("its results do not add up to its summary"))),
        _ => Ok(head),
    }
}

/// Reads one report, appending its lists to those of `pool`.
pub fn read_report(input: impl Read, pool: &mut Report) -> Result<Head, Failure> {
    let mut reader = ReportReader { pool, fields: BTreeMap::new(), fault: None };
    let mut json = serde_json::Deserializer::from_reader(input);
    let outcome = json.deserialize_map(&mut reader).and_then(|()| json.end());
    if let Some(fault) = reader.fault {
        return Err(fault.into());
    }
    let head = match (reader.fields.get("format_version").map(|version| version.get()), outcome) {
        (Some(version), _) if version.parse() != Ok(REPORT_VERSION) => {
            let version = shorten(version, 40);
            Err(anyhow!("it has format version {version}, and this failmap reads version {REPORT_VERSION}"))
        }
        (_, Err(error)) if error.is_io() => Err(error.into()),
        (Some(_), Err(error)) => Err(anyhow!(error).context("it is damaged or cut short")),
        (None, _) => Err(anyhow!(NOT_A_REPORT)),
        (Some(_), Ok(())) => {
            let fields = reader.fields.iter().map(|(key, text)| (key.as_str(), &**text));
            Head::deserialize(MapDeserializer::<_, serde_json::Error>::new(fields))
                .map_err(without_place)
                .context(NOT_A_REPORT)
        }
    };
    head.map_err(usage)
}

/// The place would be counted from the start of a field, and not of the file.
fn without_place(error: serde_json::Error) -> anyhow::Error {
    let text = error.to_string();
    anyhow!(text.rsplit_once(" at line ").map_or(text.as_str(), |(cause, _)| cause).to_owned())
}

const NOT_A_REPORT: &str = "it is not a JSON report of `failmap verify` or `failmap drift`";

struct ReportReader<'a> {
    pool: &'a mut Report,
    /// As text, since values take up to fifty times the space, and this may be no report at all.
    fields: BTreeMap<String, Box<RawValue>>,
    /// An error of the spool, which serde would flatten into text.
    fault: Option<anyhow::Error>,
}

impl<'de> Visitor<'de> for &mut ReportReader<'_> {
    type Value = ();

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("a report")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        while let Some(key) = map.next_key::<String>()? {
            let fault = &mut self.fault;
            match key.as_str() {
                "results" => map.next_value_seed(ListReader { spool: &mut self.pool.results, fault })?,
                "drift" => map.next_value_seed(ListReader { spool: &mut self.pool.drift, fault })?,
                "inputs" => map.next_value_seed(ListReader { spool: &mut self.pool.inputs, fault })?,
                // They are gathered again from `drift`.
                "causes" => _ = map.next_value::<de::IgnoredAny>()?,
                "problems" => map.next_value_seed(ListReader { spool: &mut self.pool.problems, fault })?,
                _ if self.fields.len() == MAX_FIELDS => return Err(de::Error::custom("it has too many fields")),
                _ => {
                    self.fields.insert(key, map.next_value()?);
                }
            }
        }
        Ok(())
    }
}

struct ListReader<'a, T> {
    spool: &'a mut Spool<T>,
    fault: &'a mut Option<anyhow::Error>,
}

impl<'de, T: Serialize + DeserializeOwned> DeserializeSeed<'de> for ListReader<'_, T> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, json: D) -> Result<(), D::Error> {
        json.deserialize_seq(self)
    }
}

impl<'de, T: Serialize + DeserializeOwned> Visitor<'de> for ListReader<'_, T> {
    type Value = ();

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("a list")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<(), A::Error> {
        while let Some(item) = list.next_element::<T>()? {
            if let Err(fault) = self.spool.push(&item) {
                *self.fault = Some(fault);
                return Err(de::Error::custom("stopped"));
            }
        }
        Ok(())
    }
}
