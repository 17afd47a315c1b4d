"""The shop example, in each language, with its application and the daemon killed inside steps."""

import pytest

from qoqivm import Err
from qoqivm.gen import LANGUAGES
from tests.gen.toolchains import EXAMPLE, Application
from tests.support.daemon import Daemon, until

SECRET = "whsec_" + "c2hvcCBleGFtcGxl" * 2
ORDER = {"customer": "ada", "lines": [{"sku": "tea", "count": 2, "cents": 450}]}


def ledger(app):
    return sorted(page.read_text().strip() for page in app.folder.glob("ledger/*"))


def restart(app, *, hanging):
    """A hanging application acts on a step, and then keeps its answer until it is killed."""
    app.kill()
    app.environment["SHOP_DELAY_S"] = "600" if hanging else "0"
    app.start()


@pytest.mark.parametrize("language", LANGUAGES)
def test_orders_ship_or_are_refunded_once_whatever_is_killed(language, tmp_path):
    source, config = EXAMPLE / "shop.qi", EXAMPLE / "qoqivm.toml"
    app = Application(language, source, tmp_path / "app", SHOP_SECRET=SECRET, SHOP_DELAY_S="600")
    environment = {"SHOP_URL": app.url, "SHOP_SECRET": SECRET}
    with app, Daemon(tmp_path, source, "--config", config, env=environment) as daemon:
        # The application dies inside a charge.
        daemon.client().start("Order", "good", ORDER)
        until(lambda: "good: charged ada 900" in ledger(app))
        restart(app, hanging=False)
        daemon.client().start("Order", "far", ORDER | {"country": "AQ"})
        until(lambda: {daemon.client().get(id)["status"] for id in ("good", "far")} == {"waiting"})
        until(lambda: not any(daemon.client().show(id)["steps"] for id in ("good", "far")))

        # It dies inside the refund of an order that cannot be shipped.
        restart(app, hanging=True)
        daemon.client().send("far", "packed", {"grams": 300})
        until(lambda: "far: refunded 900" in ledger(app))
        restart(app, hanging=False)
        refused = daemon.client().result("far", timeout=60)

        # Both die inside a shipment.
        restart(app, hanging=True)
        daemon.client().send("good", "packed", {"grams": 300})
        until(lambda: "good: shipped 300 g to NL" in ledger(app))
        daemon.kill()
        restart(app, hanging=False)
        daemon.start()
        receipt = daemon.client().result("good", timeout=60)["Ok"]

    assert refused == Err({"Undeliverable": {"country": "AQ"}})
    assert receipt["payment"]["cents"] == 900
    assert (
        (app.folder / "ledger" / receipt["payment"]["id"]).read_text().startswith("good: charged")
    )
    assert ledger(app) == [
        *("far: charged ada 900", "far: refunded 900"),
        *("good: charged ada 900", "good: shipped 300 g to NL"),
    ]
