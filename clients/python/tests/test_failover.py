import signal
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest
from real_node import wait_until

import firn


def test_killing_one_node_of_three_fails_no_call_and_repeats_no_value(node, start_node, create_tag):
    doomed = start_node()
    urls = [doomed.address, start_node().address, node.address]
    plain, ahead = firn.Client(urls), firn.Client(urls, prefetch_max_age=0.05)
    tag = create_tag("survivors", "--step", "20")
    ids, numbers = [], []

    def work(kills):
        for turn in range(100):
            if kills and turn == 30:
                doomed.kill()
            ids.extend([plain.next(), *plain.take(10), *(ahead.next() for _ in range(100))])
            numbers.extend([plain.counter(tag).next(), *(plain.range_counter(tag).next() for _ in range(5))])

    with plain, ahead, ThreadPoolExecutor(3) as pool:
        list(pool.map(work, [True, False, False]))
    assert len(set(ids)) == 3 * 100 * 111
    assert len(set(numbers)) == 3 * 100 * 6


def test_a_frozen_node_is_left_and_gets_its_place_back(node, start_node):
    frozen = start_node()
    # The timeout is below a patient attempt's, so the call fails unless the node is left early.
    with firn.Client([frozen.address, node.address], timeout=5) as client:

        def worker():
            return firn.Layout().decode(client.next()).worker

        preferred = worker()
        frozen.process.send_signal(signal.SIGSTOP)
        wait_until(lambda: worker() != preferred)
        frozen.process.send_signal(signal.SIGCONT)
        wait_until(lambda: worker() == preferred)


def test_a_node_is_not_asked_again_until_it_is_ready(fake):
    first, second = fake("500"), fake("ok")
    first.ready = False
    with firn.Client([first.address, second.address]) as client:
        wait_until(lambda: client.counter("a").next() and len(first.probes) >= 2)
    assert len(first.asked) == 1
    assert first.probes[0] == "/readyz?stores"


def test_a_failing_tag_does_not_keep_ids_from_a_node(fake):
    with firn.Client(fake("503 3600", "ok").address) as client:
        with pytest.raises(firn.UnavailableError, match="503 scripted: why"):
            client.counter("a").next()
        assert client.next() > 0


def test_a_connection_that_was_closed_while_idle_is_no_failure(fake):
    first, second = fake("ok", "down", "ok"), fake("ok")
    with firn.Client([first.address, second.address]) as client:
        assert client.next() < client.next()
    assert second.asked == []


def test_an_unreachable_cluster_gives_one_error_that_names_each_node():
    with socket.socket() as first, socket.socket() as second:
        first.bind(("127.0.0.1", 0))  # bound but not listening, so they refuse
        second.bind(("127.0.0.1", 0))
        urls = [f"http://127.0.0.1:{port.getsockname()[1]}" for port in (first, second)]
        with pytest.raises(firn.UnavailableError, match=f"{urls[0]}: .*refused; {urls[1]}: .*refused") as raised:
            firn.Client([f"{url}/secret" for url in urls], token="secret", prefetch_max_age=1).next()
    assert "secret" not in repr(raised.value)


@pytest.mark.parametrize("answer", ["frozen", "drip"])
def test_the_timeout_ends_every_waiting_call(answer, fake):
    client = firn.Client(fake(answer).address, timeout=0.2, prefetch_max_age=1)
    pool = ThreadPoolExecutor(4)
    for call in [pool.submit(client.next) for _ in range(4)]:
        assert isinstance(call.exception(timeout=5), firn.UnavailableError)


def test_an_answer_that_is_too_large_is_not_used(fake):
    first, second = fake({"status": 400, "body": "x" * 100_000}), fake("ok")
    with firn.Client([first.address, second.address]) as client:
        client.next()
    assert len(second.asked) == 1
