//! Tracing a script and comparing two traces. No verdict ever comes from a traced run.

mod log;
mod origin;

pub use log::{Log, lines, tracer_for};

use log::{Key, Role};
use origin::{Comparison, Unknown};

/// The first expression whose value differs on the way to a changed check.
#[derive(Debug)]
pub struct Origin {
    pub line: u32,
    pub expression: Option<String>,
    /// What was called or read, such as `sum()`, without the script's own variables.
    pub operation: Option<String>,
    pub good_value: String,
    pub bad_value: String,
}

/// `logs` are of the good interpreter, the bad one, and the good one again. `label` is that of the
/// first check that changed. The error says why the origin is unknown.
pub fn locate(source: &str, logs: [&Log; 3], label: Option<&str>, bad_is_newer: bool) -> Result<Origin, &'static str> {
    let [good, bad, control] = logs;
    let calls = |log: &Log| log.sites.iter().map(|site| site.is_call).collect::<Vec<_>>();
    if calls(good) != calls(bad) {
        return Err("the two Pythons parse the script differently");
    }
    let key = Comparison::new(good, bad, control).origin(label).map_err(|unknown| match unknown {
        Unknown::NoDifference => "no traced value differs on the way to the result",
        Unknown::TooMuch => "the script does more than a trace can hold",
    })?;
    let event = good.event(key).or(bad.event(key)).ok_or("the trace is damaged")?;
    // Newer versions know the positions inside an f-string.
    let site = &if bad_is_newer { bad } else { good }.sites[event.site];
    let expression = site.text(source);
    let operation = match (site.name.as_str(), site.is_call) {
        ("", _) => expression.clone(),
        (name, true) => Some(format!("{name}()")),
        (name, false) => Some(format!("{}{name}", if event.role == Role::Attribute { "." } else { "" })),
    };
    let [good_value, bad_value] = [(good, bad), (bad, good)].map(|(log, other)| show(log, other, key, event.role));
    Ok(Origin { line: site.line, expression, operation, good_value, bad_value })
}

fn show(log: &Log, other: &Log, key: Key, role: Role) -> String {
    let in_both = log.event(key).is_some() && other.event(key).is_some();
    let Some(value) = log.value(key) else {
        return match role {
            _ if in_both => "succeeds",
            Role::Item => "gives no more items",
            _ => "does not call back here",
        }
        .to_owned();
    };
    let text = match other.value(key) {
        _ if value.is_undescribed() => "an object".to_owned(),
        // They part beyond what the log kept of them.
        Some(other) if other.text == value.text => format!("{} (CRC-32 {:08x})", value.text, value.checksum),
        _ => value.text.clone(),
    };
    match role {
        _ if value.raised => format!("raises {text}"),
        Role::Item if !in_both => format!("also gives {text}"),
        Role::Parameter if !in_both => "calls back here".to_owned(),
        Role::Parameter => format!("calls back with {text}"),
        Role::Effect => format!("leaves {text}"),
        _ => text,
    }
}
