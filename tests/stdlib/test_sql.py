"""std.sql, with the same programs on SQLite and on Postgres."""

import socket
from functools import cache

import qoqivm

PRELUDE = """
import std.sql.{Value};

fn add(db: sql.Connection, id: Int) -> Result<Int, sql.Error> {
    return db.exec("INSERT INTO t (id) VALUES (?)", [Value.Int(id)]);
}
fn ids(db: sql.Connection) -> [Int?] {
    return db.query("SELECT id FROM t ORDER BY id")!.map(row -> row.int("id"));
}
fn f(location: String) -> Any {
    let db = sql.open(location)!;
    db.exec("CREATE TABLE t (id BIGINT PRIMARY KEY, name TEXT, rate FLOAT, paid BOOLEAN)")!;
"""


@cache
def program(body):
    return qoqivm.compile(f"{PRELUDE}{body}}}")


def test_values_come_back_as_they_went_in(store_location):
    rows = program("""
        let insert = "INSERT INTO t VALUES (?, ?, ?, ?)";
        let text = Value.Text("é'); DROP TABLE t; --?");
        db.exec(insert, [Value.Int(math.maxInt), text, Value.Float(0.1), Value.Bool(true)])!;
        db.exec(insert, [Value.Int(math.minInt), Value.Null, Value.Null, Value.Bool(false)])!;
        return db.query("SELECT * FROM t ORDER BY id")!
            .map(r -> (r.int("id"), r.text("name"), r.float("rate"), r.bool("paid")));
    """).call("f", store_location)
    assert rows == [[-(2**63), None, None, False], [2**63 - 1, "é'); DROP TABLE t; --?", 0.1, True]]


def test_a_row_is_read_by_the_names_in_the_statement(store_location):
    answer = program("""
        add(db, 2)!;
        add(db, 3)!;
        let row = db.one("SELECT SUM(id) AS theSum, AVG(id) AS mean, '?' AS a, 1 AS a FROM t")!!;
        return (
            (row.int("theSum"), row.float("theSum"), row.float("mean"), row.int("mean")),
            (row.text("a"), row.bool("a"), row.int("absent"), row.get("absent")),
            (db.one("SELECT * FROM t WHERE id = 9")!, db.exec("UPDATE t SET name = 'x'")!),
            db.one("SELECT * FROM t")!!.get("rate") == Value.Null,
        );
    """).call("f", store_location)
    assert answer == [[5, 5.0, 2.5, None], ["?", None, None, None], [None, 2], True]


def test_errors_have_kinds_and_leave_the_connection_usable(store_location):
    kinds = program("""
        add(db, 1)!;
        let errors = [add(db, 1), db.exec("SELEKT"), db.exec("SELECT ?"), add(db, 2)];
        db.close();
        db.close();
        errors.push(add(db, 3));
        return errors.map(outcome -> outcome.reason()?.describe()?.cut(":")?.0);
    """).call("f", store_location)
    assert kinds == ["constraint", "statement", "statement", None, "closed"]


def test_a_transaction_is_kept_only_if_it_gives_ok(store_location):
    answer = program("""
        let kept = db.transaction(tx -> add(tx, 1));
        let refused = db.transaction(tx -> { add(tx, 2)?; return add(tx, 1); });
        let fell = result.attempt(() -> db.transaction(tx -> { add(tx, 3)?; return Ok([1][1]); }));
        db.transaction(tx -> {
            tx.transaction(inner -> { add(inner, 4)?; return add(inner, 1); }).isErr();
            tx.transaction(inner -> add(inner, 5))?;
            return add(db, 6);
        })!;
        return (kept!, refused.reason()?.kind, fell.reason()?.kind, ids(sql.open(location)!));
    """).call("f", store_location)
    assert answer == [1, "constraint", "bounds", [1, 5, 6]]


def test_a_transactions_function_need_not_name_its_connection(store_location):
    answer = program("""
        db.transaction(() -> { add(db, 1)?; return add(db, 1); }).isErr();
        db.transaction(() -> add(db, 2))!;
        return ids(db);
    """).call("f", store_location)
    assert answer == [2]


def test_transactions_on_one_connection_cannot_overlap(store_location):
    answer = program("""
        let both = (wait task.map([1, 2], id -> db.transaction(tx -> add(tx, id))))!;
        let ended = db.transaction(tx -> Ok(tx))!;
        return (both.map(outcome -> outcome.reason()?.kind), add(ended, 3).reason()?.kind, ids(db));
    """).call("f", store_location)
    assert answer == [[None, "busy"], "closed", [1]]


def test_a_cancelled_task_leaves_no_transaction_open(store_location):
    answer = program("""
        for pauses in 0..4 {
            let job = task.start(() -> db.transaction(tx -> {
                add(tx, -1)?;
                wait time.after(1.hours());
                return Ok(0);
            }));
            for _ in 0..pauses { wait time.after((pauses - 1).milliseconds()); }
            job.cancel();
            (wait job).isErr();
            add(db, pauses)!;
        }
        return ids(sql.open(location)!);
    """).call("f", store_location)
    assert answer == [0, 1, 2, 3]


def test_a_server_elsewhere_needs_tls_unless_the_url_says_otherwise(postgres_url):
    opening = qoqivm.compile("fn f(at: String) -> sql.Error? { return sql.open(at).reason(); }")
    # The same server, which has no TLS, under a spelling that is not known to be this machine.
    elsewhere = postgres_url.replace("127.0.0.1", "127.1")
    assert "rejected SSL" in opening.call("f", elsewhere)["message"]
    assert "sslmode" in opening.call("f", elsewhere + "?application_name=a")["message"]
    assert opening.call("f", elsewhere + "?sslmode=disable") is None


def test_a_blob_is_read_as_hex():
    body = """return db.one("SELECT x'00ff' AS b")!!.text("b");"""
    assert program(body).call("f", ":memory:") == "00ff"


def test_a_database_that_cannot_be_opened_is_an_error_with_no_password(tmp_path):
    opening = qoqivm.compile("fn f(at: String) -> sql.Error? { return sql.open(at).reason(); }")
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        server = f"ana:secret@127.0.0.1:{unused.getsockname()[1]}/shop"
        for location in [f"postgres://{server}", f"mysql://{server}", f"{tmp_path}/no/db", "a\0b"]:
            error = opening.call("f", location)
            assert error["kind"] == "connection"
            assert "secret" not in error["message"]
