"""The shop's steps in Python, as an ASGI application."""

import os
import time
from pathlib import Path

import shop_qi as shop


def record(call: shop.Call, entry: str) -> None:
    """Stands in for a bank or a carrier. Like them, it keeps one entry for each key."""
    page = Path("ledger", call.key)
    page.parent.mkdir(exist_ok=True)
    page.write_text(f"{call.instance}: {entry}\n")
    time.sleep(int(os.environ.get("SHOP_DELAY_S", "0")))


class Steps:
    def charge(
        self, call: shop.Call, customer: str, cents: int
    ) -> shop.Result[shop.Payment, shop.Problem]:
        if cents > 100_000:
            return shop.Err(shop.ProblemDeclined("over the card's limit"))
        record(call, f"charged {customer} {cents}")
        return shop.Ok(shop.Payment(id=call.key, cents=cents))

    def refund(self, call: shop.Call, payment: shop.Payment) -> None:
        record(call, f"refunded {payment.cents}")

    def ship(self, call: shop.Call, country: str, grams: int) -> shop.Result[str, shop.Problem]:
        if country == "AQ":
            return shop.Err(shop.ProblemUndeliverable(country))
        record(call, f"shipped {grams} g to {country}")
        return shop.Ok(f"{country}-{call.key[:8]}")


app = shop.shop_app(os.environ["SHOP_SECRET"], Steps())
