"""Mistakes that are caught before any node is asked."""

import pytest

import firn


@pytest.mark.parametrize(
    "settings",
    [
        {"urls": []},
        {"urls": "ftp://127.0.0.1"},
        {"urls": "http://me:secret@127.0.0.1"},
        {"urls": "127.0.0.1:secret"},
        {"urls": "127.0.0.1/?token=secret"},
        {"token": "secret\n"},
        {"timeout": 0},
        {"prefetch_max_age": float("nan")},
        {"ca_file": "ca.pem"},
    ],
    ids=str,
)
def test_bad_settings_are_refused_without_showing_secrets(settings):
    with pytest.raises(ValueError, match=r"want|must") as raised:
        firn.Client(**{"urls": "127.0.0.1:1", **settings})
    assert "secret" not in str(raised.value)


def test_bad_tags_and_counts_are_refused(fake):
    client = firn.Client(fake("ok").address)
    for tag in ["", "a/b", "..", "a b", "a\n"]:
        with pytest.raises(ValueError, match="tag"):
            client.counter(tag)
    for count in [0, 100_001, 1.5]:
        with pytest.raises(ValueError, match="count"):
            client.take(count)


def test_bad_layouts_and_ids_are_refused():
    for fields in ["unknown", "time:41,worker:10", "time:41,worker:5,worker:5,seq:12", "time:50,worker:10,seq:12"]:
        with pytest.raises(ValueError, match="fields"):
            firn.Layout(fields)
    for bad in [-1, 2**63, "1_0", "", 1e18]:
        with pytest.raises(ValueError, match="not an ID"):
            firn.Layout().decode(bad)
    with pytest.raises(ValueError, match="too great"):
        firn.Layout("time:32,worker:5,seq:16").decode(2**53)
