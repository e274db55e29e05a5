"""Prefetched IDs and held ranges."""

import asyncio
import json
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from real_node import wait_until

import firn


def test_batches_grow_with_demand(fake):
    node = fake("ok")
    with firn.Client(node.address, prefetch_max_age=600) as client:
        ids = [client.next() for _ in range(10_000)]
    assert ids == sorted(set(ids))
    assert len(node.asked) < 100


def test_the_next_batch_is_fetched_ahead_and_serves_without_a_node(fake):
    node = fake("ok", "ok", "400")
    with firn.Client(node.address, prefetch_max_age=600) as client:
        ids = [client.next()]
        wait_until(lambda: len(node.asked) == 2)
        held = sum(int(target.partition("=")[2]) for target in node.asked)
        ids += [client.next() for _ in range(held - 1)]
        with pytest.raises(firn.AnswerError):
            client.next()
    assert len(set(ids)) == held


def test_no_id_is_older_than_the_maximum_age(node):
    with firn.Client(node.address, prefetch_max_age=0.05) as client:
        for _ in range(3):
            client.next()
            time.sleep(0.1)
            called = time.time()
            assert firn.Layout().decode(client.next()).time.timestamp() >= called - 0.051


def test_threads_never_get_the_same_value(node, create_tag):
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with firn.Client(node.address, prefetch_max_age=1) as client, ThreadPoolExecutor(4) as pool:
            for source in (client, client.range_counter(create_tag("threads"))):
                taken = pool.map(lambda source: [source.next() for _ in range(20_000)], [source] * 4)
                assert len(set().union(*taken)) == 80_000
    finally:
        sys.setswitchinterval(interval)


def test_ranges_follow_the_tags_delta_with_no_gap(node, create_tag):
    tag = create_tag("odd", "--step", "10", "--delta", "2", "--remainder", "1")
    with firn.Client(node.address) as client:
        assert [client.range_counter(tag).next() for _ in range(50)] == list(range(1, 100, 2))


def test_nothing_of_a_strict_tag_is_held(node, create_tag):
    tag = create_tag("invoices", "--strict")
    with firn.Client(node.address) as client:
        held, plain = client.range_counter(tag), client.counter(tag)
        assert [held.next(), plain.next(), held.next(), *held.take(2), held.next()] == [1, 2, 3, 4, 5, 6]


@pytest.mark.parametrize(
    "change", [{"first": 1}, {"first": "-1"}, {"count": 0}, {"delta": 0}, {"first": str(2**63 - 1)}], ids=str
)
def test_a_bad_range_is_not_used(change, fake):
    good = {"first": "7", "count": 2, "delta": 1}
    nodes = [fake({"status": 200, "body": json.dumps(body)}) for body in (good | change, good)]
    with firn.Client([node.address for node in nodes]) as client:
        assert client.range_counter("a").next() == 7
    assert nodes[1].asked


def test_a_closed_client_serves_nothing(node, create_tag):
    with firn.Client(node.address, prefetch_max_age=600) as client:
        sources = [client, client.range_counter(create_tag("closed"))]
        for source in sources:
            source.next()
    for source in sources:
        with pytest.raises(firn.FirnError, match="closed"):
            source.next()


@pytest.mark.parametrize("max_age", [None, 1])
def test_tasks_never_get_the_same_value(max_age, node, create_tag):
    tag = create_tag(f"tasks-{max_age}", "--step", "10")

    async def main():
        async with firn.AsyncClient(node.address, prefetch_max_age=max_age) as client:
            for source in (client, client.counter(tag), client.range_counter(tag)):
                values = await asyncio.gather(*(source.next() for _ in range(100)))
                assert len({*values, *await source.take(5)}) == 105
            with pytest.raises(firn.AnswerError, match="unknown_tag"):
                await client.counter("unknown").next()

    asyncio.run(main())


def test_stalled_counters_hold_up_neither_the_event_loop_nor_ids(fake):
    node = fake("frozen")

    async def main():
        async with firn.AsyncClient(node.address, timeout=60) as client:
            stalled = [asyncio.create_task(client.counter("a").next()) for _ in range(50)]
            await asyncio.to_thread(wait_until, lambda: len(node.asked) == 16)
            node.answers = ["ok"]
            assert await client.next() > 0
            assert not any(task.done() for task in stalled)

    asyncio.run(main())
