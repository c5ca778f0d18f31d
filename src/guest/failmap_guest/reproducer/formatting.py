"""Formats the statements of a reproducer as a short program that prints the value of the last one."""

from __future__ import annotations

import ast

MAX_LINES = 10
MAX_INLINED_LENGTH = 60
BLOCKS = ("async ", "case ", "class ", "def ", "for ", "if ", "while ", "with ")
HANDLER = ["except Exception as error:", '    print(f"{type(error).__name__}: {error}")']


def format_program(
    imports: list[str], statements: list[ast.stmt], last: ast.stmt | ast.expr, may_raise: bool
) -> str | None:
    """Returns None if the program does not fit in `MAX_LINES`."""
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
    while len(lines) > MAX_LINES:
        if not join_two(lines):
            return None
    return "\n".join(lines) + "\n"


def inline_single_uses(module: ast.Module) -> None:
    """Puts a short value in the place of its variable, if only the next statement reads it, and only once."""
    for index in reversed(range(len(module.body) - 1)):
        statement = module.body[index]
        if not isinstance(statement, ast.Assign) or not isinstance(statement.targets[0], ast.Name):
            continue
        name, value = statement.targets[0].id, statement.value
        uses = [node for node in ast.walk(module) if isinstance(node, ast.Name) and node.id == name]
        following = module.body[index + 1]
        if len(uses) == 2 and len(ast.unparse(value)) <= MAX_INLINED_LENGTH and not hasattr(following, "body"):
            use = next((one for one in uses if isinstance(one.ctx, ast.Load) and one in ast.walk(following)), None)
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
