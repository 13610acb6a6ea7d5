"""The guard under real Django and Alembic migrations."""

import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
import sqlalchemy
from alembic import command
from alembic.config import Config
from support.corpus import ROOT

DJANGO_FILES = {
    "settings.py": """
INSTALLED_APPS = ["board"]
DATABASES = {"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": "app.db"}}
""",
    "board/__init__.py": "",
    "board/migrations/__init__.py": "",
    "board/models.py": """
from django.db import models
class Card(models.Model):
    status = models.CharField(max_length=40)
    class Meta:
        db_table = "card"
""",
    "board/apps.py": """
from django.apps import AppConfig
from statebound.codegen.sql.migrations import keep_guard_in_django
class BoardConfig(AppConfig):
    name = "board"
    def ready(self):
        keep_guard_in_django(self.get_model("Card"), "card.sqlite.sql")
""",
    "board/migrations/0001_create.py": """
from django.db import migrations, models
class Migration(migrations.Migration):
    fields = [("id", models.AutoField(primary_key=True)), ("status", models.CharField())]
    operations = [
        migrations.CreateModel("Card", fields, {"db_table": "card"}),
        migrations.RunSQL("INSERT INTO card VALUES (1, 'done')"),
    ]
""",
    "board/migrations/0002_rebuild.py": """
from django.db import migrations, models
class Migration(migrations.Migration):
    dependencies = [("board", "0001_create")]
    operations = [migrations.AlterField("Card", "status", models.CharField(max_length=40))]
""",
    "board/migrations/0003_restart.py": """
from django.db import migrations
class Migration(migrations.Migration):
    dependencies = [("board", "0002_rebuild")]
    operations = [migrations.RunSQL("UPDATE card SET status = 'todo'")]
""",
}
ALEMBIC_FILES = {
    "env.py": """
from alembic import context
from statebound.codegen.sql.migrations import make_alembic_hook
attributes = context.config.attributes
hook = make_alembic_hook(attributes["script_path"], "card")
context.configure(connection=attributes["connection"], on_version_apply=hook)
with context.begin_transaction():
    context.run_migrations()
""",
    "versions/empty.py": """
revision, down_revision = "empty", None
def upgrade():
    pass
""",
    "versions/create.py": """
from alembic import op
revision, down_revision = "create", "empty"
def upgrade():
    op.execute("CREATE TABLE card (id integer PRIMARY KEY, status varchar(12))")
    op.execute("INSERT INTO card VALUES (1, 'done')")
""",
    "versions/widen.py": """
import sqlalchemy
from alembic import op
revision, down_revision = "widen", "create"
def upgrade():
    with op.batch_alter_table("card") as batch:
        batch.alter_column("status", type_=sqlalchemy.Text())
""",
}
RESTART_MESSAGE = "card: cannot move from done to todo"


def write_files(directory, files):
    for name, text in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(text)


def test_the_guard_survives_a_django_table_rebuild(tmp_path):
    write_files(tmp_path, DJANGO_FILES)
    (ROOT / "generated" / "card.sqlite.sql").copy_into(tmp_path)
    migrate = [sys.executable, "-m", "django", "migrate", "--settings=settings", "board"]
    subprocess.run([*migrate, "0001"], cwd=tmp_path, check=True)
    result = subprocess.run(migrate, cwd=tmp_path, capture_output=True, text=True)
    assert "0002_rebuild... OK" in result.stdout and RESTART_MESSAGE in result.stderr
    with (
        closing(sqlite3.connect(tmp_path / "app.db")) as connection,
        pytest.raises(sqlite3.IntegrityError, match=RESTART_MESSAGE),
    ):
        connection.execute("REPLACE INTO card VALUES (1, 'todo')")


@pytest.mark.parametrize("target", ["sqlite", "postgres"])
def test_alembic_installs_the_guard_and_keeps_it(target, tmp_path, request):
    write_files(tmp_path, ALEMBIC_FILES)
    url = f"sqlite:///{tmp_path}/app.db"
    if target == "postgres":
        url = request.getfixturevalue("postgres_url").replace(":", "+psycopg:", 1)
    engine = sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool)
    config = Config(attributes={"script_path": ROOT / "generated" / f"card.{target}.sql"})
    config.set_main_option("script_location", str(tmp_path))
    for revision in ("create", "widen"):
        with engine.connect() as config.attributes["connection"]:
            command.upgrade(config, revision)
        with (
            engine.connect() as connection,
            pytest.raises(sqlalchemy.exc.IntegrityError, match=RESTART_MESSAGE),
        ):
            connection.exec_driver_sql("UPDATE card SET status = 'todo'")
