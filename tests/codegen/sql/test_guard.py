"""The generated scripts, on real SQLite and PostgreSQL."""

import sqlite3
import subprocess
from itertools import product

import psycopg
import pytest
from support.corpus import PASSING, ROOT
from support.postgres import find_program
from support.target_specs import ADDITIONS, CARD_PATH, HOSTILE, SHIPPED, spec

from statebound.codegen import generate
from statebound.language import load
from statebound.language.moves import list_moves

CARD = load(CARD_PATH)
CARD_MOVES = {
    None: "todo",
    "todo": "in_progress blocked cancelled",
    "in_progress": "todo in_review awaiting blocked cancelled",
    "in_review": "todo done blocked cancelled",
    "awaiting": "in_progress blocked cancelled",
    "blocked": "todo cancelled",
}


def find_accepted_pairs(db, machine, table="t", column="s", applied=1):
    """Try every pair of statuses, and each status for a new row, and check each error."""
    name, statuses = machine.spec.name, list(machine.spec.statuses)
    t, s = ('"' + each.replace('"', '""') + '"' for each in (table, column))
    rows = list(enumerate(product(statuses, statuses)))
    db.execute_sql(f"CREATE TABLE {t} (id integer PRIMARY KEY, {s} text)")
    for index, (source, _) in rows:
        db.execute_sql(f"INSERT INTO {t} VALUES (?, ?)", index, source)
    for _ in range(applied):
        db.install_guard(machine, table=table, column=column)
    accepted = set()
    for index, (source, to) in rows:
        refusal = db.get_refusal(f"UPDATE {t} SET {s} = ? WHERE id = ?", to, index)
        assert refusal in (None, f"{name}: cannot move from {source} to {to}")
        assert db.execute_sql(f"SELECT {s} FROM {t} WHERE id = ?", index) == [
            (source if refusal else to,)
        ]
        assert source != to or not refusal
        accepted |= set() if refusal or source == to else {(source, to)}
    for index, status in enumerate(statuses, len(rows)):
        refusal = db.get_refusal(f"INSERT INTO {t} VALUES (?, ?)", index, status)
        assert refusal in (None, f"{name}: cannot start as {status}")
        accepted |= set() if refusal else {(None, status)}
    return accepted


def create_cards(db, kind="text"):
    db.execute_sql(f"CREATE TABLE card (id integer PRIMARY KEY, status {kind}, title text)")
    db.execute_sql("INSERT INTO card VALUES (1, 'todo', ''), (2, 'in_review', ''), (3, 'done', '')")
    db.install_guard(CARD)


def read_statuses(db):
    return [status for (status,) in db.execute_sql("SELECT status FROM card ORDER BY id")]


def test_the_card_allows_exactly_its_moves(db):
    expected_result = {
        (source, to) for source, listed in CARD_MOVES.items() for to in listed.split()
    }
    assert find_accepted_pairs(db, CARD, applied=2) == expected_result
    rows = db.execute_sql("SELECT from_status, to_status, via FROM statebound_t__s_moves")
    assert len(rows) == len(set(rows)) and {row[:2] for row in rows} == expected_result
    assert {("todo", "in_progress", "claim"), ("in_review", "blocked", "rework_loop")} < set(rows)


def test_every_pair_of_every_passing_spec(db):
    for index, machine in enumerate(map(load, [*SHIPPED, *PASSING, HOSTILE, ADDITIONS])):
        accepted = find_accepted_pairs(db, machine, f"t{index}")
        assert accepted == {move[:2] for move in list_moves(machine)}
        assert not {source for source, _ in accepted} & set(
            machine.spec.select_statuses("terminal")
        )


def test_hostile_names_stay_text(db):
    db.execute_sql("CREATE TABLE bystander (x integer)")
    if db.target == "postgres":
        db.execute_sql("SET standard_conforming_strings = off")
    labels = ["'); DROP TABLE bystander; --", "\\'; $script$; $guard$ $$", '"%s %L :v', "NULL", "1"]
    labels += ["é 送", "/* \\", " "]
    machine = spec(
        "送" * 100,
        initial=labels[0],
        statuses=dict.fromkeys(labels, "active"),
        events={f"e{i}": {"from": [labels[i]], "to": labels[i + 1]} for i in range(7)},
    )
    expected_result = set(zip([None, *labels], labels, strict=False))
    long = "é" * 30
    names = [('x"; DROP TABLE bystander; --', "$script$ 'a'"), ("New", "source"), ("old", "found")]
    for table, column in [*names, (f"{long}a", "select"), (f"{long}b", "select")]:
        assert find_accepted_pairs(db, machine, table, column) == expected_result
    assert db.execute_sql("SELECT * FROM bystander") == []


@pytest.mark.parametrize(
    "statement",
    [
        "UPDATE card SET status = 'in_progress'",  # right for the first row only
        "UPDATE card SET status = NULL",
        "UPDATE card SET status = 'TODO' WHERE id = 1",
        "INSERT INTO card (id) VALUES (4)",
        "INSERT INTO card VALUES (4, 'todo', ''), (5, 'archived', '')",
        "INSERT INTO card VALUES (3, 'todo', '') ON CONFLICT (id) DO UPDATE SET status = 'todo'",
    ],
)
def test_a_refused_statement_changes_no_row(db, statement):
    create_cards(db, "text COLLATE NOCASE" if db.target == "sqlite" else "varchar(20)")
    db.execute_sql("DELETE FROM statebound_card__status_moves")
    assert db.get_refusal(statement).startswith("card: cannot ")
    assert read_statuses(db) == ["todo", "in_review", "done"]


def test_ordinary_writes_pass(db):
    create_cards(db)
    db.execute_sql("UPDATE card SET title = 'x', status = status")
    db.execute_sql(
        "INSERT INTO card VALUES (2, 'done', '') ON CONFLICT (id) DO UPDATE SET status = 'done'"
    )
    db.execute_sql("DELETE FROM card WHERE id = 1")
    assert read_statuses(db) == ["done", "done"]


def test_a_script_replaces_that_of_an_older_revision(db):
    create_cards(db)
    db.install_guard(
        spec(
            "renamed_card",
            initial="open",
            statuses={"open": "active", "done": "terminal"},
            events={"close": {"to": "done"}},
            upgrade={"renamed": {"statuses": {"todo": "open", "in_review": "open"}}},
        ),
        table="card",
    )
    assert db.get_refusal("UPDATE card SET status = 'in_progress' WHERE id = 1").startswith(
        "renamed"
    )
    assert db.get_refusal("INSERT INTO card VALUES (4, 'todo', '')")
    db.execute_sql("UPDATE card SET status = 'open' WHERE id = 1")
    db.execute_sql("UPDATE card SET status = 'done' WHERE id < 3")
    assert read_statuses(db) == ["done"] * 3
    assert len(db.execute_sql("SELECT * FROM statebound_card__status_moves")) == 6


def test_a_wrong_column_installs_nothing(db):
    db.execute_sql("CREATE TABLE card (id integer, state text)")
    with pytest.raises((sqlite3.OperationalError, psycopg.errors.UndefinedColumn), match="status"):
        db.install_guard(CARD)
    db.execute_sql("INSERT INTO card VALUES (1, 'anything')")
    db.execute_sql("CREATE TABLE statebound_card__status_moves (x integer)")


def test_nor_does_it_in_the_sqlite_shell_which_goes_on_after_an_error(tmp_path):
    script = (ROOT / "generated" / "card.sqlite.sql").read_text()

    def count_objects(column):
        table = f"CREATE TABLE card ({column} text);\n"
        given = f"{table}{script}SELECT count(*) FROM sqlite_master;\n"
        shell = ["sqlite3", tmp_path / f"{column}.db"]
        return subprocess.run(shell, input=given, capture_output=True, text=True).stdout

    assert (count_objects("state"), count_objects("Status")) == ("1\n", "32\n")


def test_a_table_in_another_schema(db):
    db.execute_sql("CREATE SCHEMA app" if db.target == "postgres" else "ATTACH ':memory:' AS app")
    for table in ("card", "app.card"):
        db.execute_sql(f"CREATE TABLE {table} (status text)")
    db.install_guard(CARD, table="app.card")
    assert db.get_refusal("INSERT INTO app.card VALUES ('done')")
    assert not db.get_refusal("INSERT INTO card VALUES ('done')")
    assert db.execute_sql("SELECT * FROM app.statebound_card__status_moves")


def test_postgres_judges_an_enum_as_other_triggers_leave_it_for_any_role(postgres):
    postgres.execute_sql(f"CREATE TYPE stage AS ENUM {tuple(CARD.spec.statuses)}")
    create_cards(postgres, "stage")
    postgres.execute_sql("""
        CREATE FUNCTION finish() RETURNS trigger LANGUAGE plpgsql AS
            $$ BEGIN NEW.status = 'done'; RETURN NEW; END $$;
        CREATE TRIGGER zz BEFORE UPDATE OF title ON card FOR EACH ROW EXECUTE FUNCTION finish();
        GRANT ALL ON card TO pg_monitor; SET ROLE pg_monitor; SET search_path = ''
    """)
    assert "from todo to done" in postgres.get_refusal(
        "UPDATE public.card SET title = '' WHERE id = 1"
    )
    assert not postgres.get_refusal("UPDATE public.card SET status = 'in_progress' WHERE id = 1")


def test_psql_applies_a_script_again_where_every_table_is_published(postgres, postgres_url):
    postgres.execute_sql(
        "CREATE TABLE card (status text); CREATE PUBLICATION everything FOR ALL TABLES"
    )
    script = ROOT / "generated" / "card.postgres.sql"
    command = [find_program("psql"), "-X", "-v", "ON_ERROR_STOP=1", "-f", script, "-f", script]
    subprocess.run([*command, postgres_url], check=True, capture_output=True)
    assert postgres.get_refusal("INSERT INTO card VALUES ('done')") == "card: cannot start as done"


def test_no_conflict_clause_of_sqlite_overrides_the_guard(sqlite):
    create_cards(sqlite)
    for clause in ("IGNORE", "REPLACE", "FAIL"):
        assert sqlite.get_refusal(f"UPDATE OR {clause} card SET status = 'in_progress'")
        assert sqlite.get_refusal(f"INSERT OR {clause} INTO card VALUES (4, 'done', '')")
    assert read_statuses(sqlite) == ["todo", "in_review", "done"]


def test_a_large_machine_on_sqlite_names_the_moves_that_were_open(sqlite):
    chain = {f"e{i}": {"from": f"s{i}", "to": f"s{i + 1}"} for i in range(99)}
    sqlite.execute_sql("CREATE TABLE tiny (status text)")
    sqlite.install_guard(
        spec(initial="s0", statuses={f"s{i}": "active" for i in range(100)}, events=chain)
    )
    sqlite.execute_sql("INSERT INTO tiny VALUES ('s0')")
    assert (
        sqlite.get_refusal("UPDATE tiny SET status = 's2'")
        == "tiny: cannot move from s0 except to s1"
    )
    for i in range(1, 100):
        sqlite.execute_sql("UPDATE tiny SET status = ?", f"s{i}")
    assert sqlite.get_refusal("UPDATE tiny SET status = 's0'") == "tiny: cannot move from s99"


def test_a_shadowed_case_is_refused(db):
    machine = spec(
        statuses={"a": "active", "b": "active", "z": "terminal"},
        events={"fail": {"cases": [{"from": "a", "to": "b"}, {"to": "z"}]}},
    )
    assert find_accepted_pairs(db, machine) == {(None, "a"), ("a", "b"), ("b", "z")}
    [script] = (text for name, text in generate([machine], ["transitions"]).items() if "_" in name)
    assert '= [["fail", "a", "z"]]' in script


@pytest.mark.parametrize("recursive_triggers", ["ON", "OFF"])
@pytest.mark.parametrize(
    "columns",
    [
        "(id integer PRIMARY KEY, status text, slug text UNIQUE, edits)",
        "(id text PRIMARY KEY, status text, slug text UNIQUE, edits)",
        "(id integer PRIMARY KEY, status text, slug text UNIQUE, edits) WITHOUT ROWID",
    ],
)
def test_a_replaced_row_is_checked_as_a_move(sqlite, columns, recursive_triggers):
    sqlite.execute_sql(f"CREATE TABLE card {columns}")
    sqlite.execute_sql("INSERT INTO card VALUES (1, 'todo', 'a', 0), (2, 'done', 'b', 0)")
    sqlite.install_guard(CARD)
    sqlite.execute_sql(f"PRAGMA recursive_triggers = {recursive_triggers}")
    sqlite.execute_sql("""CREATE TRIGGER stamp AFTER INSERT ON card
        BEGIN UPDATE card SET edits = 1 WHERE id = NEW.id; END""")
    for statement in (
        "INSERT OR REPLACE INTO card VALUES (2, 'todo', 'c', 0)",
        "REPLACE INTO card VALUES (3, 'todo', 'b', 0)",
        "REPLACE INTO card VALUES (1, 'todo', 'b', 0)",
        "UPDATE OR REPLACE card SET id = 2 WHERE id = 1",
        "UPDATE OR REPLACE card SET slug = 'b' WHERE id = 1",
    ):
        assert sqlite.get_refusal(statement) == "card: cannot move from done to todo"
        assert read_statuses(sqlite) == ["todo", "done"]
    for statement in (
        "REPLACE INTO card VALUES (1, 'todo', 'a', 0), (3, 'todo', 'c', 0)",
        "INSERT OR IGNORE INTO card VALUES (2, 'todo', 'b', 0)",
        "DELETE FROM card WHERE id = 2",
        "INSERT OR ABORT INTO card VALUES (2, 'todo', 'b', 0)",
        "UPDATE OR ROLLBACK card SET id = 4, status = 'blocked' WHERE id = 3",
    ):
        assert sqlite.get_refusal(statement) is None
    assert read_statuses(sqlite) == ["todo", "todo", "blocked"]


def test_postgres_can_widen_the_guarded_column(postgres):
    create_cards(postgres, "varchar(12)")
    for column_type in ("varchar(40)", "text"):
        assert postgres.get_refusal("UPDATE card SET title = 'x'") is None
        postgres.execute_sql(f"ALTER TABLE card ALTER COLUMN status TYPE {column_type}")
        refusal = postgres.get_refusal("UPDATE card SET status = 'todo' WHERE id = 3")
        assert refusal == "card: cannot move from done to todo"
    assert postgres.get_refusal("UPDATE card SET status = 'done' WHERE id = 2") is None


def test_a_move_between_partitions_does_not_restart_a_row(postgres):
    postgres.execute_sql("""
        CREATE TABLE card (id integer, status text) PARTITION BY LIST (id);
        CREATE TABLE card_1 PARTITION OF card FOR VALUES IN (1);
        CREATE TABLE card_other PARTITION OF card DEFAULT;
        INSERT INTO card VALUES (1, 'done'), (3, 'todo')
    """)
    postgres.install_guard(CARD)
    refusal = postgres.get_refusal("UPDATE card SET id = 2, status = 'todo' WHERE id = 1")
    assert refusal == "card: cannot move from done to todo"
    postgres.execute_sql("UPDATE card SET status = 'blocked' WHERE id = 3")
    assert read_statuses(postgres) == ["done", "blocked"]
