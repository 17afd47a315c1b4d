"""The parser's LALR tables: built by ply ahead of time, and kept in `tables.json`.

Building them takes many times longer than a whole `qoqivm check` may.
`tools/parser_tables.py` writes the file, and a test fails when it is stale.
"""

from copy import copy
from functools import cache
from pathlib import Path
from typing import Any

import msgspec
from ply import yacc

from qoqivm.compiler.syntax.grammar import rule

PATH = Path(__file__).with_name("tables.json")


class Tables(msgspec.Struct):
    """For each state: what to do on a token, and where to go after a rule."""

    actions: list[dict[str, int]]
    gotos: list[dict[str, int]]


def new_parser() -> Any:
    """A ply parser for one use. It keeps its stacks on itself, so threads cannot share one."""
    return copy(_parser())


@cache
def _parser() -> Any:
    stored = msgspec.json.decode(PATH.read_bytes(), type=Tables)
    table = yacc.LRTable()
    table.lr_action, table.lr_goto = dict(enumerate(stored.actions)), stored.gotos
    table.lr_productions = [None, *rule.productions()]  # ply numbers them from 1.
    return yacc.LRParser(table, None)
