import json
from pathlib import Path

import pytest
import yaml

from sluicegate.cli.main import _COMMANDS, main
from support.policies import EMAIL, TERM, guarded
from support.processes import sluicegate


@pytest.fixture
def check(capsys):
    Path("c.yaml").write_text(yaml.safe_dump(guarded()))

    def check(*arguments):
        assert main(["check", *arguments, "--config", "c.yaml"]) == 0
        return capsys.readouterr().out

    return check


def test_check_explains_without_repeating_the_match(check):
    assert check("Hello") == "allow\n"
    assert check(f"Mail {EMAIL}\x1b[2J").splitlines()[:2] == [
        "redact",
        "  pii: email at 5-26, score 1.00 -> redact",
    ]
    assert not any(part in check(f"Mail {EMAIL}\x1b[2J") for part in (EMAIL, "\x1b"))
    assert check(TERM, "--role", "tool").startswith("block, and go on without it")
    assert json.loads(check(TERM, "--role", "assistant", "--json"))["action"] == "block"


def test_check_reads_standard_input_under_the_default_policy():
    result = sluicegate("check", "-", "--json", input="My card is 4111 1111 1111 1111.")
    assert json.loads(result.stdout)["text"] == "My card is <CARD_1>."
    assert json.loads(result.stdout)["scores"].keys() == {"injection", "harm"}


@pytest.mark.parametrize("command", _COMMANDS)
def test_every_command_has_help(command, capsys):
    with pytest.raises(SystemExit) as caught:
        main([*command.split(), "--help"])
    assert caught.value.code == 0 and f"sluicegate {command}" in capsys.readouterr().out
