import json
import shlex

from typer.testing import CliRunner

from fewpoints.cli import app


def run(command, text=None, encoding="utf-8"):
    if text is not None:
        with open("data.csv", "w", encoding=encoding, newline="") as file:
            file.write(text)
    return CliRunner().invoke(app, shlex.split(command), catch_exceptions=False)


def fit(text, options="", **keywords):
    # This model labels every training row right, so its answers show what was read.
    return run(f"fit data.csv -o model --model condensed {options}", text, **keywords)


def facts(command, text=None):
    result = run(f"{command} --json", text)
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout)


def error(command, text=None):
    result = run(command, text)
    assert (result.exit_code > 0, result.stdout, result.stderr.count("\n")) == (True, "", 1)
    return result.stderr
