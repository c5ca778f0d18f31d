"""Rewrites a syntax tree so that it tells the recorder what each part of it does.

A file's sites are numbered in the order of this walk. It skips the nodes that differ between
versions, so one site has one number on every Python. Python allows only 20 nested blocks, so
statements are marked by plain calls before and after them, and not wrapped in blocks.
"""

from __future__ import annotations

import _ast

from .sites import Site, SourceFile, is_literal, name_of, names_bound, names_captured, parameters

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any, TypedDict, TypeVar

    Node = TypeVar("Node", bound=_ast.AST)
    Conditional = TypeVar("Conditional", _ast.If, _ast.IfExp)
    Statements = list[_ast.stmt]

    class Position(TypedDict):
        lineno: int
        col_offset: int
        end_lineno: int
        end_col_offset: int


RECORDER = "_failmap_"
OUTPUT_CALLS = {"print", "write", "dump", "exit", "SystemExit"}
# Annotations may be kept as text, or not be evaluated at all.
UNTRACED_FIELDS = {"annotation", "returns", "type_params", "pattern", "type", "ctx", "op"}
CONVERSIONS = {ord("r"): "repr", ord("s"): "str_", ord("a"): "ascii"}
MAX_WRAPPED_WITHS = 4
LOAD = _ast.Load()


class Rewriter:
    """Rewrites one file. Its sites are appended to `sites`, and a hook names a site by its index there."""

    def __init__(self, file: SourceFile, sites: list[Site], attributes: set[str]) -> None:
        self.file, self.sites, self.attributes = file, sites, attributes
        # The position of the nodes that are being made.
        self.position: Position = {"lineno": 1, "col_offset": 0, "end_lineno": 1, "end_col_offset": 0}
        self.f_string: _ast.expr | None = None
        # The expression of the latest expression statement, whose value is not used.
        self.discarded: _ast.expr | None = None
        self.iteration_site = self.with_depth = 0

    def site(self, kind: str, node: _ast.expr | _ast.stmt, name: str = "") -> int:
        # Before 3.12 the positions inside an f-string are wrong.
        self.sites.append(Site(self.file, kind, name, node, self.f_string or node))
        return len(self.sites) - 1

    def hook(self, method: str, *arguments: _ast.expr | int | str | None) -> _ast.expr:
        position = self.position
        nodes = [one if isinstance(one, _ast.expr) else _ast.Constant(one, **position) for one in arguments]
        return _ast.Call(
            _ast.Attribute(_ast.Name(RECORDER, LOAD, **position), method, LOAD, **position), nodes, [], **position
        )

    def hook_statement(self, method: str, *arguments: _ast.expr | int | str) -> _ast.stmt:
        return _ast.Expr(self.hook(method, *arguments), **self.position)

    def variables(self, names: list[str]) -> _ast.expr:
        position = self.position
        return _ast.Dict(
            [_ast.Constant(one, **position) for one in names],
            [_ast.Name(one, LOAD, **position) for one in names],
            **position,
        )

    def with_block(self, entry: _ast.expr, body: Statements) -> _ast.stmt:
        return _ast.With([_ast.withitem(entry, None)], body or [_ast.Pass(**self.position)], **self.position)

    def visit(self, node: _ast.AST) -> Any:
        """Calls the `rewrite_` method for the node's type. A statement may become a list of statements."""
        method = getattr(self, "rewrite_" + type(node).__name__, None)
        if isinstance(node, _ast.expr):
            if is_literal(node):
                return node
            is_read = type(getattr(node, "ctx", LOAD)) is _ast.Load
            method = (method or self.expression) if is_read else self.target
        elif isinstance(node, _ast.stmt):
            method = method or self.statement
        if not hasattr(node, "lineno") or not hasattr(node, "col_offset"):
            return (method or self.visit_children)(node)
        outer, line, column = self.position, node.lineno, node.col_offset
        self.position = {"lineno": line, "col_offset": column, "end_lineno": line, "end_col_offset": column}
        rewritten = (method or self.visit_children)(node)
        self.position = outer
        return rewritten

    def visit_all(self, items: Sequence[Node]) -> list[Node]:
        visited: list[Node] = []
        for item in items:
            new = self.visit(item) if isinstance(item, _ast.AST) else item
            visited += new if type(new) is list else [new]
        return visited

    def visit_children(self, node: Node, *skipped: str) -> Node:
        for field in node._fields:
            if field not in UNTRACED_FIELDS and field not in skipped:
                value = getattr(node, field, None)
                if type(value) is list:
                    setattr(node, field, self.visit_all(value))
                elif isinstance(value, _ast.AST):
                    setattr(node, field, self.visit(value))
        return node

    rewrite_Starred = rewrite_Slice = rewrite_Match = visit_children
    rewrite_Global = rewrite_Nonlocal = rewrite_Pass = visit_children

    def bracket_module(self, tree: _ast.Module) -> _ast.Module:
        """Rewrites an imported module, whose whole run is one event."""
        site = self.site("module", _ast.Pass(**self.position))
        self.visit_children(tree)
        # A docstring and imports from `__future__` have to stay first.
        start = 0
        for node in tree.body:
            is_text = type(node) is _ast.Expr and type(node.value) is _ast.Constant
            if not is_text and getattr(node, "module", None) != "__future__":
                break
            start += 1
        tree.body[start:] = self.bracketed(site, tree.body[start:])
        return tree

    # Expressions.

    def wrap(self, site: int, node: _ast.expr) -> _ast.expr:
        return self.hook("leave", self.hook("enter", site), node)

    def expression(self, node: _ast.expr) -> _ast.expr:
        return self.wrap(self.site("value", node), self.visit_children(node))

    def operand(self, node: _ast.expr) -> _ast.expr:
        rewritten: _ast.expr = self.hook("literal", node) if is_literal(node) else self.visit(node)
        return rewritten

    def target(self, node: _ast.expr) -> _ast.expr:
        self.visit_children(node)
        if isinstance(node, _ast.Attribute):
            self.attributes.add(node.attr)
        if isinstance(node, (_ast.Attribute, _ast.Subscript)):
            node.value = self.hook("store_into", node.value, getattr(node, "attr", ""))
        return node

    def rewrite_Name(self, node: _ast.Name) -> _ast.expr:
        return self.hook("read", self.site("name", node, node.id), node)

    def rewrite_Attribute(self, node: _ast.Attribute) -> _ast.expr:
        site = self.site("attribute", node, node.attr)
        node.value = self.operand(node.value)
        return self.wrap(site, node)

    def rewrite_NamedExpr(self, node: _ast.NamedExpr) -> _ast.expr:
        return self.wrap(self.site("walrus", node, node.target.id), self.visit_children(node))

    def rewrite_Tuple(self, node: _ast.Tuple) -> _ast.expr:
        return (
            self.visit_children(node) if any(type(part) is _ast.Slice for part in node.elts) else self.expression(node)
        )

    def rewrite_BinOp(self, node: _ast.BinOp) -> _ast.expr:
        site = self.site("operator", node, type(node.op).__name__)
        node.left, node.right = self.operand(node.left), self.operand(node.right)
        return self.wrap(site, node)

    def rewrite_UnaryOp(self, node: _ast.UnaryOp) -> _ast.expr:
        return self.wrap(self.site("operator", node, type(node.op).__name__), self.visit_children(node))

    def condition(self, node: _ast.expr) -> _ast.expr:
        """Testing an object's truth runs its code, whose result may change or raise, so the test is an event too."""
        if not isinstance(node, (_ast.Name, _ast.Attribute, _ast.Subscript, _ast.Call)):
            rewritten: _ast.expr = self.visit(node)
            return rewritten
        site = self.site("operator", node, "truth")
        yes, no = _ast.Constant(True, **self.position), _ast.Constant(False, **self.position)
        return self.wrap(site, _ast.IfExp(self.visit(node), yes, no, **self.position))

    def rewrite_If(self, node: Conditional) -> Conditional:
        node.test = self.condition(node.test)
        return self.visit_children(node, "test")

    def rewrite_IfExp(self, node: _ast.IfExp) -> _ast.expr:
        return self.wrap(self.site("value", node), self.rewrite_If(node))

    def rewrite_Compare(self, node: _ast.Compare) -> _ast.expr:
        site = self.site("operator", node, type(node.ops[0]).__name__)
        node.left, node.comparators = self.operand(node.left), [self.operand(one) for one in node.comparators]
        return self.wrap(site, node)

    def rewrite_Subscript(self, node: _ast.Subscript) -> _ast.expr:
        site = self.site("operator", node, "Subscript")
        node.value = self.operand(node.value)
        # On 3.8 an index sits in a node of its own.
        owner, field = (node.slice, "value") if type(node.slice).__name__ == "Index" else (node, "slice")
        setattr(owner, field, self.operand(getattr(owner, field)))
        return self.wrap(site, node)

    def rewrite_Call(self, node: _ast.Call) -> _ast.expr:
        name = name_of(node)
        site = self.site(
            "output" if name in OUTPUT_CALLS else "discarded call" if node is self.discarded else "call", node, name
        )
        self.sites[site].arity = 1 + len(node.args) + len(node.keywords)
        # A method is not logged as a value. The call's first operand is the object that has the method.
        if type(node.func) is _ast.Attribute:
            self.sites[site].is_method = True
            node.func.value = self.operand(node.func.value)
        else:
            node.func = self.operand(node.func)
        node.args = [self.operand(one) for one in node.args]
        for keyword in node.keywords:
            keyword.value = self.operand(keyword.value)
        return self.wrap(site, node)

    def rewrite_JoinedStr(self, node: _ast.JoinedStr) -> _ast.expr:
        site, outer = self.site("value", node), self.f_string
        self.f_string = outer or node
        self.visit_children(node)
        self.f_string = outer
        return self.wrap(site, node)

    def rewrite_FormattedValue(self, node: _ast.FormattedValue) -> _ast.expr:
        """Each field is an event, since each may be formatted by another type."""
        conversion = CONVERSIONS.get(node.conversion)
        site = self.site("field", node, (conversion or "format").rstrip("_"))
        value = self.operand(node.value)
        spec = self.hook("literal", self.visit_children(node.format_spec)) if node.format_spec else ""
        text = self.hook("format", self.hook(conversion, value) if conversion else value, spec)
        return _ast.FormattedValue(self.wrap(site, text), -1, None, **self.position)

    def rewrite_Interpolation(self, node: _ast.expr) -> _ast.expr:
        return self.visit_children(node, "format_spec")

    def rewrite_Lambda(self, node: _ast.Lambda) -> _ast.expr:
        entry = self.hook("called", self.site("lambda", node), self.variables(parameters(node)))
        self.visit_children(node)
        node.body = self.hook("leave", entry, node.body)
        return node

    def rewrite_Yield(self, node: _ast.Yield | _ast.YieldFrom | _ast.Await) -> _ast.expr:
        site = self.site("suspension", node)
        self.visit_children(node)
        node.value = self.hook("suspend", site, node.value)
        return self.hook("resume", self.hook("enter", site), node)

    rewrite_YieldFrom = rewrite_Await = rewrite_Yield

    def rewrite_comprehension(self, node: _ast.comprehension) -> _ast.comprehension:
        site = self.site("item", node.iter)
        self.visit_children(node)
        node.iter = self.hook("iterate", site, node.iter)
        node.ifs.insert(0, self.hook("item", site, self.variables(names_bound(node.target))))
        return node

    # Statements.

    def bracketed(self, site: int, body: Statements, bound: list[str] | None = None) -> Statements:
        bind = [self.hook_statement("bind", self.variables(bound))] if bound else []
        return [self.hook_statement("enter", site), *body, *bind, self.hook_statement("end", site)]

    def statement(self, node: _ast.stmt, bound: list[str] | None = None) -> Statements:
        return self.bracketed(self.site("statement", node), [self.visit_children(node)], bound)

    def rewrite_Expr(self, node: _ast.Expr) -> _ast.stmt:
        self.discarded = node.value
        return self.visit_children(node)

    def rewrite_ImportFrom(self, node: _ast.ImportFrom) -> Statements:
        if node.module == "__future__":
            return [node]
        names = [alias.asname or alias.name for alias in node.names if alias.name != "*"]
        return self.bracketed(self.site("import", node), [node], names)

    def rewrite_Assign(self, node: _ast.Assign) -> Statements:
        return self.statement(node, [name for target in node.targets for name in names_bound(target)])

    def rewrite_AnnAssign(self, node: _ast.AnnAssign) -> Statements:
        self.attributes.update(names_bound(node.target))
        return self.statement(node, names_bound(node.target)) if node.value else [node]

    def rewrite_AugAssign(self, node: _ast.AugAssign) -> Statements:
        if type(node.target) is not _ast.Name:
            return self.statement(node)
        name = node.target.id
        site = self.site("update", node, type(node.op).__name__)
        before = self.hook("read", self.site("name", node.target, name), _ast.Name(name, LOAD, **self.position))
        node.value = self.operand(node.value)
        after = self.hook_statement("update", name, _ast.Name(name, LOAD, **self.position))
        return self.bracketed(site, [_ast.Expr(before, **self.position), node, after])

    def rewrite_Return(self, node: _ast.Return) -> _ast.stmt:
        site = self.site("return", node)
        if node.value:
            node.value = self.wrap(site, self.visit(node.value))
        return node

    def rewrite_ClassDef(self, node: _ast.ClassDef) -> Statements:
        return self.bracketed(self.site("definition", node), [self.visit_children(node)], [node.name])

    def rewrite_FunctionDef(self, node: _ast.FunctionDef | _ast.AsyncFunctionDef) -> Statements:
        definition = self.site("definition", node)
        kind = "coroutine" if type(node) is _ast.AsyncFunctionDef else "function"
        entry = self.hook("called", self.site(kind, node, node.name), self.variables(parameters(node)))
        # A docstring has to stay first.
        start = int(type(node.body[0]) is _ast.Expr and type(node.body[0].value) is _ast.Constant)
        self.visit_children(node)
        node.body[start:] = [self.with_block(entry, node.body[start:])]
        return self.bracketed(definition, [node], [node.name])

    rewrite_AsyncFunctionDef = rewrite_FunctionDef

    def rewrite_While(self, node: _ast.While | _ast.For | _ast.AsyncFor, *first: _ast.stmt) -> Statements:
        loop, outer, self.iteration_site = (
            self.site("statement", node),
            self.iteration_site,
            self.site("iteration", node),
        )
        self.visit_children(node, "orelse")
        node.body = self.bracketed(self.iteration_site, [*first, *node.body])
        self.iteration_site = outer
        node.orelse = self.visit_all(node.orelse)
        return self.bracketed(loop, [node])

    def rewrite_For(self, node: _ast.For | _ast.AsyncFor) -> Statements:
        site = self.site("item", node.iter)
        loop = self.rewrite_While(node, self.hook_statement("item", site, self.variables(names_bound(node.target))))
        node.iter = self.hook("iterate", site, node.iter)
        return loop

    rewrite_AsyncFor = rewrite_For

    def rewrite_Continue(self, node: _ast.Continue | _ast.Break) -> Statements:
        return [self.hook_statement("end", self.iteration_site), node]

    rewrite_Break = rewrite_Continue

    def rewrite_Try(self, node: _ast.Try | _ast.TryStar) -> _ast.stmt:
        site = self.site("statement", node)
        self.visit_children(node)
        node.body = self.bracketed(site, node.body)
        for handler in node.handlers:
            handler.body.insert(
                0, self.hook_statement("caught", site, self.variables([handler.name] if handler.name else []))
            )
        if node.finalbody:
            node.finalbody.insert(0, self.hook_statement("caught", site, self.variables([])))
        return node

    rewrite_TryStar = rewrite_Try

    def rewrite_With(self, node: _ast.With | _ast.AsyncWith) -> Statements:
        bound = [name for item in node.items for name in names_bound(item.optional_vars)]
        whole, body = self.site("statement", node), self.site("statement", node)
        self.with_depth += 1
        self.visit_children(node)
        # Only a block sees an exception before the context manager can swallow it.
        inner = (
            [self.with_block(self.hook("enter", body), node.body)]
            if self.with_depth <= MAX_WRAPPED_WITHS
            else node.body
        )
        self.with_depth -= 1
        node.body = [self.hook_statement("bind", self.variables(bound)), *inner]
        return self.bracketed(whole, [node])

    rewrite_AsyncWith = rewrite_With

    def rewrite_match_case(self, node: _ast.match_case) -> _ast.match_case:
        bind = self.hook("capture", self.variables(names_captured(node.pattern)))
        self.visit_children(node)
        node.guard = _ast.BoolOp(_ast.And(), [bind, node.guard], **self.position) if node.guard else bind
        return node
