"""`make docs` writes reference.md from what the code declares."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import click

from furuta_ros.analysis.verdict import MEANINGS
from furuta_ros.cli.main import furuta
from furuta_ros.cli.terms import SCORES, TERMS
from furuta_ros.contract import Contract, Fault, RigParams
from furuta_ros.contract.keys import Keys, read_keys
from furuta_ros.contract.settings import SETTINGS_VERSION, preset_files
from furuta_ros.contract.training_settings import TrainingSettings
from furuta_ros.emulator.flaws import Flaws
from furuta_ros.graph.arguments import Arguments, default_of
from furuta_ros.learning.training.task import default_settings
from furuta_ros.policy import choose_policy

NOTE = "<!-- `make docs` writes this page from the code. Change the code, not the page. -->"


def table(header: str, rows: Iterable[Sequence[object]]) -> str:
    lines = [header.split(","), ["---"] * len(header.split(",")), *rows]
    return "\n".join(f"| {' | '.join(map(str, cells))} |" for cells in lines)


def meanings(name: str, rows: Mapping[Any, str]) -> str:
    return table(f"{name},Meaning", ((f"`{key}`", text) for key, text in rows.items()))


def keys(model: type[Keys], defaults: Mapping[str, Any] | None = None) -> str:
    rows = []
    for key, schema in model.model_json_schema()["properties"].items():
        kind = schema.get("anyOf", [schema])[0]
        values = ", ".join(kind.get("enum", ()))
        values = values or {"boolean": "true, false", "string": "text"}.get(kind["type"], "")
        values = values or f"{kind.get('minimum', 'over 0')} to {kind['maximum']}"
        default = (defaults or {}).get(key, schema["default"])
        shown = "" if default is None else str(default).replace("True", "true")
        rows.append((f"`{key}`", shown.replace("False", "false"), values, schema["description"]))
    return table("Key,Default,Values,Meaning", rows)


def reference() -> Iterator[str]:
    context = click.Context(furuta)
    commands = {name: furuta.get_command(context, name) for name in furuta.list_commands(context)}
    yield "# Reference tables\n\n[The glossary](#glossary) at the end explains the terms."
    yield (
        "## Commands\n\nEach one's `--help` lists its usual options, with examples. "
        "`--help-all` adds the rest, from the tables below."
    )
    jobs = {f"furuta {name}": c.get_short_help_str(200) for name, c in commands.items() if c}
    yield meanings("Command", jobs)
    yield "## Scores\n\nThey are the same for the twin, a running rig and a recording."
    yield meanings("Score", SCORES)
    yield "## Verdicts\n\n`furuta report --json` gives one of these codes as `verdict`."
    yield meanings("Code", MEANINGS)
    yield "## Faults\n\nEach stops the motor. `furuta report --json` gives its `code`."
    rows = [(f"`{f.code}`", f.cause, f.cure, f.recovery.value) for f in Fault]
    yield table("Code,What happened,What to do,Then", rows)
    yield "## Launch arguments\n\nGive them to [a launch](graph.md#arguments) as `name:=value`."
    yield keys(Arguments, {key: default_of(key) for key in Arguments.model_fields})
    yield "## Contract keys\n\n[The contract's page](contract.md#settings) says how to set them."
    yield keys(Contract)
    yield "## Presets\n\n`furuta train` takes `robust` unless you name another with `--config`."
    changes = {name: read_keys(path, SETTINGS_VERSION) for name, path in preset_files().items()}
    words = {n: ", ".join(f"`{k}: {v}`" for k, v in each.items()) for n, each in changes.items()}
    yield table("Preset,What it sets", ((f"`{n}`", text or "Nothing") for n, text in words.items()))
    yield (
        "## Recipe keys\n\nGive them to [`furuta train`](training.md#changing-how-it-learns) with "
        "`--set`. The defaults are those for the preset `robust`."
    )
    yield keys(TrainingSettings, default_settings().model_dump())
    yield "## Rig keys\n\nThey go into [a rig file](twin.md#the-rig-file)."
    yield keys(RigParams)
    yield "## Flaws\n\nEach is a flag of [`furuta emulate`](firmware.md#flaws-of-cheap-parts)."
    yield keys(Flaws)
    yield "## Classical gains\n\nThey tune [`classical`](controllers.md#the-classical-controller)."
    gains = choose_policy("classical", RigParams.parse({}), {}).gains
    rows = [
        (f"`{name}`", f"{gain.default:g}", f"{gain.low:g} to {gain.high:g}", gain.description)
        for name, gain in gains.items()
    ]
    yield table("Gain,Default,Range,Meaning", rows)
    yield "## Glossary"
    yield table("Term,Meaning", TERMS.items())


def page() -> str:
    return "\n\n".join([NOTE, *reference()]) + "\n"


if __name__ == "__main__":
    Path(__file__).with_name("reference.md").write_text(page(), encoding="utf-8")
