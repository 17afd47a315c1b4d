"""JSON crosses exactly or is refused, and a refusal says where and why."""

import dataclasses
import enum
import math
import pickle
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from typing import NamedTuple
from zoneinfo import ZoneInfo

import pytest

from qoqivm.vm.json import Mismatch, dumps, from_plain, from_python, parse, to_plain, to_python
from qoqivm.vm.json.classes import restore_classes, with_classes
from qoqivm.vm.outcomes import Err, Ok
from qoqivm.vm.types import Case, Declaration, Field, Type
from qoqivm.vm.values import Cell, Struct, err, ok, shape
from tests.codec.programs import program


def of(name, *args):
    return Type(name, args)


def variant(name, *types):
    return Case(name, tuple(Field(str(index), each) for index, each in enumerate(types)))


def struct(*fields):
    return Declaration("struct", fields=fields)


INT, FLOAT, STRING, JSON = of("Int"), of("Float"), of("String"), of("std.json.Json")
DURATION, DATE, FIGURE = of("std.time.Duration"), of("std.time.Date"), of("Figure")
RESULT = of("std.result.Result", INT, STRING)
INBOX = Struct(shape("std.flow.Inbox", None, ("capacity",)), [4])
PROGRAM = program(
    {
        "Item": struct(Field("cents", INT), Field("note", STRING, 0)),
        "Cart": struct(
            Field("items", of("Array", of("Item"))),
            Field("coupon", of("Optional", STRING)),
            Field("answers", of("std.flow.Inbox", INT), 1),
        ),
        "Link": struct(
            Field("value", of("$0")), Field("next", of("Optional", of("Link", of("$0"))))
        ),
        "Figure": Declaration(
            "enum",
            cases=(
                variant("NotDrawn"),
                variant("Circle", INT),
                variant("Rect", INT, INT),
                Case("Label", (Field("text", STRING),)),
            ),
        ),
        "std.result.Result": Declaration(
            "enum", ("T", "E"), cases=(variant("Ok", of("$0")), variant("Err", of("$1")))
        ),
    }
)


def read(plain, type, **options):
    return from_plain(plain, type, PROGRAM, ["none", INBOX].__getitem__, **options)


def through(text, type):
    return dumps(to_plain(read(parse(text), type))).decode()


@pytest.mark.parametrize(
    ("type", "texts"),
    [
        (INT, ["9007199254740993", "9223372036854775807", "-9223372036854775808"]),
        (FLOAT, ["-0.0", "0.1", '"NaN"', '"+Inf"', '"-Inf"', "5e-324", "1e23"]),
        (STRING, ['"a\\u0000b"', '"😀"']),
        (FIGURE, ['"NotDrawn"', '{"Circle":1}', '{"Rect":[2,3]}', '{"Label":{"text":""}}']),
        (RESULT, ['{"Ok":1}', '{"Err":"no"}']),
        (of("std.result.Result", of("Void"), INT), ['{"Ok":null}']),
        (of("Tuple", INT, STRING), ['[1,"a"]']),
        (of("Set", of("Array", INT)), ["[[2],[1]]"]),
        (of("Dict", of("Bool")), ['{"z":true,"a":false}']),
        (of("Map", FIGURE, INT), ['[["NotDrawn",1],[{"Circle":1},2]]']),
        (of("Link", INT), ['{"value":1,"next":{"value":2,"next":null}}']),
        (DURATION, ['"1h30m"', '"250ms"']),
        (DATE, ['"2031-03-14T09:30:00Z"', '"2031-03-14T09:30:00.250+05:30"']),
        (JSON, ['{"a":[1,1.0,true,null,"x",9007199254740993,{}]}', "[" * 200 + "]" * 200]),
    ],
)
def test_round_trips(type, texts):
    assert [through(text, type) for text in texts] == texts


@pytest.mark.parametrize(
    ("type", "text", "written"),
    [
        (INT, "3.0", "3"),
        (INT, "123456789012e7", "1234567890120000000"),
        (INT, "1e18", "1000000000000000000"),
        (INT, "9007199254740993.0", "9007199254740993"),
        (INT, "\ufeff 1\r\n", "1"),
        (FLOAT, "3", "3.0"),
        (FLOAT, "123456789012345680000", "1.2345678901234568e20"),
        (JSON, "9007199254740993.0", "9007199254740993"),
        (
            of("Cart"),
            '{"items":[{"cents":1}]}',
            '{"items":[{"cents":1,"note":"none"}],"coupon":null}',
        ),
    ],
)
def test_other_spellings(type, text, written):
    assert through(text, type) == written


@pytest.mark.parametrize(
    ("type", "text", "message"),
    [
        (INT, "true", "cart: expected Int, got true"),
        (INT, '"3"', 'expected Int, got "3"'),
        (INT, "3.5", "expected Int, got 3.5"),
        (INT, "1.00000000000000000001", "expected Int, got 1.00000000000000000001"),
        (INT, "9223372036854775808", "does not fit in 64 bits"),
        (INT, "-9223372036854775809", "does not fit in 64 bits"),
        (JSON, "[18446744073709551617]", "cart[0]: expected Int"),
        (FLOAT, "9007199254740993", "would round it"),
        (FLOAT, "1" + "0" * 400, "out of range"),
        (FLOAT, "1e400", "1e400 is outside the range of a Float"),
        (FLOAT, "[1e-400]", "1e-400 is outside the range of a Float"),
        (JSON, '{"items": [1, {"cents": 1e400}]}', "items[1].cents: the number 1e400 is outside"),
        (JSON, '{"cents": ' + "9" * 5000 + "}", "cents: the number 999"),
        (JSON, '\ufeff{"a": ["\\ud83d\\ude00", "\\ud800"]}', "a[1]: expected Unicode text, got"),
        (JSON, '{"a": {"b": "\udc00"}}', "a.b: expected Unicode text"),
        (JSON, b'{"a": {"\\udc00": 1}}', 'a["\\udc00"]: expected Unicode text'),
        (JSON, '["\\ud800", oops]', "surrogate"),
        (FLOAT, "NaN", "not valid JSON"),
        (STRING, '"\\ud800"', "surrogate"),
        (STRING, '"\ud800"', "surrogate"),
        (STRING, b'"\xff"', "not UTF-8"),
        (STRING, '"a"'.encode("utf-16"), "save it as UTF-8"),
        (JSON, "", "there is no text"),
        (JSON, '{"a":\n  oops}', "at line 2, column 3"),
        (JSON, "[1,", "ends too soon"),
        (JSON, "[" * 201 + "]" * 201, "more than 200 levels"),
        (JSON, "[" * 100_000, "more than 200 levels"),
        (
            of("Cart"),
            '{"items":[{"cents":1},{"cents":"12.50"}]}',
            'cart.items[1].cents: expected Int, got "12.50"',
        ),
        (of("Cart"), '{"itmes":[]}', 'cart: unknown field "itmes"; did you mean "items"?'),
        (of("Cart"), "{}", "cart.items: expected [Item], but the field is missing"),
        (of("Cart"), '{"items":[],"answers":[]}', "cart.answers: this is an inbox"),
        (FIGURE, '"notdrawn"', 'did you mean "NotDrawn"?'),
        (FIGURE, '"Circle"', "this variant holds values"),
        (FIGURE, '{"Rect":[1]}', "cart.Rect: expected (Int, Int), got an array of 1 item"),
        (FIGURE, '{"Circle":1,"Rect":[1,2]}', "expected Figure, got an object"),
        (of("Dict", INT), '{"a\\u0000\\u001b":null}', 'cart["a\\u0000\\u001b"]: expected Int'),
        (of("Map", INT, INT), "[[1,1],[1,2]]", "cart[1]: this key is given twice"),
        (DURATION, "90", 'expected a Duration such as "90s", got 90'),
        (DATE, '"03/04/2031"', "either way round"),
        (of("Fn", INT), "1", "is not data"),
    ],
    ids=lambda each: repr(each)[:30],
)
def test_refusals(type, text, message):
    with pytest.raises(Mismatch) as refused:
        read(parse(text), type, path="cart")
    assert message in str(refused.value)
    assert str(refused.value).isprintable()


def test_unknown_fields_can_be_skipped():
    cart = read({"items": [{"cents": 1, "x": 2}], "answers": 3}, of("Cart"), skip_unknown=True)
    assert cart.fields[0][0].fields == [1, "none"]
    assert cart.fields[2] is INBOX


@dataclasses.dataclass
class Item:
    cents: int


@dataclasses.dataclass
class Rect:
    width: int
    height: int


class NamedItem(NamedTuple):
    cents: int


class Figure(enum.Enum):
    NOT_DRAWN = 1


ITEM = {"cents": 1, "note": "none"}
PARIS_NOON = datetime(2031, 7, 1, 12, tzinfo=ZoneInfo("Europe/Paris"))


@pytest.mark.parametrize(
    ("type", "given", "plain"),
    [
        (of("Array", of("Item")), (Item(1), NamedItem(1)), [{"cents": 1, "note": "none"}] * 2),
        (of("Array", RESULT), [Ok(1), Err("no")], [{"Ok": 1}, {"Err": "no"}]),
        (of("Set", INT), {1}, [1]),
        (of("Map", INT, STRING), {1: "a"}, [[1, "a"]]),
        (FLOAT, math.inf, "+Inf"),
        (FLOAT, Decimal("12.5"), 12.5),
        (STRING, enum.StrEnum("Colour", ["red"]).red, "red"),
        (FIGURE, enum.Enum("Figure", {"BLANK": "NotDrawn"}).BLANK, "NotDrawn"),
        (DURATION, timedelta(minutes=90), "1h30m"),
        (DATE, PARIS_NOON, "2031-07-01T12:00:00+02:00"),
        (DATE, datetime(2031, 7, 1, 12, 0, 0, 1999, UTC), "2031-07-01T12:00:00.001Z"),
        (DATE, date(2031, 7, 1), "2031-07-01T00:00:00Z"),
    ],
)
def test_pythons_own_values_are_taken_directly_or_over_the_wire(type, given, plain):
    assert to_plain(read(given, type)) == plain
    assert to_plain(read(parse(dumps(from_python(given))), type)) == plain


class Rank(enum.IntEnum):
    NOT_DRAWN = 7


@pytest.mark.parametrize(
    ("type", "given", "plain"),
    [
        (of("Array", FIGURE), [Figure.NOT_DRAWN, Rect(2, 3)], ["NotDrawn", {"Rect": [2, 3]}]),
        (of("Map", FIGURE, FIGURE), {Rank.NOT_DRAWN: Rect(1, 2)}, [["NotDrawn", {"Rect": [1, 2]}]]),
        (of("Tuple", INT, STRING), (Rank.NOT_DRAWN, Figure.NOT_DRAWN), [7, "NOT_DRAWN"]),
        (of("Tuple", of("Tuple", INT), of("Item")), [NamedItem(1)] * 2, [[1], ITEM]),
        (JSON, [Rect(2, 3), Rank.NOT_DRAWN], [{"width": 2, "height": 3}, 7]),
    ],
)
def test_python_classes_are_read_by_the_declared_type_on_both_sides_of_the_wire(type, given, plain):
    sent = dumps(with_classes({"id": "a", "value": from_python(given, stand_ins=True)}))
    received = restore_classes(parse(sent))
    assert list(received) == ["id", "value"]
    assert to_plain(read(given, type)) == to_plain(read(received["value"], type)) == plain


@pytest.mark.parametrize("text", ["[{", "]]", "\\", '\\"[', '""', "[\\\\"])
def test_brackets_in_a_text_are_no_nesting(text):
    def nested(levels):
        plain = text
        for level in range(levels):
            plain = [text, plain, text] if level % 2 else {text: plain, "": ""}
        return plain

    assert parse(dumps(nested(200))) == nested(200)
    with pytest.raises(Mismatch, match="more than 200 levels"):
        parse(dumps(nested(201)))


def test_a_class_that_is_no_variant_is_named():
    with pytest.raises(Mismatch, match='unknown variant of Figure "Item"'):
        read(Item(1), FIGURE)


def test_a_list_of_classes_that_is_none_is_refused():
    with pytest.raises(Mismatch, match="pythonClasses: "):
        restore_classes({"pythonClasses": [[0, "module", "os"]]})


def holding_itself():
    ring = {"value": 1}
    ring["next"] = ring
    return ring


@pytest.mark.parametrize(
    ("type", "given", "message"),
    [
        (of("Link", INT), holding_itself(), "holds itself"),
        (of("Any"), holding_itself(), "holds itself"),
        (of("Any"), [b"x"], r"\[0\]: expected data that JSON can hold, got a Python bytes"),
        (of("Dict", INT), {"\ud800": 1}, "surrogate"),
        (DATE, datetime.max.replace(tzinfo=ZoneInfo("America/Lima")), "outside the years"),
        (FLOAT, Decimal("sNaN"), "got sNaN"),
        (of("Array", INT), [10**5000], "a number of 16610 bits"),
    ],
)
def test_python_values_that_are_not_data(type, given, message):
    for convert in (from_python, lambda given: read(given, type)):
        with pytest.raises(Mismatch, match=message) as refused:
            convert(given)
        assert len(str(refused.value).encode()) < 300


def test_a_value_that_json_cannot_hold_is_refused():
    deep, vast, ring = [], ["x"], []
    ring.append(ok(ring))
    for _ in range(100_000):
        deep = [deep]
    for _ in range(100):
        vast = [vast, vast]
    cases = [
        (deep, "200 levels"),
        (ring, "holds itself"),
        (vast, "256 MiB"),
        ([Cell(1)], "not data"),
    ]
    for value, message in cases:
        with pytest.raises(Mismatch, match=message):
            to_plain(value)


def test_results_for_python():
    given = to_python([ok(math.inf), err("no"), ok()])
    assert given == [Ok(math.inf), Err("no"), Ok()] == [{"Ok": math.inf}, {"Err": "no"}, Ok(None)]
    assert repr(pickle.loads(pickle.dumps(given))) == "[Ok(inf), Err('no'), Ok(None)]"
    match given:
        case [Ok(value), Err(reason), _]:
            assert (value, reason) == (math.inf, "no")
        case _:
            pytest.fail("results are not matchable")
