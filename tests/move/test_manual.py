"""The examples of docs/versions.md do what the page says."""

import pytest

from tests.support.pages import blocks, texts

PAGE = "docs/versions.md"
EDITS = [(block.text, block.shown["text"].strip()) for block in blocks(PAGE, "diff")]
assert EDITS


def side(diff, mark):
    body = "\n".join(line[1:] for line in diff.splitlines() if line[0] in (" ", mark))
    return f"""struct Order {{ cents: Int = 1200; }}
impl Flow<Int> for Order {{ fn run() -> Int {{ {body} }} }}
step fn charge(cents: Int) -> Int {{ return cents; }}
step fn notify(text: String) {{}}"""


@pytest.mark.parametrize(("diff", "verdict"), EDITS, ids=range(len(EDITS)))
def test_an_edit_gets_the_verdict_shown(site, diff, verdict):
    old = site.deploy(side(diff, "-"))["version"]
    site.start("Order", "o")
    report = site.deploy(side(diff, "+"))
    said = ["moves"] * report["moves"] + [f"stays: {stay['reason']}" for stay in report["stays"]]
    assert said == [verdict]
    site.advance(24 * 30)
    assert site.get("o")["version"] == (report["version"] if verdict == "moves" else old)


def test_the_migration_runs(site):
    old, new = texts(PAGE, "qi")
    site.deploy(old)
    site.start("Order", "o")
    version = site.deploy(new)["version"]
    site.advance(24 * 3)
    assert (site.get("o")["version"], site.get("o")["result"]) == (version, 1200)
