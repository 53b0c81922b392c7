import ast
from importlib import import_module
from inspect import signature
from pathlib import Path

import geotell.cli


def test_every_option_is_used_or_passed_on():
    """`options_for` goes by name, so renaming one side would drop an option unnoticed."""
    checked = 0
    for path in Path(geotell.cli.__file__).parent.glob("[a-z]*.py"):
        module = import_module(f"geotell.cli.{path.stem}")
        for function in ast.parse(path.read_text()).body:
            nodes, scope = list(ast.walk(function)), dict(vars(module))
            calls = [node for node in nodes if isinstance(node, ast.Call)]
            if targets := [c.args[0] for c in calls if ast.unparse(c.func) == "options_for"]:
                for node in nodes:
                    if isinstance(node, ast.ImportFrom):
                        exec(ast.unparse(node), scope)
                used = {node.id for node in nodes if isinstance(node, ast.Name)}
                for target in targets:
                    found = eval(ast.unparse(target), scope)
                    used.update(getattr(found, "__dataclass_fields__", ()))
                    used.update(signature(found).parameters)
                assert {each.arg for each in function.args.args} <= used, function.name
                checked += 1
    assert checked >= 15
