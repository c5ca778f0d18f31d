//! What a script imports.

use std::collections::{HashMap, HashSet};

use ruff_python_ast::statement_visitor::{StatementVisitor, walk_stmt};
use ruff_python_ast::{Expr, Stmt, StmtImportFrom};

use super::vocabulary::{self, MODULES, Meaning};

/// The names that imports bind anywhere in a script. Scopes are ignored: where a variable hides an
/// import, the guard on it finds a harmless value.
#[derive(Default)]
pub struct Imports<'a> {
    /// With the module that each came from.
    bound: HashMap<&'a str, (Meaning, &'a str)>,
}

impl<'a> Imports<'a> {
    pub fn of(body: &'a [Stmt]) -> Self {
        let mut imports = Self::default();
        imports.visit_body(body);
        imports
    }

    /// What `name` stands for, and the module that it came from.
    pub fn get(&self, name: &str) -> Option<(Meaning, &'a str)> {
        self.bound.get(name).copied()
    }

    /// What a name, or a dotted name that goes only through modules, stands for.
    pub fn resolve(&self, expression: &Expr) -> Option<Meaning> {
        match expression {
            Expr::Name(name) => Some(self.get(&name.id)?.0),
            Expr::Attribute(attribute) => match self.resolve(&attribute.value)? {
                Meaning::Module(module) => Some(vocabulary::member(module, &attribute.attr)),
                _ => None,
            },
            _ => None,
        }
    }

    fn bind(&mut self, name: &'a str, meaning: Meaning, module: &'a str) {
        let known = self.bound.entry(name).or_insert((meaning, module));
        // Which of two meanings holds at a given place is unknown.
        if known.0 != meaning {
            known.0 = Meaning::Unknown;
        }
    }
}

impl<'a> StatementVisitor<'a> for Imports<'a> {
    fn visit_stmt(&mut self, statement: &'a Stmt) {
        match statement {
            Stmt::Import(import) => {
                for alias in &import.names {
                    let package = alias.name.split('.').next().unwrap_or_default();
                    let (name, module) = alias.asname.as_ref().map_or((package, package), |name| (name, &alias.name));
                    // The import of any other module is stopped, so it binds nothing.
                    vocabulary::module(module).inspect(|module| self.bind(name, Meaning::Module(module), module));
                }
            }
            Stmt::ImportFrom(import) => {
                let Some(module) = source_of(import) else { return };
                for alias in &import.names {
                    if alias.name.as_str() == "*" {
                        for (name, meaning) in &MODULES[module].members {
                            self.bind(name, *meaning, module);
                        }
                    } else {
                        let meaning = vocabulary::member(module, &alias.name);
                        self.bind(alias.asname.as_ref().unwrap_or(&alias.name), meaning, module);
                    }
                }
            }
            _ => walk_stmt(self, statement),
        }
    }
}

fn source_of(import: &StmtImportFrom) -> Option<&'static str> {
    vocabulary::module(import.module.as_ref().filter(|_| import.level == 0)?)
}

/// The listed modules that a statement imports, or else the name of one that is not cleared.
pub fn modules_of(statement: &Stmt) -> Result<Vec<&'static str>, String> {
    match statement {
        Stmt::Import(import) if !import.is_lazy => {
            import.names.iter().map(|alias| vocabulary::module(&alias.name).ok_or(alias.name.to_string())).collect()
        }
        Stmt::ImportFrom(import) if !import.is_lazy => {
            let written = || import.module.as_ref().map_or("a relative module", |module| module.as_str()).to_owned();
            let mut modules = vec![source_of(import).ok_or_else(written)?];
            for name in import.names.iter().map(|alias| alias.name.as_str()) {
                if name.starts_with('_') || name == "*" && !MODULES[modules[0]].is_complete {
                    return Err(format!("{name} from {}", modules[0]));
                } else if let Meaning::Module(inner) = vocabulary::member(modules[0], name) {
                    modules.push(inner);
                }
            }
            Ok(modules)
        }
        Stmt::Import(_) | Stmt::ImportFrom(_) => Err("lazily".to_owned()),
        _ => Ok(Vec::new()),
    }
}

/// The modules that a script imports before it does anything else, in order, and how many
/// statements that takes. Only those may be loaded ahead of time: it could notice any other.
pub fn leading(body: &[Stmt]) -> Result<(Vec<&'static str>, usize), String> {
    let is_leading = |statement: &&Stmt| match statement {
        Stmt::Expr(text) => text.value.is_string_literal_expr(),
        _ => statement.is_import_stmt() || statement.is_import_from_stmt(),
    };
    let count = body.iter().take_while(is_leading).count();
    let (mut modules, mut seen) = (Vec::new(), HashSet::new());
    for statement in &body[..count] {
        modules.extend(modules_of(statement)?);
    }
    modules.retain(|module| !vocabulary::is_always_loaded(module) && seen.insert(*module));
    Ok((modules, count))
}
