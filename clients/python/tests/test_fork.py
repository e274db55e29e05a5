"""Held values must never be in two places."""

import copy
import ctypes
import json
import os
import pickle
import select
import signal
import socket
import sqlite3
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path

import pytest
from real_node import wait_until

import firn

pytestmark = pytest.mark.filterwarnings("ignore:.*multi-threaded:DeprecationWarning")

TESTS = Path(__file__).parent


def in_child(work, fork=os.fork):
    """Return what work() returns in a forked child."""
    reader, writer = os.pipe()
    pid = fork()
    if pid == 0:
        try:
            os.write(writer, json.dumps(work()).encode())
        finally:
            os._exit(0)
    os.close(writer)
    try:
        assert select.select([reader], [], [], 30)[0], "the child hangs"
        return json.loads(os.read(reader, 4096))
    finally:
        os.close(reader)
        os.kill(pid, signal.SIGKILL)
        os.waitpid(pid, 0)


def test_a_child_hands_out_nothing_that_its_parent_holds(node, create_tag):
    with firn.Client(node.address, prefetch_max_age=600) as client:
        for source in (client, client.range_counter(create_tag("forked"))):

            def take(source=source):
                return [source.next() for _ in range(5)]

            values = take() + in_child(take) + in_child(lambda: take() + in_child(take)) + take()
            assert len(set(values)) == 25


def test_a_fork_that_runs_no_python_hooks_is_noticed(node):
    with firn.Client(node.address, prefetch_max_age=600) as client:
        client.next()
        # Without its hooks, Python survives a fork only if no other thread wants to run.
        wait_until(lambda: not any(thread.name == "firn" for thread in threading.enumerate()))
        assert in_child(client.next, fork=ctypes.PyDLL(None).fork) != client.next()


def test_a_child_with_the_process_id_of_an_ancestor_is_noticed(node, monkeypatch):
    monkeypatch.setattr("firn._fork.getpid", lambda: 1)
    with firn.Client(node.address, prefetch_max_age=600) as client:
        client.next()
        assert in_child(client.next) != client.next()


def test_a_child_does_not_wait_for_a_fetch_of_its_parent(fake):
    node = fake("frozen", "ok")
    with firn.Client(node.address, prefetch_max_age=600) as client:
        ThreadPoolExecutor(1).submit(client.next)
        wait_until(lambda: node.asked)
        assert in_child(client.next) > 0


@pytest.mark.parametrize("kind", [firn.Client, firn.AsyncClient])
def test_a_client_cannot_be_duplicated(kind, node):
    client = kind(node.address)
    for source in (client, client.range_counter("a")):
        assert copy.copy(source) is source
        assert copy.deepcopy(source.next).__self__ is source
        with pytest.raises(TypeError, match="cannot be pickled"):
            pickle.dumps(source.next)


def test_errors_can_cross_processes():
    error = firn.UnavailableError([firn.AnswerError("node", 503, "starting", "why", 1)])
    assert str(pickle.loads(pickle.dumps(error))) == "no firn node is available: node: 503 starting: why"


def test_sqlalchemy_inserts_rows_under_gunicorn_with_preload(node, create_tag, tmp_path):
    database = tmp_path / "shop.db"
    env = os.environ | {"FIRN_URL": node.address, "TAG": create_tag("shop"), "DATABASE": str(database)}
    env |= {"PYTHONPATH": f"{TESTS}:{TESTS.parent / 'src'}", "HOME": str(tmp_path)}
    with socket.create_server(("127.0.0.1", 0)) as listener:
        # A worker is replaced after five requests, so several are forked from the same full buffers.
        flags = ["--preload", "--workers=2", "--max-requests=5", f"--bind=fd://{listener.fileno()}"]
        command = [sys.executable, "-m", "gunicorn", *flags, "shop:app"]
        server = subprocess.Popen(command, env=env, cwd=tmp_path, pass_fds=[listener.fileno()])
        try:
            for _ in range(15):
                with closing(HTTPConnection(*listener.getsockname(), timeout=60)) as connection:
                    connection.request("POST", "/")
                    assert connection.getresponse().status == 201
        finally:
            server.send_signal(signal.SIGINT)
            server.wait(60)
    with closing(sqlite3.connect(database)) as db:
        query = "select count(distinct id), count(distinct number), count(distinct pid) from orders"
        ids, numbers, processes = db.execute(query).fetchone()
    assert (ids, numbers) == (16, 16)
    assert processes >= 4
