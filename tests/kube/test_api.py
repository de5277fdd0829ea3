import pytest

from bot.kube.client.api import Page, decode, decode_object, failure
from bot.kube.client.resources import selector_of
from bot.model.errors import Rejected, RetryableError


@pytest.mark.parametrize(
    ("status", "kind"), [(403, Rejected), (422, Rejected), (429, RetryableError), (504, RetryableError)]
)
def test_only_a_refusal_is_final(status, kind):
    error = failure(status, b'{"message": "no"}')
    assert (type(error), str(error)) == (kind, "no")


def test_a_proxys_page_is_not_quoted_and_its_wait_is_kept():
    error = failure(429, b"<html>", "7")
    assert (str(error), error.wait) == ("HTTP 429", 7)


def test_every_form_of_selector_is_written_out():
    expressions = [
        {"key": "b", "operator": "NotIn", "values": ["1", "2"]},
        {"key": "c", "operator": "Exists"},
        {"key": "d", "operator": "DoesNotExist"},
    ]
    workload = {"kind": "Job", "spec": {"selector": {"matchLabels": {"a": "1"}, "matchExpressions": expressions}}}
    assert selector_of(workload) == "a=1,b notin (1,2),c,!d"


@pytest.mark.parametrize(
    "body",
    [
        b"",
        b"{}",
        b"null",
        b"<html>",
        b'{"kind": "Status", "metadata": {}, "status": "Success"}',
        b'{"metadata": {"resourceVersion": "1"}}',
        b'{"metadata": {"resourceVersion": "1"}, "items": [',
    ],
)
def test_no_other_answer_reads_as_an_empty_list_or_as_an_object(body):
    with pytest.raises(RetryableError):
        decode(body, Page)
    with pytest.raises(RetryableError):
        decode_object(body)


def test_only_the_api_server_can_say_that_an_object_is_gone():
    assert failure(404, b'{"kind": "Status", "message": "not found"}').status == 404
    assert isinstance(failure(404, b'{"message": "no route matched"}'), RetryableError)


def test_a_wait_is_read_from_a_status_too_and_has_a_bound():
    assert failure(429, b'{"message": "busy", "details": {"retryAfterSeconds": 4}}').wait == 4
    assert failure(429, b"", "9" * 5000).wait == 300
    assert failure(504, b"", "Fri, 25 Dec 2020 12:00:00 GMT").wait is None
