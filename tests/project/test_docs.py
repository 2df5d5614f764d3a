"""The manual's examples run, its commands exist, and its links lead somewhere."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from sluicegate.cli.main import _parser
from sluicegate.config import Builder, load_config
from sluicegate.config.policy import Policy, default_policy
from sluicegate.wire.dialects import DIALECTS
from support.programs import needs

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(*languages):
    return [
        pytest.param(code, id=f"{page.stem}-{number}")
        for page in PAGES
        for number, (language, code) in enumerate(
            re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)
        )
        if language in languages
    ]


CONFIGURATIONS = [each for each in blocks("yaml") if each.values[0].startswith("# sluicegate.yaml")]


@pytest.mark.parametrize("code", CONFIGURATIONS)
def test_configurations_load(code, monkeypatch):
    for variable in re.findall(r"_env: (\w+)", code):
        monkeypatch.setenv(variable, f"value-of-{variable}")
    Path("sluicegate.yaml").write_text(code)
    config = load_config("sluicegate.yaml")
    # These name files or downloads that only their user has, so they can be parsed but not built.
    if not re.search(r"use: (classifier|huang)|weights:|template:", code):
        build = Builder(config)
        assert all(build.guard(name) and build.judges(name) is not None for name in config.policies)


@pytest.mark.parametrize("code", blocks("python"))
def test_python_runs(code):
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("code", blocks("bash", "sh", "console"))
def test_commands_parse(code):
    for line in re.findall(r"^(?:\$ )?sluicegate (.*)", code.replace("\\\n", " "), re.MULTILINE):
        words = shlex.split(re.split(r" [|>&]", line)[0], comments=True)
        assert _parser(words).parse_args(words).run_command


@needs("bash", "curl")
def test_the_quick_start_gives_a_reply_a_block_and_verdicts(serve):
    (script,) = (each.values[0] for each in blocks("bash") if "ask()" in each.values[0])
    script = script.replace("localhost:8080", f"localhost:{serve().port}")
    script = script.replace("sleep 1;", "until curl -s $url/$id | grep -q done; do sleep .1; done;")
    script = f"url={re.search(r'localhost:[0-9]+', script)[0]}/v1/verdicts\n{script}"
    output = subprocess.run(
        ["bash", "-c", script], capture_output=True, text=True, timeout=60
    ).stdout
    assert re.findall(r"HTTP/1.1 (\d+)", output) == ["200", "400"]
    assert all(part in output for part in ("Hello there.", "content_filter", '"judge":"refusal"'))


def test_the_documented_default_policy_is_the_real_one():
    first = next(each for each in CONFIGURATIONS if each.id.startswith("policies"))
    assert Policy(**yaml.safe_load(first.values[0])["policies"]["default"]) == default_policy()


def test_every_refused_field_is_documented():
    page = (ROOT / "docs/api.md").read_text()
    assert [name for d in DIALECTS.values() for name in d.refused if f"`{name}`" not in page] == []


def anchors(page):
    prose = re.sub(r"^```.*?^```", "", page.read_text(), flags=re.DOTALL | re.MULTILINE)
    headings = re.findall(r"^#+ (.*)", prose, re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    prose = re.sub(r"^```.*?^```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL | re.MULTILINE)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"
    assert page == PAGES[0] or f"docs/{page.name}" in PAGES[0].read_text()
