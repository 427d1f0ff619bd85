"""The manual's reference tables say what the code declares, and its links lead somewhere."""

import inspect
import re
import runpy
from pathlib import Path

from furuta_ros import api
from furuta_ros.analysis.verdict import MEANINGS, Code
from furuta_ros.cli.terms import SCORES
from furuta_ros.contract import Scores
from furuta_ros.nodes import topics

ROOT = Path(__file__).parents[1]


def section(page, heading):
    return (ROOT / "docs" / page).read_text().split(f"## {heading}\n")[1].split("\n## ")[0]


def first_table(text):
    return re.search(r"(^\| `.*\n)+", text, re.MULTILINE)[0].splitlines()


def test_the_generated_page_is_current():
    text = runpy.run_path(str(ROOT / "docs/generate.py"))["page"]()
    assert (ROOT / "docs/reference.md").read_text() == text, "run `make docs`"


def test_every_score_and_verdict_is_explained():
    assert set(SCORES) == set(Scores._fields) - {"episodes"}
    assert set(MEANINGS) == set(Code)


def test_every_topic_is_listed_with_its_type():
    listed = [re.findall(r"`([\w/]+)`", row) for row in first_table(section("graph.md", "Topics"))]
    assert [(name, kind.split("/")[-1]) for name, kind, *_ in listed] == [
        (topic.name, topic.type.__name__) for topic in topics.ALL
    ]


def test_every_link_leads_to_a_file_and_heading():
    for page in (*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")):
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


def test_the_api_s_page_lists_every_name_and_argument():
    page = (ROOT / "docs" / "api.md").read_text()
    for name, member in vars(api).items():
        if callable(member):
            arguments = inspect.signature(member).parameters if inspect.isfunction(member) else ()
            assert f"`{name}" in page and all(argument in page for argument in arguments), name


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert all(f"(docs/{page.name})" in readme for page in ROOT.glob("docs/*.md"))


def test_what_may_load_onnxruntime_without_us_switches_its_telemetry_off_first():
    for path in (ROOT / "docs" / "research.md", ROOT / "examples" / "train_ppo.py"):
        before = re.split(r"import onnxruntime|torch\.onnx\.export\(", path.read_text())[0]
        assert 'os.environ["ORT_DISABLE_TELEMETRY"] = "1"' in before
