"""Checks that a database is podmedic's, and migrates it."""

from pathlib import Path

from sqlalchemy import Connection, inspect, text

from bot.model.errors import InputError
from bot.store.db.tables import metadata

VERSION_TABLE = "podmedic_version"
# Those in migrations/versions, so that only an upgrade loads Alembic, which is large.
VERSIONS = ("0001", "0002", "0003", "0004", "0005")


def version_of(connection: Connection, name: str) -> str | None:
    """None if the database is empty. Raises InputError if it is not ours to write to."""
    tables = sorted(inspect(connection).get_table_names())
    if not tables:
        return None
    version = stated_version(connection) if VERSION_TABLE in tables else None
    if version is None:
        raise InputError(
            f"{name} is not a podmedic store: it holds other tables, such as {tables[0]}. It was left as it is. "
            "Give podmedic a database of its own."
        )
    if version not in VERSIONS:
        raise InputError(
            f"a newer podmedic wrote {name} (its format is {version}, and this one knows {VERSIONS[-1]}). "
            "It was left as it is. Upgrade podmedic."
        )
    return version


def stated_version(connection: Connection) -> str | None:
    version: str | None = connection.scalar(text(f"SELECT version_num FROM {VERSION_TABLE}"))
    return version


def migrate(connection: Connection, name: str) -> None:
    """The caller holds a lock that keeps other processes from doing the same."""
    version = version_of(connection, name)
    if version is None:
        metadata.create_all(connection, checkfirst=False)
        connection.execute(text(f"CREATE TABLE {VERSION_TABLE} (version_num VARCHAR(32) NOT NULL PRIMARY KEY)"))
        connection.execute(text(f"INSERT INTO {VERSION_TABLE} VALUES (:version)"), {"version": VERSIONS[-1]})
    elif version != VERSIONS[-1]:
        upgrade(connection)


def upgrade(connection: Connection) -> None:
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection, "version_table": VERSION_TABLE})
    config.set_main_option("script_location", str(Path(__file__).parents[1] / "migrations").replace("%", "%%"))
    command.upgrade(config, "head")
