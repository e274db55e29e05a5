"""Looking codes up and redeeming them, on a real node."""

import asyncio

import pytest
from real_node import run_firn

import firn


def test_a_code_is_redeemed_once_however_it_is_typed(node, data_dir):
    run_firn("code", "create", "coupons", "--kind", "stored", "--data-dir", data_dir)
    issued = run_firn("code", "issue", "coupons", "--count", "1", "--value", "九折", "--data-dir", data_dir)
    text = issued.stdout.strip()

    async def redeem_again():
        async with firn.AsyncClient(node.address) as client:
            coupons = client.codes("coupons")
            return await coupons.redeem(text, by="订单 1&2"), await coupons.resolve(text)

    with firn.Client(node.address) as client:
        coupons = client.codes("coupons")
        live = coupons.resolve(text)
        assert (live.text, live.value, live.redeemed_at) == (text, "九折", None)
        redeemed = coupons.redeem(f" {text.upper()}-", by="订单 1&2")
        assert redeemed.redeemed_at
        assert (redeemed.by, redeemed.number) == ("订单 1&2", live.number)
        assert asyncio.run(redeem_again()) == (redeemed, redeemed)
        for typed, code in [(text, "code_redeemed"), ("../x", "bad_request")]:
            with pytest.raises(firn.AnswerError, match=code):
                coupons.redeem(typed, by="another")
