"""Every right that podmedic uses in a cluster. The doctor, the chart and docs/reference/permissions.md follow it."""

from bot.actions.table import ACTIONS
from bot.config import Config
from bot.model.k8s.rights import APPS, Purpose, Right

__all__ = ["NO_START", "RIGHTS", "Purpose", "Right", "does_without"]

_READ = ("get", "list", "watch")
_FOLLOW = ("list", "watch")
_NETWORKING = "networking.k8s.io"
NO_START = "It does not start"

_FOR_ACTIONS = dict.fromkeys(right for action in ACTIONS.values() for right in action.rights)
_EVENT = Right("fixes", "", ("events",), ("create",), "The fix is applied and leaves no Event")

# fmt: off
RIGHTS = (
    Right("watching", "", ("pods",), _READ, NO_START),
    Right("watching", "", ("pods/log",), ("get",), "No causes from logs, and incidents that need a log stay open"),
    Right("watching", "", ("events",), ("list", "watch"), "No causes from events, and incidents stay open"),
    Right("watching", "apps", APPS, _READ, "No stalled rollouts and no fixes"),
    Right("watching", "apps", ("replicasets",), ("get", "list"),
          "Owners are guessed from names; no failed creations, no comparison of revisions and no roll-back"),
    Right("watching", "apps", ("controllerrevisions",), ("get", "list"),
          "No comparison of revisions and no roll-back for StatefulSets and DaemonSets"),
    Right("watching", "batch", ("jobs",), _READ, "No `job-failed`, and the pods of past runs are reported"),
    Right("watching", "batch", ("cronjobs",), ("get", "list"),
          "Only their pods are diagnosed, and commands do not find them by name"),
    Right("watching", "", ("replicationcontrollers",), ("get",), "Only their pods are diagnosed"),
    Right("watching", "argoproj.io", ("rollouts",), ("get",), "Only the pods of an Argo Rollout are diagnosed"),
    Right("watching", "", ("persistentvolumeclaims",), _READ, "Only the scheduler's word on unbound claims"),
    Right("watching", "autoscaling", ("horizontalpodautoscalers",), _READ, "No `hpa-no-metrics` or `hpa-at-max`"),
    Right("watching", "policy", ("poddisruptionbudgets",), _READ, "No `pdb-blocks-drain`"),
    Right("watching", "", ("services",), _READ,
          "No findings on Services or addresses, and no callers are linked to a failing workload"),
    Right("watching", "discovery.k8s.io", ("endpointslices",), _FOLLOW, "A Service without endpoints goes unnoticed"),
    Right("watching", _NETWORKING, ("ingresses",), _READ, "No findings on Ingresses"),
    Right("watching", _NETWORKING, ("networkpolicies",), _FOLLOW, "No `network-policy-blocks`"),
    Right("watching", _NETWORKING, ("ingressclasses",), _FOLLOW, "An Ingress's class is not checked",
          cluster_wide=True),
    Right("watching", "apiregistration.k8s.io", ("apiservices",), _READ, "No `apiservice-unavailable`",
          cluster_wide=True),
    Right("watching", "", ("nodes",), _READ,
          "No node findings or `pdb-blocks-drain`; a dead node's pods are reported by workload", cluster_wide=True),
    Right("watching", "", ("namespaces",), ("get",), "No fixes, and a namespace's annotations do not route or ignore"),
    Right("watching", "", ("namespaces",), ("list", "watch"), "No stuck namespace deletions", cluster_wide=True),
    Right("watching", "apiextensions.k8s.io", ("customresourcedefinitions",), _READ,
          "`crd-version-skew` does not show the schema, and the timeline has no CRD versions", cluster_wide=True),
    Right("watching", "", ("configmaps",), _READ,
          "Edits of ConfigMaps are not in the timeline, and no card names one", optional=True),

    Right("lease", "coordination.k8s.io", ("leases",), ("get", "create", "update"), NO_START),

    *sorted([*_FOR_ACTIONS, _EVENT], key=lambda right: (right.purpose, "list" in right.verbs)),  # Writes first.
)
# fmt: on


def does_without(config: Config, *resources: str, cluster_wide: bool) -> bool:
    """A bot that is confined to namespaces is meant to do without cluster-wide rights, unless it fixes nodes."""
    wants_nodes = config.remediation.nodes and resources == ("nodes",)
    return bool(config.cluster.namespaces) and cluster_wide and not wants_nodes
