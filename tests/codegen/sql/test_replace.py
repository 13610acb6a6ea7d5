"""How the SQLite guard detects REPLACE, and what that costs."""

import random

import pytest
from support.target_specs import CARD_PATH

from statebound.language import load

CARD = load(CARD_PATH)
REFUSAL = "card: cannot move from done to todo"
KEYED_TABLES = [
    "(id integer PRIMARY KEY, status text, edits)",
    "(id text PRIMARY KEY, status text, edits)",
    "(id integer PRIMARY KEY, status text, edits) WITHOUT ROWID",
]
TABLES = [*KEYED_TABLES, "(id text COLLATE NOCASE UNIQUE, status text, edits)"]
either_mode = pytest.mark.parametrize("recursive_triggers", ["ON", "OFF"])


def create_cards(db, columns, recursive_triggers="OFF"):
    db.execute_sql(f"CREATE TABLE card {columns}")
    db.execute_sql("INSERT INTO card VALUES (1, 'todo', 0), (2, 'done', 0), (3, 'done', 0)")
    db.install_guard(CARD)
    db.execute_sql(f"PRAGMA recursive_triggers = {recursive_triggers}")


@either_mode
@pytest.mark.parametrize("columns", TABLES)
def test_random_writes_are_refused_exactly_if_they_restart_a_row(
    sqlite, columns, recursive_triggers
):
    create_cards(sqlite, columns, recursive_triggers)
    rng, refusal_count = random.Random(1), 0
    for _ in range(400):
        rows = {int(k): v for k, v in sqlite.execute_sql("SELECT id, status FROM card")}
        a, b = rng.sample(range(1, 5), 2)
        is_terminal = rows.get(a) in ("done", "cancelled")
        statement, is_refused = rng.choice(
            [
                (f"REPLACE INTO card VALUES ({a}, 'todo', 0)", is_terminal),
                (f"INSERT OR IGNORE INTO card VALUES ({a}, 'todo', 0)", False),
                (
                    f"INSERT INTO card VALUES ({a}, 'todo', 0) ON CONFLICT DO UPDATE SET edits = 1",
                    False,
                ),
                (
                    f"UPDATE OR REPLACE card SET id = {a} WHERE id = {b} AND status = 'todo'",
                    is_terminal and rows.get(b) == "todo",
                ),
                (f"UPDATE card SET status = 'cancelled' WHERE id = {a} AND status = 'todo'", False),
                (f"DELETE FROM card WHERE id = {a}", False),
            ]
        )
        assert bool(sqlite.get_refusal(statement)) == is_refused, statement
        refusal_count += is_refused
    assert refusal_count > 10


@pytest.mark.parametrize("columns", KEYED_TABLES)
def test_no_write_reads_the_whole_table(sqlite, columns):
    create_cards(sqlite, columns)

    def count_instructions(first_id, row_count):
        rows = [(first_id + index,) for index in range(row_count)]
        sqlite.connection.executemany("INSERT INTO card VALUES (?, 'todo', 0)", rows)
        ticks = []
        sqlite.connection.set_progress_handler(lambda: ticks.append(1), 1)
        sqlite.execute_sql("REPLACE INTO card VALUES (?, 'todo', 0)", first_id)
        sqlite.execute_sql("UPDATE OR REPLACE card SET id = 1 WHERE id = ?", first_id)
        sqlite.connection.set_progress_handler(None, 0)
        return len(ticks)

    assert count_instructions(100, 5) * 1.2 > count_instructions(1000, 500)
    # count(*) is one instruction, and it runs only after the depth has been probed.
    assert sqlite.execute_sql("SELECT depth FROM statebound_card__status_probe") == [(None,)]


def test_an_explicit_rowid_is_a_key_and_a_reused_one_is_a_new_row(sqlite):
    create_cards(sqlite, "(number integer PRIMARY KEY, status text, id)")
    assert sqlite.get_refusal("REPLACE INTO card (rowid, status) VALUES (2, 'todo')") == REFUSAL
    sqlite.execute_sql("INSERT OR IGNORE INTO card VALUES (3, 'todo', 0)")
    sqlite.execute_sql("DELETE FROM card WHERE number = 3")
    assert sqlite.get_refusal("INSERT INTO card (status, id) VALUES ('todo', 0)") is None


def test_a_unique_index_that_is_created_later_is_guarded(sqlite):
    create_cards(sqlite, KEYED_TABLES[0])
    sqlite.execute_sql("REPLACE INTO card VALUES (1, 'todo', 0), (4, 'todo', 0)")
    sqlite.execute_sql("UPDATE card SET edits = id")
    sqlite.execute_sql("ALTER TABLE card RENAME COLUMN edits TO slug")
    sqlite.execute_sql("create unique index slugs on CARD (slug)")
    assert sqlite.get_refusal("REPLACE INTO card VALUES (9, 'todo', 2)") == REFUSAL
    assert sqlite.get_refusal("REPLACE INTO card VALUES (9, 'todo', 4)") is None


@either_mode
@pytest.mark.parametrize("timing", ["BEFORE", "AFTER"])
@pytest.mark.parametrize("columns", TABLES)
def test_a_users_trigger_neither_hides_a_replaced_row_nor_causes_a_refusal(
    sqlite, columns, timing, recursive_triggers
):
    create_cards(sqlite, columns, recursive_triggers)
    sqlite.execute_sql(f"""CREATE TRIGGER touch {timing} UPDATE OF id ON card BEGIN
        UPDATE card SET edits = 1 WHERE id = 3; UPDATE card SET edits = 2 WHERE id = 3; END""")
    assert sqlite.get_refusal("UPDATE OR REPLACE card SET id = 2 WHERE id = 1") == REFUSAL
    sqlite.execute_sql(f"""CREATE TRIGGER purge {timing} INSERT ON card
        BEGIN DELETE FROM card WHERE id = 3; END""")
    assert sqlite.get_refusal("REPLACE INTO card VALUES (4, 'todo', 0)") is None
