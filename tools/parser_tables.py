"""Build the parser's tables from the grammar, and write them where the package keeps them."""

import msgspec
from ply import yacc

from qoqivm.compiler.syntax.grammar import PRECEDENCE, rule
from qoqivm.compiler.syntax.tables import PATH, Tables


def build() -> tuple[Tables, list[object]]:
    """The tables of the grammar as it stands, and its conflicts."""
    productions = list(rule.productions())
    symbols = {symbol for production in productions for symbol in production.symbols}
    terminals = sorted(symbols - {production.name for production in productions})
    # ply takes only identifiers for the tokens in a production.
    spelled = {token: f"t{number}" for number, token in enumerate(terminals)}
    grammar = yacc.Grammar(list(spelled.values()))
    for level, (associativity, tokens) in enumerate(PRECEDENCE, start=1):
        for token in tokens.split():
            grammar.set_precedence(spelled.get(token, token), associativity, level)
    for production in productions:
        written = [spelled.get(symbol, symbol) for symbol in production.symbols]
        precedence = ["%prec", production.level] if production.level else []
        grammar.add_production(production.name, written + precedence)
    grammar.set_start("start")
    table = yacc.LRGeneratedTable(grammar, "LALR")
    tokens_by_spelling = {spelling: token for token, spelling in spelled.items()}
    actions = [
        {tokens_by_spelling.get(t, t): move for t, move in row.items() if move is not None}
        for row in table.lr_action.values()
    ]
    return Tables(actions, list(table.lr_goto.values())), table.sr_conflicts + table.rr_conflicts


def encode(tables: Tables) -> bytes:
    return msgspec.json.encode(tables, order="deterministic") + b"\n"


if __name__ == "__main__":
    built, conflicts = build()
    if conflicts:
        raise SystemExit(f"the grammar has conflicts: {conflicts}")
    PATH.write_bytes(encode(built))
