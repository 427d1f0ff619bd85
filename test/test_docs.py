"""The manual's reference tables say what the code declares, and its links lead somewhere."""

import inspect
import re
from pathlib import Path

import pytest

from furuta_ros import api
from furuta_ros.contract.rig_file import RigParams
from furuta_ros.contract.settings import Contract
from furuta_ros.contract.training_settings import TrainingSettings
from furuta_ros.emulator.flaws import Flaws
from furuta_ros.graph.arguments import NodeParameters
from furuta_ros.nodes import topics
from furuta_ros.policy import choose_policy

ROOT = Path(__file__).parents[1]


def section(page, heading):
    return (ROOT / "docs" / page).read_text().split(f"## {heading}\n")[1].split("\n## ")[0]


def first_table(text):
    return re.search(r"(^\| `.*\n)+", text, re.MULTILINE)[0].splitlines()


def reference(model):
    """A page's table of `model`. After changing a key, paste what the failing test prints."""
    rows = []
    for key, schema in model.model_json_schema()["properties"].items():
        kind = schema.get("anyOf", [schema])[0]
        values = {"boolean": "true, false", "string": "text"}.get(kind["type"])
        if "enum" in kind:
            values = ", ".join(kind["enum"])
        values = values or f"{kind.get('minimum', 'over 0')} to {kind['maximum']}"
        default = "" if schema["default"] is None else str(schema["default"]).lower()
        rows.append(f"| `{key}` | {default} | {values} | {schema['description']} |")
    return rows


@pytest.mark.parametrize(
    ("page", "heading", "model"),
    [
        ("graph.md", "Launch arguments", NodeParameters),
        ("contract.md", "Settings", Contract),
        ("firmware.md", "Flaws of cheap parts", Flaws),
        ("training.md", "The recipe's settings", TrainingSettings),
        ("twin.md", "The rig file", RigParams),
    ],
)
def test_every_key_is_listed_as_declared(page, heading, model):
    print("\n".join(reference(model)))
    assert first_table(section(page, heading)) == reference(model)


def test_every_topic_is_listed_with_its_type():
    listed = [re.findall(r"`([\w/]+)`", row) for row in first_table(section("graph.md", "Topics"))]
    assert [(name, kind.split("/")[-1]) for name, kind, *_ in listed] == [
        (topic.name, topic.type.__name__) for topic in topics.ALL
    ]


def test_every_link_leads_to_a_file_and_heading():
    for page in (ROOT / "README.md", *ROOT.glob("docs/*.md")):
        for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / name if name else page
            assert target.exists(), f"{page.name} links to {name}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
                slugs = [re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings]
                assert anchor in slugs, f"{page.name} links to {name}#{anchor}"


def test_the_manual_shows_the_lqr_example_as_it_is():
    code = (ROOT / "examples" / "lqr.py").read_text().split('"""')[2].strip()
    assert code in (ROOT / "docs" / "controllers.md").read_text()


def test_the_classical_gains_are_listed_as_declared():
    rows = [
        f"| `{name}` | {gain.default:g} | {gain.low:g} to {gain.high:g} | {gain.description} |"
        for name, gain in choose_policy("classical", RigParams(), {}).gains.items()
    ]
    print("\n".join(rows))
    assert first_table(section("controllers.md", "The classical controller")) == rows


def test_the_api_s_page_lists_every_name_and_argument():
    page = (ROOT / "docs" / "api.md").read_text()
    for name, member in vars(api).items():
        if callable(member):
            arguments = inspect.signature(member).parameters if inspect.isfunction(member) else ()
            assert f"`{name}" in page and all(argument in page for argument in arguments), name
