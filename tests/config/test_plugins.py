"""Plug-ins by entry point, their published contract, and `verify` catching broken ones."""

import json
import textwrap
from pathlib import Path

import pytest
import yaml

from sluicegate.cli.main import main
from sluicegate.core import Exchange, Finding, Scan
from sluicegate.defenses.guard.edits import Edit
from sluicegate.defenses.links import Links
from sluicegate.defenses.pii import Pii
from sluicegate.defenses.secrets import Secrets
from sluicegate.defenses.terms import Terms
from sluicegate.testing import check_defense, check_judge
from support.policies import AWS_KEY, BAN, EMAIL, MASK, TERM, policy
from support.processes import sluicegate

PLUGINS = '''
    from sluicegate.core import Finding, Scan

    class Word:
        """Finds one word."""

        def __init__(self, word: str, fault: str = ""):
            self.word, self.fault = word, fault

        async def scan(self, passage, *, final):
            start = passage.text.find(self.word)
            if start < 0 or (self.fault == "arguments" and passage.field == "arguments"):
                held = 0 if self.fault == "hasty" else len(self.word)
                return Scan(settled=max(0, len(passage.text) - held))
            return Scan((Finding("word", span=(start, start + len(self.word))),), len(passage.text))
'''


@pytest.fixture
def run(tmp_path):
    """Run a command with a configuration, beside an installed package of plug-ins."""

    def run(*arguments, config=None, entries="word = acme:Word"):
        (tmp_path / "acme.py").write_text(textwrap.dedent(PLUGINS))
        info = tmp_path / "acme-1.dist-info"
        info.mkdir(exist_ok=True)
        (info / "METADATA").write_text("Name: acme\nVersion: 1\n")
        (info / "entry_points.txt").write_text(f"[sluicegate.defenses]\n{entries}\n")
        (tmp_path / "c.yaml").write_text(yaml.safe_dump(config))
        flags = ["--config", tmp_path / "c.yaml"] if config else []
        return sluicegate(*arguments, *flags, env={"PYTHONPATH": str(tmp_path)})

    return run


WORD = {"use": "word", "word": "heron", "action": "redact"}


def test_a_plug_in_is_listed_and_used(run):
    listed = dict(line.split(maxsplit=1) for line in run("list", "defenses").stdout.splitlines())
    assert listed["word"] == "Finds one word." and "pii" in listed
    result = run(
        "check",
        "a heron",
        "--json",
        config=policy(input=[WORD]),
        entries="word = acme:Word\nbad = gone:X",
    )
    assert json.loads(result.stdout)["text"] == "a [WORD]"


@pytest.mark.parametrize(
    ("entries", "reason"),
    [("word = gone:Word", "failed to load"), ("pii = acme:Word", "two defenses")],
)
def test_a_faulty_plug_in_stops_the_start(run, entries, reason):
    result = run("check", "x", config=policy(input=[WORD]), entries=entries)
    assert result.returncode == 2 and reason in result.stderr


def test_verify_proves_a_sound_policy(run):
    terms = {**BAN, "patterns": [r"TKT-\d{4,6}", r"\b\w+@corp\.example"]}
    output = [
        "leak",
        "links",
        {
            "use": "tools",
            "deny": ["shell"],
            "after_untrusted": ["send"],
            "arguments": {"pay": {"a.b": {"maximum": 9}}},
        },
        {"use": "secrets", "action": "flag"},
    ]
    result = run(
        "verify", "--json", config=policy(input=[MASK[1], terms, "spotlight"], output=output)
    )
    report = json.loads(result.stdout)
    assert (result.returncode, report["passed"], report["covered"]) == (
        0,
        True,
        len(report["cells"]),
    )
    assert {cell["route"] for cell in report["cells"]} == {
        f"/v1/{route}" for route in ("chat/completions", "responses", "messages", "embeddings")
    }
    assert TERM not in result.stdout


@pytest.mark.parametrize(
    ("step", "target", "broken"),
    [
        (
            {"use": "pii", "action": "redact"},
            "guard.gate.edit_for",
            lambda f, start, end: Edit(start, start + 1, "x", f.action),
        ),
        ({"use": "tools"}, "tools.is_valid", lambda *_: True),
        (
            {"use": "tools", "after_untrusted": ["send"]},
            "tools.Tools._is_tainted",
            lambda *_: False,
        ),
        (
            {"use": "tools", "arguments": {"pay": {"a": {"maximum": 9}}}},
            "tools._Check.passes",
            lambda *_: True,
        ),
    ],
)
def test_verify_catches_half_working_built_in_defenses(monkeypatch, step, target, broken):
    Path("c.yaml").write_text(yaml.safe_dump(policy(output=[step])))
    monkeypatch.setattr(f"sluicegate.defenses.{target}", broken)
    assert main(["verify", "--config", "c.yaml"]) == 1


def test_verify_catches_broken_defenses(run):
    steps = [{**WORD, "fault": fault, "name": fault} for fault in ("arguments", "hasty")]
    config = {"policies": {step["name"]: {"output": [step]} for step in steps}}
    config["policies"]["default"] = {"output": [WORD, {"use": "secrets", "allow": ["*"]}]}
    result = run(
        "verify", "--json", "--plant", "arguments=heron", "--plant", "hasty=heron", config=config
    )
    wrong = [cell for cell in json.loads(result.stdout)["cells"] if cell["status"] != "covered"]

    def places(defense, *keys):
        return {tuple(cell[key] for key in keys) for cell in wrong if cell["defense"] == defense}

    assert result.returncode == 1
    assert places("arguments", "field", "status") == {("tool_arguments", "failed")}
    assert places("hasty", "stream", "detail") == {(True, "given 1: the stream let out part of it")}
    assert places("secrets", "detail") == {("token: the defense did nothing",)}
    assert places("word", "status") == {("unverified",)}


@pytest.mark.parametrize(
    ("defense", "value"),
    [(Pii(), EMAIL), (Secrets(), AWS_KEY), (Terms([TERM]), TERM), (Links(), "www.a.test")],
)
async def test_the_built_in_defenses_keep_the_contract(defense, value):
    await check_defense(defense, finds=[f"See {value} now"], passes=["See nothing"])


async def test_the_contract_fails_those_who_break_it():
    class Hasty:
        async def scan(self, passage, *, final):
            found = (Finding("x", span=(0, 5)),) if passage.text.startswith("heron") else ()
            return Scan(found, len(passage.text))

    class Mute:
        async def judge(self, exchange):
            raise RuntimeError

    with pytest.raises(AssertionError, match="streams as"):
        await check_defense(Hasty(), finds=["heron"])
    with pytest.raises(AssertionError, match="RuntimeError"):
        await check_judge(Mute(), flags=[Exchange.of("a", "b")], passes=[])
