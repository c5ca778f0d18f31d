//! Finds what a fixture replaces for the implementation to use, such as `time.time` or one of the script's own names.

use std::collections::{BTreeMap, BTreeSet};

use ruff_python_ast::{Expr, ExprCall, ExprContext};
use ruff_text_size::Ranged;

use super::part::{ENTRY_POINT, Part, each_expression};
use super::structure::Structure;

/// The start of a target that is a name of the script.
pub const SCRIPT: &str = "__main__.";
/// The link shares these in its own way.
const STREAMS: [&str; 3] = ["sys.stderr", "sys.stdin", "sys.stdout"];

pub struct Patches<'s, 'a> {
    script: &'s Structure<'a>,
    imports: BTreeMap<&'a str, String>,
    /// The names that the implementation defines or reads.
    implementation: BTreeSet<&'a str>,
}

impl<'s, 'a> Patches<'s, 'a> {
    /// `visible` are the names of the implementation.
    pub fn new(script: &'s Structure<'a>, visible: &BTreeSet<&'a str>) -> Self {
        let own = script.setup.iter().filter(|part| part.writes().any(|name| visible.contains(name)));
        let imports = script.parts().flat_map(Part::imports).collect();
        let read = own.flat_map(|part| part.names.free.iter().copied());
        Self { script, imports, implementation: read.chain(visible.iter().copied()).collect() }
    }

    /// The dotted names of the attributes that a statement of the fixture may replace.
    pub fn targets(&self, part: &Part<'a>) -> Vec<String> {
        let mut found = Vec::new();
        each_expression(part.statement, |expression| match expression {
            Expr::Call(call) => found.extend(self.targets_of_call(call).into_iter().flatten()),
            Expr::Attribute(attribute) if attribute.ctx == ExprContext::Store => {
                found.extend(self.attribute(&attribute.value, &attribute.attr));
            }
            Expr::Subscript(item) if item.ctx == ExprContext::Store && self.is_namespace(&item.value) => {
                found.extend(string(&item.slice).map(|name| format!("{SCRIPT}{name}")));
            }
            _ => {}
        });
        // A variable of the fixture may hide an import or a built-in.
        let is_defined =
            |name: &str| self.script.setup.iter().any(|it| !it.is_import() && it.names.bound.contains(name));
        let hidden = part.names.bound.iter().chain(&part.names.globals).filter(|_| !has_import(part));
        let hidden = hidden.filter(|name| self.implementation.contains(*name) && !is_defined(name));
        found.extend(hidden.map(|name| format!("{SCRIPT}{name}")));
        let is_dotted = |target: &str| {
            let is_name = |name: &str| !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || c == '_');
            target.contains('.') && target.split('.').all(is_name)
        };
        found.retain(|it| is_dotted(it) && !STREAMS.contains(&it.as_str()) && script_name(it) != Some(ENTRY_POINT));
        found
    }

    /// The tables of the implementation that `patch.dict` changes in place.
    pub fn tables(&self, part: &Part<'a>) -> Vec<&'a str> {
        let mut found = Vec::new();
        each_expression(part.statement, |expression| {
            let call = expression.as_call_expr().filter(|call| self.source(&call.func).ends_with("patch.dict"));
            let table = call.and_then(|call| call.arguments.args.first()).map(|table| self.source(table));
            let name = table.and_then(|table| table.trim_end_matches(['"', '\'']).rsplit('.').next());
            found.extend(name.and_then(|name| self.implementation.get(name)));
        });
        found
    }

    fn targets_of_call(&self, call: &ExprCall) -> Option<Vec<String>> {
        let (callee, first) = (self.source(&call.func), call.arguments.args.first()?);
        let keywords = call.arguments.keywords.iter().filter_map(|keyword| keyword.arg.as_deref());
        Some(if callee == "patch" || callee.ends_with(".patch") {
            vec![self.dotted_string(first)?]
        } else if callee == "setattr" || callee.ends_with("patch.object") {
            vec![self.attribute(first, string(call.arguments.args.get(1)?)?)?]
        } else if callee.ends_with("patch.multiple") {
            let named = |name| self.dotted_string(first).map(|owner| format!("{owner}.{name}"));
            keywords.filter_map(|name| named(name).or_else(|| self.attribute(first, name))).collect()
        } else if callee.ends_with("patch.dict") && self.is_namespace(first) {
            let items = call.arguments.args.get(1).and_then(Expr::as_dict_expr).into_iter().flatten();
            let keys = items.filter_map(|item| string(item.key.as_ref()?));
            keys.chain(keywords).map(|name| format!("{SCRIPT}{name}")).collect()
        } else {
            return None;
        })
    }

    /// `"time.time"`, or `f"{__name__}.time.time"`, which is the same.
    fn dotted_string(&self, target: &Expr) -> Option<String> {
        let text = self.source(target);
        let dotted = match string(target) {
            Some(dotted) => dotted.to_owned(),
            None if text == "__name__" => return Some("__main__".to_owned()),
            None if text.contains("__name__") => {
                format!("{SCRIPT}{}", text.split_once('.')?.1.split(['"', '\'']).next()?)
            }
            None => return None,
        };
        let inner = dotted.strip_prefix(SCRIPT).and_then(|path| path.split_once('.'));
        let imported = inner.and_then(|(name, rest)| Some(format!("{}.{rest}", self.imports.get(name)?)));
        Some(imported.unwrap_or(dotted))
    }

    /// The target for an attribute of a module, or of a class of the implementation.
    fn attribute(&self, owner: &Expr, name: &str) -> Option<String> {
        let path = self.source(owner);
        let (root, rest) = path.split_at(path.find('.').unwrap_or(path.len()));
        let is_class =
            |part: &Part| part.statement.as_class_def_stmt().is_some_and(|class| class.name.as_str() == path);
        let is_script = |text: &str| text.contains("modules[") || text.contains("__main__");
        let holds_script = |part: &Part| part.names.bound.contains(path) && is_script(&part.text());
        if path.contains("modules[") || !self.imports.contains_key(root) && self.script.parts().any(holds_script) {
            self.implementation.contains(name).then(|| format!("{SCRIPT}{name}"))
        } else if self.implementation.contains(path) && self.script.setup.iter().any(is_class) {
            Some(format!("{SCRIPT}{path}.{name}"))
        } else {
            Some(format!("{}{rest}.{name}", self.imports.get(root)?))
        }
    }

    fn is_namespace(&self, expression: &Expr) -> bool {
        self.source(expression) == "globals()"
    }

    fn source(&self, expression: &Expr) -> &'a str {
        &self.script.source[expression.range()]
    }
}

/// The name of the script at the start of a target, if it has one.
pub fn script_name(target: &str) -> Option<&str> {
    target.strip_prefix(SCRIPT)?.split('.').next()
}

fn has_import(part: &Part) -> bool {
    part.token_text().split(' ').any(|token| token == "import")
}

fn string(expression: &Expr) -> Option<&str> {
    expression.as_string_literal_expr().map(|text| text.value.to_str())
}
