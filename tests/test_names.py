"""A name in the source says what it holds, and holds one thing."""

import ast
from collections import defaultdict

from support import ROOT

PACKAGE = ROOT / "src" / "tallygram"
MODULES = {
    path.relative_to(PACKAGE).as_posix(): ast.parse(path.read_bytes())
    for path in PACKAGE.rglob("*.py")
}
# Their classes are named by others: by KenLM's module, and by the service's published schema.
NAMED_OUTSIDE = {"kenlm.py", "service/requests.py", "service/results.py"}


def nodes(kind):
    return [
        (name, node)
        for name, tree in MODULES.items()
        for node in ast.walk(tree)
        if isinstance(node, kind)
    ]


def test_every_kernel_has_a_docstring():
    kernels = {
        f"{name}: {node.name}": ast.get_docstring(node)
        for name, node in nodes(ast.FunctionDef)
        if {"kernel", "allocating_kernel"} & set(map(ast.unparse, node.decorator_list))
    }
    assert len(kernels) > 30
    assert [name for name, docstring in kernels.items() if not docstring] == []


def test_every_module_opens_with_what_it_holds():
    assert {name for name, tree in MODULES.items() if not ast.get_docstring(tree)} <= {
        "__main__.py"
    }


def test_no_name_is_given_to_two_classes():
    homes = defaultdict(list)
    for name, node in nodes(ast.ClassDef):
        if name not in NAMED_OUTSIDE:
            homes[node.name].append(name)
    assert {name: modules for name, modules in homes.items() if len(modules) > 1} == {}
