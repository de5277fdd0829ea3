"""The doctor's checks of the cluster: the connection, the namespaces, and each right that the config needs."""

import asyncio
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress

from bot.config import Config
from bot.diagnosis.playbook.catalogue import Catalogue
from bot.fixes.policy.approval import in_scope, matches
from bot.kube.client.api import KubeApi, decode
from bot.kube.client.connect import check_pods, open_api, server_version
from bot.kube.lease import lease_name
from bot.kube.rbac.access_review import Ask, Review, grant_command
from bot.kube.rbac.permissions import NO_START, RIGHTS, Purpose, Right, does_without
from bot.kube.rbac.sight import check_kinds
from bot.kube.watch.pod_status import Named
from bot.model.doctor import PATIENCE, DoctorCheck, Report, Status, problem
from bot.model.errors import InputError, Rejected, RetryableError
from bot.model.k8s.kinds import NAMESPACES
from bot.model.snapshot import Ref
from bot.render.phrases import some

Needs = dict[Right, list[Ask]]

_UNCHECKED = DoctorCheck("unknown", "The rights were not checked, for lack of a connection.")
_CONFIG_MAPS = (
    "The chart's `rbac.configMaps` grants it. podmedic asks only for metadata, but the right allows reading their data."
)
_FOR = {"watching": "watching", "fixes": "fixes", "node fixes": "cordoning nodes", "lease": "the leader's Lease"}
# With every namespace watched, this is part of the right to events.
_NODE_EVENTS = Right("watching", "", ("events",), ("list",), "No causes from the events of nodes", namespace="default")


async def check_cluster(config: Config, kubeconfig: str | None, context: str | None, playbooks: Catalogue) -> Report:
    try:
        api = await asyncio.wait_for(open_api(config, kubeconfig, context), 2 * PATIENCE)
    except InputError as error:
        return {"Cluster": [problem(error), _UNCHECKED]}
    except TimeoutError:
        remedy = "Log in until `kubectl get pods` works without a prompt."
        return {"Cluster": [DoctorCheck("failed", "The kubeconfig's login plugin did not finish.", remedy), _UNCHECKED]}
    try:
        report = {"Cluster": await _check(api, config)}
        if _UNCHECKED not in report["Cluster"]:
            report["Kinds"] = await check_kinds(api, config.cluster.namespaces, playbooks, await Review(api).user())
        return report
    finally:
        await api.close()


async def _check(api: KubeApi, config: Config) -> list[DoctorCheck]:
    checks = []
    try:
        first = next(iter(config.cluster.namespaces), "")
        await asyncio.wait_for(check_pods(api, first, config.logs.selector), PATIENCE)
    except TimeoutError:
        remedy = "Check the context and your network or VPN, until `kubectl get pods` works."
        return [
            DoctorCheck("failed", f"The cluster at {api.host} did not answer within {PATIENCE} s.", remedy),
            _UNCHECKED,
        ]
    except InputError as error:
        status = error.__cause__.status if isinstance(error.__cause__, Rejected) else None
        if status not in (400, 403):
            return [problem(error), _UNCHECKED]
        checks += [problem(error)] if status == 400 else []  # A missing right is reported with the others.
    review = Review(api)
    version, user, existing = await asyncio.gather(server_version(api), review.user(), _namespaces(api))
    server = f"Kubernetes {version}" if version else "Kubernetes"
    checks.insert(
        0, DoctorCheck("ok", f"{server} at {api.host}, as {user or 'the user'} from {api.credentials.source}.")
    )
    needs = _needs(config, existing, await _lease(api, config))
    await review.run([ask for asks in needs.values() for ask in asks])
    if not review.allowed.get(Ask("", "nodes", "list")):
        needs.pop(_NODE_EVENTS, None)
    return [*checks, *_absent(config, existing), *_verdicts(config, needs, review, user)]


async def _namespaces(api: KubeApi) -> list[str] | None:
    with suppress(RetryableError, Rejected, TimeoutError):
        async with asyncio.timeout(PATIENCE):
            return [decode(raw, Named).metadata.name async for raw in api.items(NAMESPACES.path())]
    return None


async def _lease(api: KubeApi, config: Config) -> list[Ask]:
    if not config.store.url.startswith("postgres"):
        return []
    namespace, name = lease_name(config.cluster, api.credentials.namespace)
    asks = [Ask("coordination.k8s.io", "leases", verb, namespace, name) for verb in ("get", "update")]
    with suppress(RetryableError, Rejected):
        await api.request("GET", f"/apis/coordination.k8s.io/v1/namespaces/{namespace}/leases/{name}", timeout=PATIENCE)
        return asks
    return [*asks, asks[0]._replace(verb="create", name="")]


def _is_pattern(name: str) -> bool:
    return bool(set(name) & set("*?["))


def _needs(config: Config, existing: list[str] | None, lease: list[Ask]) -> Needs:
    watched, fixes = config.cluster.namespaces, config.remediation
    known = watched or existing or [name for name in fixes.namespaces if not _is_pattern(name)]
    places: dict[Purpose, list[str]] = {
        "watching": list(dict.fromkeys(watched)) or [""],
        "fixes": [name for name in dict.fromkeys(known) if in_scope(Ref("Pod", name, ""), fixes)],
        "node fixes": [""] if fixes.nodes else [],
    }
    needs: Needs = {}
    for right in (*RIGHTS, *([_NODE_EVENTS] if watched else [])):
        if right.purpose == "lease":
            needs[right] = lease
        elif where := places[right.purpose]:
            needs[right] = [
                Ask(right.group, resource, verb, namespace)
                for namespace in ([right.namespace] if right.cluster_wide or right.namespace else where)
                for resource in right.resources
                for verb in right.verbs
            ]
    return {right: asks for right, asks in needs.items() if asks}


def _absent(config: Config, existing: list[str] | None) -> Iterator[DoctorCheck]:
    """Watching a misspelt namespace looks like watching a healthy one."""
    watched, fixed = config.cluster.namespaces, config.remediation.namespaces
    if existing is None:
        if not watched and (patterns := [name for name in fixed if _is_pattern(name)]):
            message = f"The rights for fixes in {some(patterns)} were not checked: the namespaces cannot be listed."
            yield DoctorCheck("unknown", message)
        return
    for key, names in (("cluster", watched), ("remediation", fixed)):
        if absent := [name for name in names if not any(matches(one, [name]) for one in existing)]:
            message = f"`{key}.namespaces` has {some(absent)}, and the cluster has no such namespace."
            yield DoctorCheck("warning", message, "Compare it with `kubectl get namespaces`.")


def _verdicts(config: Config, needs: Needs, review: Review, user: str | None) -> Iterator[DoctorCheck]:
    is_confined = bool(config.cluster.namespaces)
    wanted: list[Ask] = []
    done_without: list[str] = []
    for purpose, words in _FOR.items():
        rights = {right: asks for right, asks in needs.items() if right.purpose == purpose}
        lacks, declined, before = [], [], len(done_without)
        for right, asks in rights.items():
            if not (denied := [ask for ask in asks if review.allowed.get(ask) is False]):
                continue
            if right.optional:
                declined.append(_lack(right, denied, is_confined=is_confined))
            elif does_without(config, *right.resources, cluster_wide=right.cluster_wide):
                done_without += right.resources
            else:
                wanted += denied
                lacks.append(_lack(right, denied, is_confined=is_confined))
        yield from lacks
        asked = [ask for asks in rights.values() for ask in asks]
        if unknown := [ask for ask in asked if ask not in review.allowed]:
            yield DoctorCheck("unknown", f"{len(unknown)} rights for {words} were not checked: {review.trouble}.")
        elif asked and not lacks:
            where = [ask.namespace for right in rights if not right.namespace for ask in rights[right] if ask.namespace]
            scope = f" in {some(list(dict.fromkeys(where)))}" if where else ""
            which = "the" if declined or len(done_without) > before else "all"
            yield DoctorCheck("ok", f"Has {which} rights for {words}{scope}.")
        yield from declined
    if done_without:
        message = f"Confined to its namespaces, it does not read {some(done_without)}."
        yield DoctorCheck("off", message, "docs/reference/permissions.md says what they would add.")
    if wanted:
        remedy = "To grant them, run this as an admin of the cluster:"
        yield DoctorCheck("warning", "Rights are missing, as listed above.", remedy, grant_command(wanted, user))


def _lack(right: Right, denied: list[Ask], *, is_confined: bool) -> DoctorCheck:
    verbs: dict[str, dict[str, None]] = defaultdict(dict)
    for ask in denied:
        verbs[ask.resource][ask.verb] = None
    resources: dict[str, list[str]] = defaultdict(list)
    for resource, lacking in verbs.items():
        resources[", ".join(lacking)].append(resource)
    what = "; ".join(f"{lacking} {', '.join(names)}" for lacking, names in resources.items())
    namespaces = list(dict.fromkeys(ask.namespace for ask in denied if ask.namespace))
    where = f" in {some(namespaces)}" if namespaces else "" if right.cluster_wide else " in all namespaces"
    if right.optional:
        return DoctorCheck("off", f"May not {what}{where}. {right.without}. All else works.", _CONFIG_MAPS)
    status: Status = "failed" if right.without == NO_START else "warning"
    remedy = "Grant it as shown below" if status == "failed" else ""
    if remedy:
        remedy += "." if is_confined or namespaces else ", or name the namespaces to watch in `cluster.namespaces`."
    return DoctorCheck(status, f"May not {what}{where}. {right.without}.", remedy)
