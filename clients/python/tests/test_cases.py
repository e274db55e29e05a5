"""The cases that all of firn's clients pass."""

import json
from pathlib import Path

import pytest

import firn
from firn import _routes
from firn._transport import Answer

CASES = json.loads((Path(__file__).parents[2] / "cases.json").read_text())


def each(section):
    return pytest.mark.parametrize("case", CASES[section], ids=lambda case: case.get("name") or case["id"])


@each("layouts")
def test_layouts(case):
    spec = case["layout"]
    layout = firn.Layout(spec["fields"], epoch_ms=spec["epochMs"], unit_ms=spec["unitMs"])
    parts = layout.decode(case["id"])
    assert round(parts.time.timestamp() * 1000) == case["timeMs"]
    assert (parts.datacenter, parts.worker, parts.sequence) == (case["datacenter"], case["worker"], case["sequence"])
    assert layout.decode(int(case["id"])) == parts


@each("presets")
def test_presets(case):
    spelled = firn.Layout(case["fields"], epoch_ms=case["epochMs"], unit_ms=case["unitMs"])
    assert firn.Layout(case["name"]).decode(0x123456789ABCD) == spelled.decode(0x123456789ABCD)


@each("errors")
def test_errors(case, fake):
    error = _routes.parse_error("node", Answer(case["status"], case["retryAfter"], case["body"].encode()))
    assert (error.status, error.code, error.retry_after * 1000) == (case["status"], case["code"], case["retryAfterMs"])

    first, second = fake(case), fake("ok")
    with firn.Client([first.address, second.address]) as client:
        if case["retried"]:
            client.next()
        else:
            with pytest.raises(firn.AnswerError) as raised:
                client.next()
            assert raised.value.args[1:] == error.args[1:]
    assert (len(first.asked), len(second.asked)) == (1, int(case["retried"]))


@each("batches")
def test_batches(case, fake):
    first, second = fake({"status": 200, "body": case["body"]}), fake("ok")
    with firn.Client([first.address, second.address]) as client:
        ids = client.take(case["count"])
    if case["ids"] is None:
        assert len(second.asked) == 1
    else:
        assert list(map(str, ids)) == case["ids"]


@each("retries")
def test_retries(case, fake):
    nodes = [fake(*answers) for answers in case["nodes"]]
    with firn.Client([node.address for node in nodes]) as client:
        for _ in range(case["calls"]):
            if case["succeeds"]:
                client.next()
            else:
                with pytest.raises(firn.FirnError):
                    client.next()
    assert [len(node.asked) for node in nodes] == case["asked"]
