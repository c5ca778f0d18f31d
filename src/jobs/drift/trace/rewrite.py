"""Rewrites a script's syntax tree so that it tells the recorder what each part of it does.

Sites are numbered in the order of this walk. It passes over the nodes that differ between
versions, so one site has one number on every Python.
"""

from __future__ import annotations

import ast
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

RECORDER = "_failmap_"
OUTPUT_CALLS = {"print", "write", "dump", "exit", "SystemExit"}
UNTRACED_FIELDS = {"annotation", "returns", "decorator_list", "bases", "type_params", "pattern"}


class Site:
    """A place in the script. `name` is the variable, attribute or function that it uses."""

    def __init__(self, kind: str, name: str, place: Any) -> None:
        self.kind = kind
        self.name = name
        self.span = [place.lineno, place.col_offset, place.end_lineno, place.end_col_offset]
        # In a chain of calls over several lines, each belongs to the line that names it.
        named = getattr(place, "func", place)
        self.line = named.end_lineno if isinstance(named, ast.Attribute) else place.lineno


def name_of(node: Any) -> str:
    named = node.func if isinstance(node, ast.Call) else node
    return str(getattr(named, "attr", None) or getattr(named, "id", None) or getattr(named, "name", ""))


def is_literal(node: ast.AST) -> bool:
    if isinstance(node, (ast.Tuple, ast.List)):
        return all(map(is_literal, node.elts))
    if isinstance(node, ast.Dict):
        return all(part is not None and is_literal(part) for part in (*node.keys, *node.values))
    return isinstance(node.operand if isinstance(node, ast.UnaryOp) else node, ast.Constant)


def names_bound(target: Any) -> list[str]:
    if isinstance(target, (ast.Tuple, ast.List)):
        return [name for part in target.elts for name in names_bound(part)]
    if isinstance(target, ast.Starred):
        return names_bound(target.value)
    return [target.id] if isinstance(target, ast.Name) else []


def parameters(node: Any) -> list[str]:
    given = node.args
    return [one.arg for one in (*given.posonlyargs, *given.args, given.vararg, *given.kwonlyargs, given.kwarg) if one]


def hook(method: str, *arguments: Any) -> ast.Call:
    nodes = [one if isinstance(one, ast.AST) else ast.Constant(one) for one in arguments]
    return ast.Call(ast.Attribute(ast.Name(RECORDER, ast.Load()), method, ast.Load()), nodes, [])  # type: ignore[arg-type]


def variables(names: list[str]) -> ast.Dict:
    return ast.Dict([ast.Constant(name) for name in names], [ast.Name(name, ast.Load()) for name in names])


def within(entry: ast.expr, body: list[Any], place: Any) -> ast.With:
    return ast.copy_location(ast.With([ast.withitem(entry, None)], body or [ast.Pass()]), place)


class Rewriter(ast.NodeTransformer):
    def __init__(self) -> None:
        self.sites: list[Site] = []
        self.attributes: set[str] = set()
        self.formatted: ast.AST | None = None
        self.discarded: ast.AST | None = None

    def site(self, kind: str, node: Any, name: str = "") -> int:
        self.sites.append(Site(kind, name, self.formatted or node))
        return len(self.sites) - 1

    def visit(self, node: Any) -> Any:
        method = getattr(self, "rewrite_" + type(node).__name__, None)
        if isinstance(node, ast.expr):
            if is_literal(node):
                return node
            if not isinstance(getattr(node, "ctx", None) or ast.Load(), ast.Load):
                return self.target(node)
            return ast.copy_location((method or self.expression)(node), node)
        return (method or (self.statement if isinstance(node, ast.stmt) else self.parts))(node)

    def parts(self, node: Any, *passed_over: str) -> Any:
        for field, value in ast.iter_fields(node):
            if field in UNTRACED_FIELDS or field in passed_over:
                continue
            if isinstance(value, list):
                value[:] = [self.visit(item) if isinstance(item, ast.AST) else item for item in value]
            elif isinstance(value, ast.AST):
                setattr(node, field, self.visit(value))
        return node

    rewrite_Starred = rewrite_Slice = rewrite_If = rewrite_ClassDef = rewrite_Match = parts
    rewrite_Global = rewrite_Nonlocal = rewrite_Pass = rewrite_Break = rewrite_Continue = parts

    # Expressions.

    def expression(self, node: Any, kind: str = "value") -> ast.expr:
        return hook("leave", hook("enter", self.site(kind, node, name_of(node))), self.parts(node))

    def target(self, node: Any) -> Any:
        self.parts(node)
        if isinstance(node, ast.Attribute):
            self.attributes.add(node.attr)
        if isinstance(node, (ast.Attribute, ast.Subscript)):
            node.value = hook("store_into", node.value, getattr(node, "attr", ""))
        return node

    def rewrite_Name(self, node: ast.Name) -> ast.expr:
        return self.expression(node, "name")

    def rewrite_Attribute(self, node: ast.Attribute) -> ast.expr:
        return self.expression(node, "attribute")

    def rewrite_NamedExpr(self, node: ast.NamedExpr) -> ast.expr:
        return hook("leave", hook("enter", self.site("walrus", node, node.target.id)), self.parts(node))

    def rewrite_Tuple(self, node: ast.Tuple) -> Any:
        return self.parts(node) if any(isinstance(part, ast.Slice) for part in node.elts) else self.expression(node)

    def rewrite_Call(self, node: ast.Call) -> ast.expr:
        name = name_of(node)
        kind = "output" if name in OUTPUT_CALLS else "command" if node is self.discarded else "call"
        site = self.site(kind, node, name)
        # A method is no value of its own: the call's operand is the object that has it.
        if isinstance(node.func, ast.Attribute):
            self.parts(node.func)
        else:
            node.func = self.visit(node.func)
        return hook("leave", hook("enter", site), self.parts(node, "func"))

    def rewrite_JoinedStr(self, node: ast.JoinedStr) -> ast.expr:
        site, outer = self.site("value", node), self.formatted
        if sys.version_info < (3, 12):
            self.formatted = outer or node  # The positions inside an f-string are wrong.
        self.parts(node)
        self.formatted = outer
        return hook("leave", hook("enter", site), node)

    def rewrite_FormattedValue(self, node: Any) -> Any:
        if node.format_spec:
            self.parts(node.format_spec)
        return self.parts(node, "format_spec")

    rewrite_Interpolation = rewrite_FormattedValue

    def rewrite_Lambda(self, node: ast.Lambda) -> ast.expr:
        entry = hook("called", self.site("lambda", node), variables(parameters(node)))
        self.parts(node)
        node.body = hook("leave", entry, node.body)
        return node

    def rewrite_Yield(self, node: Any) -> ast.expr:
        site = self.site("pause", node)
        self.parts(node)
        node.value = hook("suspend", site, node.value)
        return hook("resume", hook("enter", site), node)

    rewrite_YieldFrom = rewrite_Await = rewrite_Yield

    def rewrite_comprehension(self, node: ast.comprehension) -> ast.comprehension:
        site = self.site("item", node.iter)
        self.parts(node)
        node.iter = hook("iterate", site, node.iter)
        node.ifs.insert(0, hook("item", site, variables(names_bound(node.target))))
        return node

    # Statements. Each sits in a `with`, so that the recorder sees an exception leave it.

    def statement(self, node: Any, bound: list[str] | None = None) -> ast.stmt:
        entry = hook("enter", self.site("statement", node))
        self.parts(node)
        return within(entry, [node, ast.Expr(hook("bind", variables(bound)))] if bound else [node], node)

    def rewrite_Expr(self, node: ast.Expr) -> ast.stmt:
        self.discarded = node.value
        return node if is_literal(node.value) else self.statement(node)  # A docstring has to stay first.

    def rewrite_ImportFrom(self, node: ast.ImportFrom) -> ast.stmt:
        return node if node.module == "__future__" else self.statement(node)

    def rewrite_Assign(self, node: ast.Assign) -> ast.stmt:
        return self.statement(node, [name for target in node.targets for name in names_bound(target)])

    def rewrite_AnnAssign(self, node: ast.AnnAssign) -> ast.stmt:
        self.attributes.update(names_bound(node.target))
        return self.statement(node, names_bound(node.target)) if node.value else node

    def rewrite_AugAssign(self, node: ast.AugAssign) -> ast.stmt:
        if not isinstance(node.target, ast.Name):
            return self.statement(node)
        name = node.target.id
        before = self.visit(ast.copy_location(ast.Name(name, ast.Load()), node.target))
        entry = hook("enter", self.site("statement", node))
        after = hook("update", name, ast.Name(name, ast.Load()))
        return within(entry, [ast.Expr(before), self.parts(node), ast.Expr(after)], node)

    def rewrite_Return(self, node: ast.Return) -> ast.stmt:
        site = self.site("return", node)
        if node.value:
            node.value = hook("leave", hook("enter", site), self.visit(node.value))
        return node

    def rewrite_FunctionDef(self, node: Any) -> Any:
        kind = "coroutine" if isinstance(node, ast.AsyncFunctionDef) else "function"
        entry = hook("called", self.site(kind, node, node.name), variables(parameters(node)))
        start = 0 if ast.get_docstring(node, clean=False) is None else 1
        self.parts(node)
        node.body[start:] = [within(entry, node.body[start:], node)]
        return node

    rewrite_AsyncFunctionDef = rewrite_FunctionDef

    def rewrite_While(self, node: Any, *first: ast.stmt) -> ast.stmt:
        loop, turn = self.site("statement", node), self.site("turn", node)
        self.parts(node)
        node.body = [within(hook("enter", turn), [*first, *node.body], node)]
        return within(hook("enter", loop), [node], node)

    def rewrite_For(self, node: Any) -> ast.stmt:
        site = self.site("item", node.iter)
        loop = self.rewrite_While(node, ast.Expr(hook("item", site, variables(names_bound(node.target)))))
        node.iter = hook("iterate", site, node.iter)
        return loop

    rewrite_AsyncFor = rewrite_For

    def rewrite_Try(self, node: Any) -> Any:
        entry = hook("enter", self.site("statement", node))
        self.parts(node)
        node.body = [within(entry, node.body, node)]
        for handler in node.handlers:
            if handler.name:
                handler.body.insert(0, ast.Expr(hook("caught", variables([handler.name]))))
        return node

    rewrite_TryStar = rewrite_Try

    def rewrite_With(self, node: Any) -> Any:
        bound = [name for item in node.items for name in names_bound(item.optional_vars)]
        whole, body = self.site("statement", node), self.site("statement", node)
        self.parts(node)
        node.body = [ast.Expr(hook("bind", variables(bound))), within(hook("enter", body), node.body, node)]
        return within(hook("enter", whole), [node], node)

    rewrite_AsyncWith = rewrite_With

    def rewrite_match_case(self, node: Any) -> Any:
        captures = [getattr(part, "name", None) or getattr(part, "rest", None) for part in ast.walk(node.pattern)]
        bind = hook("capture", variables([name for name in captures if name]))
        self.parts(node)
        node.guard = ast.BoolOp(ast.And(), [bind, node.guard]) if node.guard else bind
        return node
