"""Business numbers, from a real node."""

import asyncio

import pytest

import firn

KEY = '租户 "a+b"/&=%41 '


def test_each_key_counts_by_itself_and_a_ref_keeps_its_numbers(node, create_tag):
    with firn.Client(node.address) as client:
        invoices = client.numbers(create_tag("bills", "--keyed", "--format", "{key}-{n:3}"))
        for _ in range(2):
            assert invoices.take(2, key=KEY, ref="#1") == [f"{KEY}-001", f"{KEY}-002"]
        assert [invoices.next(key=KEY), invoices.next(key="b")] == [f"{KEY}-003", "b-001"]
        for bad, code in [({"key": KEY, "ref": "#1"}, "ref_reused"), ({"key": KEY, "ref": ""}, "bad_request")]:
            with pytest.raises(firn.AnswerError, match=code):
                invoices.next(**bad)
        with pytest.raises(ValueError, match="count"):
            invoices.take(1001, key=KEY)


def test_formatted_numbers_under_asyncio(node, create_tag):
    async def draw():
        async with firn.AsyncClient(node.address) as client:
            orders = client.numbers(create_tag("formatted", "--format", "O{n:2}"))
            return [await orders.next(), *await orders.take(2)]

    assert asyncio.run(draw()) == ["O01", "O02", "O03"]
