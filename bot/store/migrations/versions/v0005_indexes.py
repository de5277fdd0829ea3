"""Indexes that keep the loops' queries from reading the whole history."""

from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.drop_index("changes_by_target", "changes")
    op.create_index("changes_by_target", "changes", ["cluster", "target", "at"])
    op.create_index("changes_by_namespace", "changes", ["cluster", "namespace", "at"])
    op.create_index("deliveries_by_recheck_at", "deliveries", ["recheck_at"])
    op.create_index("deliveries_by_posted_at", "deliveries", ["posted_at"])
