"""A long log is read by short cuts. Each test compares them with reading every line in full."""

from itertools import islice
from random import Random

import pytest
import re2

from benchmarks.log_samples import FORMATS, entries
from bot.diagnosis.diagnose import diagnose
from bot.diagnosis.line_tests import PlaybookLineTests
from bot.evidence.facts import logs
from bot.evidence.from_paste import read_paste
from bot.evidence.long_logs import line_search
from tests.support.recordings import built_in
from tests.support.resources import playbook
from tests.support.traces import go_panic

TESTS = PlaybookLineTests(built_in())
CRASHING = "NAME   READY   STATUS             RESTARTS   AGE\nweb-0  0/1     CrashLoopBackOff   7          3d\n"
DENIED = 'User "system:serviceaccount:shop:web" cannot list resource "pods" in API group ""'
REFUSED = "dial tcp 10.0.0.9:5432: connect: connection refused"


@pytest.fixture
def read(monkeypatch):
    def read(text, tests=None):
        """With `tests`, every short cut is taken however short the text. Without, none is."""
        for module in (line_search, logs):
            monkeypatch.setattr(module, "MANY_LINES", 1 if tests else 10**9)
        return read_paste(text, tests)

    return read


def ordinary(form, count=120):
    return list(islice(entries(form), count))


def said(form, message, level="error"):
    return FORMATS[form]("10:00:01.000", level, message, "0" * 16)


def test_every_playbooks_examples_read_the_same(read):
    for rule in built_in():
        for example in rule.playbook.test:
            full, short = read(example.paste), read(example.paste, TESTS)
            assert short.shown == full.shown, example.paste
            assert short == full or diagnose(short, built_in()) == diagnose(full, built_in()), example.paste


def test_the_filter_of_patterns_agrees_with_trying_each():
    regexes = [re2.compile(pattern.encode()) for pattern in TESTS.patterns]
    lines = sorted({line for rule in built_in() for one in rule.playbook.test for line in one.paste.splitlines()})
    sample = Random(1).sample([line for line in lines if len(line) > 50], 120)
    for line in (*sample, *map(str.upper, sample[:20]), "Überlauf: ſecret not found in 5 K"):
        passed = {index for index, regex in enumerate(regexes) if regex.search(line.encode())}
        assert TESTS.passed_by(line) == (passed or None), line


@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize("above", ["", f"$ kubectl get pods\n{CRASHING}$ kubectl logs web-0\n"])
def test_the_decisive_line_is_found_wherever_it_is(read, form, above):
    random, found = Random(form), set()
    for lines in ([said(form, DENIED, "fatal")], [said(form, REFUSED)] * 3, [go_panic()]):
        for place in (0, random.randrange(120), 108, 120):
            log = ordinary(form)
            text = above + "\n".join([*log[:place], *lines, *log[place:]])
            full, short = read(text), read(text, TESTS)
            diagnosis = diagnose(short, built_in())
            assert diagnosis == diagnose(full, built_in())
            assert len(short.facts) < len(full.facts) * 0.6
            found |= {finding.playbook for finding in diagnosis.findings}
    assert {"rbac-denied", "dependency-unreachable"} <= found


@pytest.mark.parametrize(
    ("where", "times"),
    [
        ("message.regex = 'order 7\\d{5} '", 1),
        ("message.regex = 'stored'", 25),
        ("message.regex = 'INFO.{0,10}parcel'", 1),
        ("message = { regex = 'INFO', not_regex = 'accepted|stored|sent|loaded|valid|queued|priced|archived' }", 1),
        ("message = { regex = 'weighed', or_unknown = true }", 1),
        ("message = '2026-01-05 10:00:01.000 INFO parcel weighed'", 1),
        ("frames.regex = 'Scale.java'", 1),
    ],
)
def test_a_users_playbook_finds_its_line_among_ordinary_ones(read, where, times):
    rule = playbook("ours", f'[require.line]\nfact = "log"\ntimes = {times}\nwhere.{where}\n')
    playbooks, log = built_in().with_rules([rule]), ordinary("java", 600)
    log[200] += "\n\tat com.shop.Scale.read(Scale.java:3)"
    log.insert(400, "2026-01-05 10:00:01.000 INFO parcel weighed")
    text = "\n".join(log)
    diagnosis = diagnose(read(text, PlaybookLineTests(playbooks)), playbooks)
    assert [finding.playbook for finding in diagnosis.findings] == ["ours"]
    assert diagnosis == diagnose(read(text), playbooks)


def test_a_secret_is_redacted_although_the_line_that_names_it_gives_no_fact(read):
    key = ["-----BEGIN PRIVATE KEY-----", "a" * 64, "b" * 64, "-----END PRIVATE KEY-----"]
    text = "\n".join([*ordinary("json"), *(f"2026-01-05T10:00:00Z {line}" for line in key * 9)])
    assert not any("a" * 64 in fact.text or "b" * 64 in fact.text for fact in read(text, TESTS).facts)
