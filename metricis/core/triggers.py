"""Database triggers that refuse changes, for migrations."""

from typing import Any, Literal

from django.db import migrations


def refuse(table: str, event: Literal["UPDATE", "DELETE"], when: str = "1 = 1") -> migrations.RunPython:
    """Refuses `event` on rows where `when`, an SQL condition on OLD and NEW, holds.

    SQLite drops a table's triggers when a migration rebuilds it, so such a migration must repeat these.
    """
    name = f"{table}_refuse_{event.lower()}"
    message = f"{event} of this {table} row is refused"

    def install_trigger(apps: Any, editor: Any) -> None:
        trigger = f"{name} BEFORE {event} ON {table} FOR EACH ROW WHEN ({when})"
        if editor.connection.vendor == "sqlite":
            editor.execute(
                f"CREATE TRIGGER IF NOT EXISTS {trigger} BEGIN SELECT RAISE(ABORT, '{message}'); END"
            )
            return
        editor.execute(
            f"CREATE OR REPLACE FUNCTION {name}() RETURNS trigger LANGUAGE plpgsql AS "
            f"$$ BEGIN RAISE integrity_constraint_violation USING MESSAGE = '{message}'; END $$"
        )
        editor.execute(f"CREATE OR REPLACE TRIGGER {trigger} EXECUTE FUNCTION {name}()")
        if event == "DELETE":
            editor.execute(
                f"CREATE OR REPLACE TRIGGER {table}_refuse_truncate BEFORE TRUNCATE ON {table} "
                f"EXECUTE FUNCTION {name}()"
            )

    return migrations.RunPython(install_trigger)
