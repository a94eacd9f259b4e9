"""The page's ES modules, as one inline script.

A browser imports a module only from an address. The page is one file, and its security policy allows one script, by
its hash. So each module becomes a function, which keeps its scope, and returns its exports.
"""

import re
from collections.abc import Callable
from graphlib import TopologicalSorter

# The linter allows no other forms.
_IMPORT = re.compile(r'^import \{([^}]*)\} from "\./(\w+\.js)";', re.MULTILINE)
_EXPORT = re.compile(r"^export ((?:const|class|function|async function) (\w+))", re.MULTILINE)


def inline_script(entry: str, read: Callable[[str], str]) -> str:
    """The module `entry` and all that it imports, each after those that it needs. Imports may form no circle."""
    sources: dict[str, str] = {}
    order: TopologicalSorter[str] = TopologicalSorter()
    waiting = [entry]
    while waiting:
        name = waiting.pop()
        if name not in sources:
            sources[name] = read(name)
            imported = [file for _, file in _IMPORT.findall(sources[name])]
            order.add(name, *imported)
            waiting += imported
    modules = [f'modules["{name}"] = {_scoped(sources[name])};' for name in order.static_order()]
    return "\n".join(['"use strict";', "const modules = {};", *modules])


def _scoped(source: str) -> str:
    exports = ", ".join(name for _, name in _EXPORT.findall(source))
    body = _EXPORT.sub(r"\1", _IMPORT.sub(_destructured, source))
    return f"(function () {{\n{body}\nreturn {{ {exports} }};\n}})()"


def _destructured(statement: re.Match[str]) -> str:
    names, file = statement.groups()
    return f'const {{{names.replace(" as ", ": ")}}} = modules["{file}"];'
