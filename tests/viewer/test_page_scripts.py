"""The page's modules, joined into one script, behave as modules do."""

from graphlib import CycleError
from pathlib import Path

import pytest

from benchmarks.inputs import ROOT
from protodump.viewer.page import document
from protodump.viewer.scripts import inline_script
from tests.support.running import need, run

MODULES = {
    "main.js": """
import { Greeter, later as soon } from "./greeter.js";
import {
  NAME,
  shout,
} from "./words.js";
const secret = "main's";
soon().then((word) => console.log(new Greeter().greet(), shout(NAME), word, secret, typeof hidden));
""",
    "greeter.js": """
import { NAME } from "./words.js";
const secret = `hello ${NAME}`;
export class Greeter {
  greet() { return secret; }
}
export async function later() { return "export const late"; }
// No line end follows this comment.""",
    "words.js": """
console.log("loaded");
function hidden(text) { return text.toUpperCase(); }
export const NAME = "world";
export function shout(text) { return hidden(text); }
""",
}


@pytest.mark.external
def test_the_joined_script_prints_what_the_modules_print():
    for name, source in MODULES.items():
        Path(name).write_text(source)
    Path("package.json").write_text('{"type": "module"}')
    Path("joined.cjs").write_text(inline_script("main.js", MODULES.__getitem__))
    for script in ("main.js", "joined.cjs"):
        assert run(need("node"), script).out == "loaded\nhello world WORLD export const late main's undefined\n"


def test_a_circle_of_imports_is_refused():
    modules = {"a.js": 'import { b } from "./b.js";', "b.js": 'import { a } from "./a.js";'}
    with pytest.raises(CycleError):
        inline_script("a.js", modules.__getitem__)


def test_the_page_holds_each_script_once():
    page = document({"names": ["model"]})
    scripts = list(ROOT.glob("protodump/viewer/assets/*.js"))
    assert scripts
    for script in scripts:
        assert page.count(f'modules["{script.name}"] = ') == 1, script.name
