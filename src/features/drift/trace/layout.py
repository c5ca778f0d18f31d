"""Writes the statements of a cut program as text that prints its last one, in as few lines as it must."""

from __future__ import annotations

import ast

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

MOST_LINES = 10
LONGEST_INLINED = 60
BLOCKS = ("async ", "case ", "class ", "def ", "for ", "if ", "while ", "with ")
HANDLER = ["except Exception as error:", '    print(f"{type(error).__name__}: {error}")']


def lay_out(imports: list[str], statements: list[Any], last: Any, may_raise: bool) -> str | None:
    """None if it does not fit in `MOST_LINES`."""
    module = ast.Module([*statements, last if isinstance(last, ast.stmt) else ast.Expr(last)], [])
    inline_single_uses(ast.fix_missing_locations(module))
    *setup, ending = [ast.unparse(one) for one in module.body]
    if isinstance(last, ast.stmt):
        ending += '\nprint("no error")'
    elif isinstance(last, ast.Call) and getattr(last.func, "id", "") == "repr":
        ending = f"print({ending})"
    else:
        ending = f"print(repr({ending}))"
    final = ending.split("\n")
    if may_raise:
        final = ["try:", *("    " + line for line in final), *HANDLER]
    imports = sorted(imports, key=lambda one: one.startswith("from"))
    lines = [line for line in "\n".join([*imports, *setup, *final]).split("\n") if line.strip()]
    while len(lines) > MOST_LINES:
        if not join_two(lines):
            return None
    return "\n".join(lines) + "\n"


def inline_single_uses(module: Any) -> None:
    """Puts a short value in the place of its variable, if only the next statement reads it, and only once."""
    for index in reversed(range(len(module.body) - 1)):
        statement = module.body[index]
        if not isinstance(statement, ast.Assign) or not isinstance(statement.targets[0], ast.Name):
            continue
        name, value = statement.targets[0].id, statement.value
        uses = [node for node in ast.walk(module) if isinstance(node, ast.Name) and node.id == name]
        following = module.body[index + 1]
        if len(uses) == 2 and len(ast.unparse(value)) <= LONGEST_INLINED and not hasattr(following, "body"):
            use = next((one for one in ast.walk(following) if one in uses and isinstance(one.ctx, ast.Load)), None)
            if use:
                Replacer(use, value).visit(following)
                del module.body[index]


class Replacer(ast.NodeTransformer):
    def __init__(self, old: ast.AST, new: ast.AST) -> None:
        self.old, self.new = old, new

    def visit_Name(self, node: ast.Name) -> ast.AST:
        return self.new if node is self.old else node


def join_two(lines: list[str]) -> bool:
    """Saves one line, by joining two imports or by putting a body of one line after its colon."""
    depths = [len(line) - len(line.lstrip()) for line in lines] + [0]
    for index, (line, following) in enumerate(zip(lines, lines[1:])):
        if line.startswith("import ") and following.startswith("import "):
            joined = line + "," + following[len("import") :]
        elif line.endswith(":") and depths[index + 2] <= depths[index] and not following.lstrip().startswith(BLOCKS):
            joined = line + " " + following.lstrip()
        else:
            continue
        lines[index : index + 2] = [joined]
        return True
    return False
