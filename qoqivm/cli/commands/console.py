"""The command that opens the console."""

import os
import sys
lazy import webbrowser

import click

from qoqivm.cli import options, output


@click.command(epilog=options.examples("ui", "ui --no-open --url https://flows.example.com"))
@click.option("--no-open", is_flag=True, help="Only print the link.")
@options.remote
def ui(no_open: bool) -> None:
    """Open the console in a browser.

    It signs in through a link that works once, within ten minutes. The link is printed too, for a
    machine with no browser.
    """
    link = options.client().console_link()
    output.answer({"url": link}, lambda: [[link]])
    sys.stdout.flush()
    # With no display, webbrowser would spend the link on a text browser, which cannot use it.
    headless = sys.platform == "linux" and not {"DISPLAY", "WAYLAND_DISPLAY", "BROWSER"} & {
        *os.environ
    }
    if no_open or headless or options.wants_json() or not _opened(link):
        output.warn("open this link in a browser; it works once, within ten minutes")


def _opened(link: str) -> bool:
    return webbrowser.open(link)
