"""`statebound runs`."""

import json
import os
import shlex
import subprocess
import sysconfig

import pytest
from click.testing import CliRunner
from support.postgres import build_url
from support.runtime import (
    ROOT,
    agent_loop,
    card,
    create_parked_card,
    execute_sql,
    generate_module,
    generate_source,
    get_events,
    make_card_loop,
)

from statebound.cli.main import main
from statebound.runtime import Store

MODULES = str(ROOT / "generated")


def invoke_runs(location, *words, modules=MODULES):
    result = CliRunner().invoke(main, ["runs", *words, "--store", location, "--modules", modules])
    assert result.exception is None or isinstance(result.exception, SystemExit), result.exception
    return result


def get_json(location, *words):
    return json.loads(invoke_runs(location, *words, "--format", "json").stdout)


def run_shell(command):
    path = f"{sysconfig.get_path('scripts')}{os.pathsep}{os.environ['PATH']}"
    subprocess.run(command, shell=True, check=True, env=os.environ | {"PATH": path})


def test_list_and_show(store, location):
    state = create_parked_card(store, "c")
    store.create(agent_loop, "r", objective="\x1b[2J\n::error::\ud800")
    assert [run["run_id"] for run in get_json(location, "list")["runs"]] == ["r", "c"]
    for words in [("--status", "parked"), ("--status", "blocked"), ("--machine", "card")]:
        _, row = invoke_runs(location, "list", *words).stdout.splitlines()
        assert row.split()[:5] == ["c", "card", "blocked", "parked", "4"]
    assert len(get_json(location, "list", "--limit", "1")["runs"]) == 1
    shown = get_json(location, "show", "c")
    assert shown["state"] == card.to_dict(state)
    assert [record["event"] for record in shown["history"]] == get_events(store, "c")
    assert shown["unfinished"][0]["phase"] == "pending"
    assert invoke_runs(location, "show", "c").stdout.startswith(
        "c: card, blocked (rework_loop), step 4"
    )
    assert all(line.isprintable() for line in invoke_runs(location, "show", "r").stdout.split("\n"))


def test_send(store, location):
    store.create(agent_loop, "r")
    words = ["send", "r", "late_receipt", "--by", "world", "--args", '{"receipt": 7}', "--key", "k"]
    assert get_json(location, *words)["state"]["fields"]["receipts"] == [7]
    assert invoke_runs(location, *words).stdout == "r: agent_loop, running, step 1\n"
    assert (
        get_json(location, "send", "r", "cancel", "--by", "human")["refused"]["code"]
        == "not_allowed"
    )
    for code, message, rest in [
        (1, "Refused (bad_argument)", ["r", "revoke", "--by", "world", "--args", "[]"]),
        (2, "not JSON", ["r", "revoke", "--by", "world", "--args", "{"]),
        (2, "Missing option '--by'", ["r", "revoke"]),
        (2, "other content", ["r", "revoke", "--by", "world", "--key", "k"]),
        (2, "no run 'x'", ["x", "revoke", "--by", "world"]),
    ]:
        result = invoke_runs(location, "send", *rest)
        assert (result.exit_code, message in result.output) == (code, True), result.output
    assert store.load("r").seq == 1


def test_the_doctors_commands_work_as_printed(store, location):
    run_id = "-it's $HOME; a card"
    create_parked_card(store, run_id)
    make_card_loop(store, hold_card=lambda _: 1 / 0).run(run_id)
    store.create(agent_loop, "r")
    store.send(
        "r", "escalate", dict.fromkeys(agent_loop.EVENTS["escalate"]["args"], "?"), by="loop"
    )
    text = invoke_runs(location, "doctor").stdout
    assert "question: E2: rejected 1 times." in text
    commands = [line[6:] for line in text.splitlines() if line.startswith("    $ ")]
    resume, _, _, dismiss, authorize, _ = commands
    run_shell(f"{resume} && {dismiss} && {authorize}")
    assert (store.load(run_id).status, store.load("r").status) == ("todo", "running")
    assert store.history("r")[-1].actor
    assert get_json(location, "doctor") == {"findings": []}
    assert get_json(location, "retry", "r", "--actor", "dana") == {"retried": "r"}


def test_a_printed_command_applies_once(store, location):
    def get_exit_code(command):
        words = shlex.split(command.replace('"$(whoami)"', "dana"))[2:]
        return invoke_runs(location, *words).exit_code

    create_parked_card(store, "c")
    loop = make_card_loop(store, hold_card=lambda _: 1 / 0)
    loop.run("c")
    commands = {finding.kind: finding.commands for finding in store.doctor(options="")}
    resume, (retry, dismiss) = commands["parked"][0], commands["in_doubt"]
    assert get_exit_code(retry) == 0
    loop.run("c")
    assert get_exit_code(resume) == 0
    store.send("c", "block", by="human", actor="lee")
    assert [*map(get_exit_code, [resume, retry, dismiss])] == [1, 2, 2]
    assert (store.load("c").status, store.unfinished("c")[0].phase) == ("blocked", "in_doubt")


@pytest.mark.parametrize(
    ("new_spec", "expected_code"), [("events: {go: {to: done}}", 0), ("fields: {added: int}", 1)]
)
def test_rollback(open_store, location, tmp_path, new_spec, expected_code):
    old, new = generate_module(""), generate_module(new_spec)
    open_store(old)
    open_store(new).create(new, "r")
    (tmp_path / "m.py").write_text(generate_source(""))
    result = invoke_runs(location, "send", "r", "go", "--by", "loop", modules=str(tmp_path))
    assert (result.exit_code, "which is newer" in result.stderr) == (2, True)
    assert "newer revision" in invoke_runs(location, "doctor", modules=str(tmp_path)).stdout
    result = invoke_runs(location, "rollback", "m", "--actor", "dana", modules=str(tmp_path))
    assert result.stdout.startswith(f"m: revision {old.DIGEST} is now the newest.")
    assert (result.exit_code, "'added' is gone" in result.stdout) == (expected_code, expected_code)


def test_replay_passes_differs_or_cannot_tell(open_store, location, tmp_path):
    machine = generate_module("fields: {n: int}")
    store = open_store(machine)
    store.create(machine, "r")
    store.send("r", "go", by="loop")
    directory = tmp_path / "modules"
    directory.mkdir()
    (directory / "mine.py").write_text("raise SystemExit(9)")

    def run_replay(body):
        (directory / "m.py").write_text(generate_source(body), newline="\r\n")
        result = invoke_runs(location, "replay", "r", modules=str(directory))
        return result.exit_code, result.stdout.splitlines()[-1]

    assert run_replay("fields: {n: int}") == (0, "The journal gives the stored state.")
    assert run_replay("fields: {n: int, k: int}") == (
        3,
        "Steps 0 to 1 were not checked: they need other modules.",
    )
    execute_sql(store, """UPDATE statebound_runs SET state = replace(state, '"n":0', '"n":5')""")
    assert run_replay("fields: {n: int}") == (
        1,
        "Differs: fields.n is stored as 5, and replays as 0",
    )
    assert "needs the module of the machine m" in invoke_runs(location, "show", "r").output


@pytest.mark.parametrize("words", ["list", "show r", "replay r", "doctor", "send r go --by loop"])
def test_no_command_creates_a_store(location, tmp_path, words):
    for _ in range(2):
        result = invoke_runs(location, *words.split())
        assert result.exit_code == 2
        assert "no store at" in result.stderr or "not a statebound store" in result.stderr
    assert not [*tmp_path.iterdir()]


def test_no_password_is_printed(postgres_server, postgres_url, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with Store(postgres_url, [card]) as store:
        create_parked_card(store, "c")
    good = [
        postgres_url.replace("postgres@", "postgres:hunter2@"),
        f"{postgres_url}&password=hunter2",
    ]
    for url in good:
        for words in [["doctor"], ["doctor", "--format", "json"]]:
            result = invoke_runs(url, *words)
            assert (result.exit_code, postgres_url in result.output) == (0, True)
        with Store(url, [card]) as store:
            assert "hunter2" not in repr([store, store.doctor()])
    missing = build_url(postgres_server, "missing")
    logins = ["hunter2", "a@hunter2", "a/hunter2", "%zzhunter2", "a?hunter2", "a hunter2"]
    bad = [missing.replace("postgres@", f"postgres:{login}@") for login in logins]
    bad += [good[0].replace("postgresql:", scheme) for scheme in ["postgresql+psycopg:", "mysql:"]]
    bad += [good[0].replace("://", ":/"), f"{good[1]}&odd=1", "dbname=x password=hunter2"]
    results = [invoke_runs(url, "list") for url in bad]
    for url in good:
        results += [
            invoke_runs(url, "list", url),
            invoke_runs(url, "show", url),
            invoke_runs(url, url),
        ]
        results += [invoke_runs(url, "list", modules=url)]
    for result in results:
        assert (result.exit_code, "hunter2" in result.output) == (2, False), result.output
    assert not [*tmp_path.iterdir()]


def test_the_modules_are_where_the_project_generates_them(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "pyproject.toml").write_text(f"[tool.statebound]\nout = {json.dumps(MODULES)}")
    with Store("runs.db", [card]) as store:
        store.create(card, "c")
    result = CliRunner().invoke(main, ["runs", "show", "c", "--store", "runs.db"])
    assert result.output.startswith("c: card, todo")


def test_a_misspelled_filter_is_not_an_empty_list(store, location):
    create_parked_card(store, "c")
    for words in [("--status", "parkd"), ("--machine", "crad")]:
        result = invoke_runs(location, "list", *words)
        assert (result.exit_code, f"no {words[0][2:]} '{words[1]}'" in result.stderr) == (2, True)
    for words in [("--status", "terminal"), ("--status", "todo"), ("--machine", "agent_loop")]:
        assert invoke_runs(location, "list", *words).stdout == "No runs.\n"


def test_a_parked_run_has_no_decide_to_retry(store, location):
    create_parked_card(store, "c")
    result = invoke_runs(location, "retry", "c", "--actor", "dana")
    assert (result.exit_code, "is parked" in result.stderr, store.evidence("c")) == (2, True, [])


@pytest.mark.parametrize(
    "damage",
    [
        "state = '{'",
        "state = '[]'",
        "state = '7'",
        "timers = '{'",
        "timers = '1'",
        "entered_seq = 99",
    ],
)
def test_a_damaged_run_is_named_and_hides_no_other(store, location, damage):
    create_parked_card(store, "bad")
    create_parked_card(store, "good")
    execute_sql(store, f"UPDATE statebound_runs SET {damage} WHERE run_id = 'bad'")
    findings = {(f["run_id"], f["kind"]) for f in get_json(location, "doctor")["findings"]}
    assert {("bad", "unreadable"), ("good", "parked")} <= findings
    if "entered_seq" not in damage:
        assert "'bad' cannot be loaded: its row is" in invoke_runs(location, "show", "bad").stderr


def test_a_store_that_cannot_be_opened_is_named(store, location):
    execute_sql(store, "DELETE FROM statebound_schema")
    assert "holds no version" in invoke_runs(location, "list").stderr
    assert "File name too long" in invoke_runs("x" * 300, "list").stderr


def test_a_number_that_no_worker_could_read_is_not_stored(store, location):
    store.create(agent_loop, "r")
    args = f'{{"receipt": {"9" * 5000}}}'
    result = invoke_runs(location, "send", "r", "late_receipt", "--by", "world", "--args", args)
    assert (result.exit_code, "digits" in result.stderr, store.load("r").seq) == (2, True, 0)
