"""The tables. Records are JSON documents; columns beside them exist for look-up. Times are Unix seconds."""

from sqlalchemy import Boolean, Column, Double, Index, MetaData, Table

from bot.store.db.columns import Whole, Words

metadata = MetaData()

incidents = Table(
    "incidents",
    metadata,
    Column("id", Words, primary_key=True),
    Column("cluster", Words, nullable=False),
    Column("target", Words, nullable=False),
    Column("state", Words, nullable=False),
    Column("last_seen", Double, nullable=False),
    Column("document", Words, nullable=False),
    Column("brief", Words, nullable=False),
    Column("waiting", Boolean, nullable=False),  # To be placed, unless it is muted.
    Column("placed_at", Double),
    Column("host", Words),  # The incident's `parent_id`.
    Column("cause", Words),
    Index("incidents_by_target", "cluster", "target"),
    Index("incidents_by_state", "state"),
    Index("incidents_by_host", "host"),
    Index("incidents_by_waiting", "waiting"),
)

occurrences = Table(  # The earlier ones of each incident.
    "occurrences",
    metadata,
    Column("id", Words, primary_key=True),
    Column("cluster", Words, nullable=False),
    Column("ended_at", Double, nullable=False),
    Column("document", Words, nullable=False),
    Index("occurrences_by_time", "cluster", "ended_at"),
)

plans = Table(
    "plans",
    metadata,
    Column("id", Words, primary_key=True),
    Column("incident", Words, nullable=False),
    Column("cluster", Words, nullable=False),
    Column("state", Words, nullable=False),
    Column("version", Whole, nullable=False),
    Column("proposed_at", Double, nullable=False),
    Column("released_at", Double),
    Column("document", Words, nullable=False),
    Index("plans_by_incident", "incident"),
    Index("plans_by_state", "state"),
    Index("plans_by_released_at", "released_at"),
)

deliveries = Table(
    "deliveries",
    metadata,
    Column("key", Words, primary_key=True),
    Column("incident", Words, nullable=False),
    Column("cluster", Words, nullable=False),
    Column("part", Words, nullable=False),
    Column("revision", Whole, nullable=False),
    Column("created_at", Double, nullable=False),
    Column("due_at", Double),  # Null: the service shows the current revision.
    Column("retry_at", Double, nullable=False),
    Column("remote", Words),
    Column("attempted", Boolean, nullable=False),
    Column("sent", Words),
    Column("sent_occurrence", Whole, nullable=False),
    Column("failures", Whole, nullable=False),
    Column("trouble", Words),  # Why it is parked.
    Column("recheck_at", Double),  # It was created more than once, so a duplicate may turn up.
    Column("channel", Words, nullable=False),
    Column("note", Words),
    Column("page", Whole, nullable=False),
    Column("requested", Boolean, nullable=False),
    Column("held", Boolean, nullable=False),
    Column("posted_at", Double),
    Index("deliveries_by_incident", "incident"),
    Index("deliveries_by_due_at", "due_at"),
    Index("deliveries_by_recheck_at", "recheck_at"),
    Index("deliveries_by_posted_at", "posted_at"),
)

audit = Table(
    "audit",
    metadata,
    Column("id", Whole, primary_key=True),
    Column("cluster", Words, nullable=False),
    Column("at", Double, nullable=False),
    Column("actor", Words, nullable=False),
    Column("step", Words, nullable=False),
    Column("incident", Words),
    Column("plan", Words),
    Column("detail", Words, nullable=False),
    Index("audit_by_cluster", "cluster", "at"),
    Index("audit_by_incident", "incident"),
)

pauses = Table(
    "pauses",
    metadata,
    Column("cluster", Words, primary_key=True),
    Column("actor", Words, nullable=False),
)

webhooks = Table(
    "webhooks",
    metadata,
    Column("id", Words, primary_key=True),
    Column("repo", Words, nullable=False),
    Column("number", Whole, nullable=False),
    Column("queued_at", Double, nullable=False),
    Column("done_at", Double),
    Index("webhooks_by_done_at", "done_at"),
)

digests = Table(
    "digests",
    metadata,
    Column("repo", Words, primary_key=True),
    Column("at", Double, nullable=False),
)

silences = Table(
    "silences",
    metadata,
    Column("id", Words, primary_key=True),
    Column("cluster", Words, nullable=False),
    Column("until", Double, nullable=False),
    Column("document", Words, nullable=False),
)

alerts = Table(
    "alerts",
    metadata,
    Column("cluster", Words, primary_key=True),
    Column("fingerprint", Words, primary_key=True),
    Column("target", Words, nullable=False),
    Column("until", Double, nullable=False),  # Unless Alertmanager repeats it.
    Column("document", Words, nullable=False),
)

claims = Table(  # Work that only one process may do: leading a cluster, or triaging a repository.
    "claims",
    metadata,
    Column("name", Words, primary_key=True),
    Column("holder", Words, nullable=False),
    Column("term", Whole, nullable=False),
    Column("until", Double, nullable=False),
)

clusters = Table(  # What each cluster's bot last said of itself.
    "clusters",
    metadata,
    Column("name", Words, primary_key=True),
    Column("seen_at", Double, nullable=False),
    Column("document", Words, nullable=False),
)

relays = Table(  # Clicks and commands that one cluster's bot received for another's.
    "relays",
    metadata,
    Column("id", Words, primary_key=True),
    Column("cluster", Words, nullable=False),
    Column("queued_at", Double, nullable=False),
    Column("done_at", Double),
    Column("document", Words, nullable=False),
    Index("relays_by_cluster", "cluster", "done_at"),
)

changes = Table(  # The timeline.
    "changes",
    metadata,
    Column("cluster", Words, primary_key=True),
    Column("id", Words, primary_key=True),
    Column("target", Words, nullable=False),
    Column("namespace", Words, nullable=False),
    Column("name", Words, nullable=False),
    Column("at", Double, nullable=False),
    Column("document", Words, nullable=False),
    Index("changes_by_target", "cluster", "target", "at"),
    Index("changes_by_namespace", "cluster", "namespace", "at"),
    Index("changes_by_time", "cluster", "at"),
)

baselines = Table(  # Each object of the timeline's kinds, as it was last seen.
    "baselines",
    metadata,
    Column("cluster", Words, primary_key=True),
    Column("target", Words, primary_key=True),
    Column("document", Words, nullable=False),
)

views = Table(  # When each cluster was last seen, and the outages that are being reported.
    "views",
    metadata,
    Column("cluster", Words, primary_key=True),
    Column("document", Words, nullable=False),
)

topics = Table(  # What each outlet has been told of what is still open.
    "topics",
    metadata,
    Column("cluster", Words, primary_key=True),
    Column("outlet", Words, primary_key=True),
    Column("key", Words, primary_key=True),
    Column("removed_at", Double),  # Since when the outlet has not been configured.
    Column("document", Words, nullable=False),
)

notices = Table(  # Those that are not yet delivered.
    "notices",
    metadata,
    Column("id", Words, primary_key=True),
    Column("cluster", Words, nullable=False),
    Column("outlet", Words, nullable=False),
    Column("key", Words, nullable=False),
    Column("position", Whole, nullable=False),
    Column("kind", Words, nullable=False),
    Column("incident", Words, nullable=False),
    Column("due_at", Double, nullable=False),
    Column("retry_at", Double, nullable=False),
    Column("attempted", Boolean, nullable=False),
    Column("held", Boolean, nullable=False),  # It is muted, or its outlet is not configured.
    Column("failures", Whole, nullable=False),
    Column("trouble", Words),  # Why it is parked.
    Column("document", Words, nullable=False),
    Index("notices_by_key", "cluster", "outlet", "key"),
)
