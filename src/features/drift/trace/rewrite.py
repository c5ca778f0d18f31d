"""Rewrites a syntax tree so that it tells the recorder what each part of it does.

A file's sites are numbered in the order of this walk. It passes over the nodes that differ between
versions, so one site has one number on every Python. Python allows only 20 nested blocks, so
statements are marked by plain calls before and after them, and not wrapped in blocks.
"""

from __future__ import annotations

import _ast

from sites import Site, SourceFile, is_literal, name_of, names_bound, names_captured, parameters

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

RECORDER = "_failmap_"
OUTPUT_CALLS = {"print", "write", "dump", "exit", "SystemExit"}
# Annotations may be kept as text, or not be evaluated at all.
UNTRACED_FIELDS = {"annotation", "returns", "type_params", "pattern", "type", "ctx", "op"}
CONVERSIONS = {ord("r"): "repr", ord("s"): "str_", ord("a"): "ascii"}
MOST_WRAPPED_WITHS = 4
LOAD = _ast.Load()


class Rewriter:
    """Rewrites one file. Its sites join `sites`, which the hooks' first argument indexes."""

    def __init__(self, file: SourceFile, sites: list[Site], attributes: set[str]) -> None:
        self.file, self.sites, self.attributes = file, sites, attributes
        # The position of the nodes that are being made.
        self.at: dict[str, Any] = {}
        self.f_string: Any = None
        self.discarded: Any = None
        self.turn = self.withs = 0

    def site(self, kind: str, node: Any, name: str = "") -> int:
        # Before 3.12 the positions inside an f-string are wrong.
        self.sites.append(Site(self.file, kind, name, node, self.f_string or node))
        return len(self.sites) - 1

    def hook(self, method: str, *arguments: Any) -> Any:
        at = self.at
        nodes: Any = [one if isinstance(one, _ast.AST) else _ast.Constant(one, **at) for one in arguments]
        return _ast.Call(_ast.Attribute(_ast.Name(RECORDER, LOAD, **at), method, LOAD, **at), nodes, [], **at)

    def command(self, method: str, *arguments: Any) -> Any:
        return _ast.Expr(self.hook(method, *arguments), **self.at)

    def variables(self, names: list[str]) -> Any:
        at = self.at
        return _ast.Dict(
            [_ast.Constant(one, **at) for one in names], [_ast.Name(one, LOAD, **at) for one in names], **at
        )

    def within(self, entry: Any, body: list[Any]) -> Any:
        return _ast.With([_ast.withitem(entry, None)], body or [_ast.Pass(**self.at)], **self.at)

    def visit(self, node: Any) -> Any:
        """Returns a node, or for a statement a list of them."""
        method = getattr(self, "rewrite_" + type(node).__name__, None)
        if isinstance(node, _ast.expr):
            if is_literal(node):
                return node
            is_read = type(getattr(node, "ctx", LOAD)) is _ast.Load
            method = (method or self.expression) if is_read else self.target
        elif isinstance(node, _ast.stmt):
            method = method or self.statement
        if not hasattr(node, "lineno"):
            return (method or self.parts)(node)
        outer, line, column = self.at, node.lineno, node.col_offset
        self.at = {"lineno": line, "col_offset": column, "end_lineno": line, "end_col_offset": column}
        node = (method or self.parts)(node)
        self.at = outer
        return node

    def visit_all(self, items: list[Any]) -> list[Any]:
        visited: list[Any] = []
        for item in items:
            new = self.visit(item) if isinstance(item, _ast.AST) else item
            visited += new if type(new) is list else [new]
        return visited

    def parts(self, node: Any, *passed_over: str) -> Any:
        for field in node._fields:
            if field not in UNTRACED_FIELDS and field not in passed_over:
                value = getattr(node, field, None)
                if type(value) is list:
                    setattr(node, field, self.visit_all(value))
                elif isinstance(value, _ast.AST):
                    setattr(node, field, self.visit(value))
        return node

    rewrite_Starred = rewrite_Slice = rewrite_Match = parts
    rewrite_Global = rewrite_Nonlocal = rewrite_Pass = parts

    # Expressions.

    def traced(self, site: int, node: Any) -> Any:
        return self.hook("leave", self.hook("enter", site), node)

    def expression(self, node: Any) -> Any:
        return self.traced(self.site("value", node), self.parts(node))

    def operand(self, node: Any) -> Any:
        return self.hook("literal", node) if is_literal(node) else self.visit(node)

    def target(self, node: Any) -> Any:
        self.parts(node)
        if isinstance(node, _ast.Attribute):
            self.attributes.add(node.attr)
        if isinstance(node, (_ast.Attribute, _ast.Subscript)):
            node.value = self.hook("store_into", node.value, getattr(node, "attr", ""))
        return node

    def rewrite_Name(self, node: Any) -> Any:
        return self.hook("read", self.site("name", node, node.id), node)

    def rewrite_Attribute(self, node: Any) -> Any:
        site = self.site("attribute", node, node.attr)
        node.value = self.operand(node.value)
        return self.traced(site, node)

    def rewrite_NamedExpr(self, node: Any) -> Any:
        return self.traced(self.site("walrus", node, node.target.id), self.parts(node))

    def rewrite_Tuple(self, node: Any) -> Any:
        return self.parts(node) if any(type(part) is _ast.Slice for part in node.elts) else self.expression(node)

    def rewrite_BinOp(self, node: Any) -> Any:
        site = self.site("operator", node, type(node.op).__name__)
        node.left, node.right = self.operand(node.left), self.operand(node.right)
        return self.traced(site, node)

    def rewrite_UnaryOp(self, node: Any) -> Any:
        return self.traced(self.site("operator", node, type(node.op).__name__), self.parts(node))

    def condition(self, node: Any) -> Any:
        """An object decides its own truth, and that may change or raise."""
        if not isinstance(node, (_ast.Name, _ast.Attribute, _ast.Subscript, _ast.Call)):
            return self.visit(node)
        site = self.site("operator", node, "truth")
        yes, no = _ast.Constant(True, **self.at), _ast.Constant(False, **self.at)
        return self.traced(site, _ast.IfExp(self.visit(node), yes, no, **self.at))

    def rewrite_If(self, node: Any) -> Any:
        node.test = self.condition(node.test)
        return self.parts(node, "test")

    def rewrite_IfExp(self, node: Any) -> Any:
        return self.traced(self.site("value", node), self.rewrite_If(node))

    def rewrite_Compare(self, node: Any) -> Any:
        site = self.site("operator", node, type(node.ops[0]).__name__)
        node.left, node.comparators = self.operand(node.left), [self.operand(one) for one in node.comparators]
        return self.traced(site, node)

    def rewrite_Subscript(self, node: Any) -> Any:
        site = self.site("operator", node, "Subscript")
        node.value = self.operand(node.value)
        # On 3.8 an index sits in a node of its own.
        holder, field = (node.slice, "value") if type(node.slice).__name__ == "Index" else (node, "slice")
        setattr(holder, field, self.operand(getattr(holder, field)))
        return self.traced(site, node)

    def rewrite_Call(self, node: Any) -> Any:
        name = name_of(node)
        site = self.site(
            "output" if name in OUTPUT_CALLS else "command" if node is self.discarded else "call", node, name
        )
        self.sites[site].arity = 1 + len(node.args) + len(node.keywords)
        # A method is no value of its own: the call's operand is the object that has it.
        if type(node.func) is _ast.Attribute:
            self.sites[site].is_method = True
            node.func.value = self.operand(node.func.value)
        else:
            node.func = self.operand(node.func)
        node.args = [self.operand(one) for one in node.args]
        for keyword in node.keywords:
            keyword.value = self.operand(keyword.value)
        return self.traced(site, node)

    def rewrite_JoinedStr(self, node: Any) -> Any:
        site, outer = self.site("value", node), self.f_string
        self.f_string = outer or node
        self.parts(node)
        self.f_string = outer
        return self.traced(site, node)

    def rewrite_FormattedValue(self, node: Any) -> Any:
        """Each field is an event, since each may be formatted by another type."""
        conversion = CONVERSIONS.get(node.conversion)
        site = self.site("field", node, (conversion or "format").rstrip("_"))
        value = self.operand(node.value)
        spec = self.hook("literal", self.parts(node.format_spec)) if node.format_spec else ""
        text = self.hook("format", self.hook(conversion, value) if conversion else value, spec)
        return _ast.FormattedValue(self.traced(site, text), -1, None, **self.at)

    def rewrite_Interpolation(self, node: Any) -> Any:
        return self.parts(node, "format_spec")

    def rewrite_Lambda(self, node: Any) -> Any:
        entry = self.hook("called", self.site("lambda", node), self.variables(parameters(node)))
        self.parts(node)
        node.body = self.hook("leave", entry, node.body)
        return node

    def rewrite_Yield(self, node: Any) -> Any:
        site = self.site("pause", node)
        self.parts(node)
        node.value = self.hook("suspend", site, node.value)
        return self.hook("resume", self.hook("enter", site), node)

    rewrite_YieldFrom = rewrite_Await = rewrite_Yield

    def rewrite_comprehension(self, node: Any) -> Any:
        site = self.site("item", node.iter)
        self.parts(node)
        node.iter = self.hook("iterate", site, node.iter)
        node.ifs.insert(0, self.hook("item", site, self.variables(names_bound(node.target))))
        return node

    # Statements.

    def marked(self, site: int, body: list[Any], bound: list[str] | None = None) -> list[Any]:
        bind = [self.command("bind", self.variables(bound))] if bound else []
        return [self.command("enter", site), *body, *bind, self.command("end", site)]

    def statement(self, node: Any, bound: list[str] | None = None) -> Any:
        return self.marked(self.site("statement", node), [self.parts(node)], bound)

    def rewrite_Expr(self, node: Any) -> Any:
        self.discarded = node.value
        return self.parts(node)

    def rewrite_ImportFrom(self, node: Any) -> Any:
        if node.module == "__future__":
            return node
        names = [alias.asname or alias.name for alias in node.names if alias.name != "*"]
        return self.marked(self.site("import", node), [node], names)

    def rewrite_Assign(self, node: Any) -> Any:
        return self.statement(node, [name for target in node.targets for name in names_bound(target)])

    def rewrite_AnnAssign(self, node: Any) -> Any:
        self.attributes.update(names_bound(node.target))
        return self.statement(node, names_bound(node.target)) if node.value else node

    def rewrite_AugAssign(self, node: Any) -> Any:
        if type(node.target) is not _ast.Name:
            return self.statement(node)
        name = node.target.id
        site = self.site("update", node, type(node.op).__name__)
        before = self.hook("read", self.site("name", node.target, name), _ast.Name(name, LOAD, **self.at))
        node.value = self.operand(node.value)
        after = self.command("update", name, _ast.Name(name, LOAD, **self.at))
        return self.marked(site, [_ast.Expr(before, **self.at), node, after])

    def rewrite_Return(self, node: Any) -> Any:
        site = self.site("return", node)
        if node.value:
            node.value = self.traced(site, self.visit(node.value))
        return node

    def rewrite_ClassDef(self, node: Any) -> Any:
        return self.marked(self.site("definition", node), [self.parts(node)], [node.name])

    def rewrite_FunctionDef(self, node: Any) -> Any:
        definition = self.site("definition", node)
        kind = "coroutine" if type(node) is _ast.AsyncFunctionDef else "function"
        entry = self.hook("called", self.site(kind, node, node.name), self.variables(parameters(node)))
        # A docstring has to stay first.
        start = int(type(node.body[0]) is _ast.Expr and type(node.body[0].value) is _ast.Constant)
        self.parts(node)
        node.body[start:] = [self.within(entry, node.body[start:])]
        return self.marked(definition, [node], [node.name])

    rewrite_AsyncFunctionDef = rewrite_FunctionDef

    def rewrite_While(self, node: Any, *first: Any) -> Any:
        loop, outer, self.turn = self.site("statement", node), self.turn, self.site("turn", node)
        self.parts(node, "orelse")
        node.body = self.marked(self.turn, [*first, *node.body])
        self.turn = outer
        node.orelse = self.visit_all(node.orelse)
        return self.marked(loop, [node])

    def rewrite_For(self, node: Any) -> Any:
        site = self.site("item", node.iter)
        loop = self.rewrite_While(node, self.command("item", site, self.variables(names_bound(node.target))))
        node.iter = self.hook("iterate", site, node.iter)
        return loop

    rewrite_AsyncFor = rewrite_For

    def rewrite_Continue(self, node: Any) -> Any:
        return [self.command("end", self.turn), node]

    rewrite_Break = rewrite_Continue

    def rewrite_Try(self, node: Any) -> Any:
        site = self.site("statement", node)
        self.parts(node)
        node.body = self.marked(site, node.body)
        for handler in node.handlers:
            handler.body.insert(0, self.command("caught", site, self.variables([handler.name] if handler.name else [])))
        if node.finalbody:
            node.finalbody.insert(0, self.command("caught", site, self.variables([])))
        return node

    rewrite_TryStar = rewrite_Try

    def rewrite_With(self, node: Any) -> Any:
        bound = [name for item in node.items for name in names_bound(item.optional_vars)]
        whole, body = self.site("statement", node), self.site("statement", node)
        self.withs += 1
        self.parts(node)
        # Only a block sees an exception before the context manager can swallow it.
        inner = [self.within(self.hook("enter", body), node.body)] if self.withs <= MOST_WRAPPED_WITHS else node.body
        self.withs -= 1
        node.body = [self.command("bind", self.variables(bound)), *inner]
        return self.marked(whole, [node])

    rewrite_AsyncWith = rewrite_With

    def rewrite_match_case(self, node: Any) -> Any:
        bind = self.hook("capture", self.variables(names_captured(node.pattern)))
        self.parts(node)
        node.guard = _ast.BoolOp(_ast.And(), [bind, node.guard], **self.at) if node.guard else bind
        return node
