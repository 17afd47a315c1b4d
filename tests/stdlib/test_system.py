"""std.io and std.os, on real files and processes."""

import os
import stat
import subprocess
import sys

import psutil
import pytest

import qoqivm
from qoqivm.vm.limits import Limits

SOURCE = """
fn read(path: String) -> Result<String, io.Error> { return io.readFile(path); }
fn write(path: String, text: String) -> String? { return io.writeFile(path, text).reason()?.kind; }
fn append(path: String, text: String) { io.appendFile(path, text)!; }
fn remove(path: String) -> String? { return io.remove(path).reason()?.describe(); }
fn exists(path: String) -> Bool { return io.exists(path); }
fn env(name: String) -> String? { return os.env(name); }
fn main() { println(os.args()); }
fn run(program: String, words: [String], input: String, ms: Int) -> Result<os.Output, os.Error> {
    return os.run(program, words, input, ms);
}
fn succeeds(program: String) -> Bool { return os.run(program)!.ok(); }
fn mistakes() -> [String?] {
    return [
        result.attempt(() -> io.readFile("a\\0")).reason()?.kind,
        result.attempt(() -> os.run("true", ["a\\0"])).reason()?.kind,
        result.attempt(() -> os.run("true", [], "", 0)).reason()?.kind,
    ];
}
"""


@pytest.fixture(scope="module")
def program():
    return qoqivm.compile(SOURCE)


def test_a_file_is_written_read_and_removed(program, tmp_path):
    path = str(tmp_path / "é notes.txt")
    assert program.call("exists", path) is False
    program.call("append", path, "old")
    assert program.call("write", path, "é\r\n\0") is None
    program.call("append", path, "😀")
    assert program.call("read", path).value == "é\r\n\0😀"
    assert program.call("exists", path) is True
    assert program.call("remove", path) is None
    assert program.call("remove", path).startswith(f"missing: {path}")
    assert list(tmp_path.iterdir()) == []


def test_replacing_a_file_keeps_its_permissions_and_its_link(program, tmp_path):
    real, link = tmp_path / "real", tmp_path / "link"
    real.touch(0o600)
    link.symlink_to(real)
    program.call("write", str(link), "new")
    assert (real.read_text(), stat.S_IMODE(real.stat().st_mode)) == ("new", 0o600)
    assert link.is_symlink()


def test_a_write_that_fails_leaves_the_old_text(program, tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    path = tmp_path / "kept"
    path.write_text("old")
    monkeypatch.setattr(os, "fsync", full)
    assert program.call("write", str(path), "new") == "other"
    assert [(file, file.read_text()) for file in tmp_path.iterdir()] == [(path, "old")]


def test_a_byte_order_mark_is_dropped_and_another_encoding_is_named(program, tmp_path):
    path = tmp_path / "saved"
    path.write_bytes("é".encode("utf-8-sig"))
    assert program.call("read", str(path)).value == "é"
    path.write_bytes(b"\xef\xbb\xbfa\nb\xe9")
    error = program.call("read", str(path)).reason
    assert error["kind"] == "encoding"
    assert "line 2" in error["message"]


def test_what_is_no_readable_file_is_refused_at_once(program, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "huge").touch()
    os.truncate(tmp_path / "huge", Limits().text_length + 1)
    names = ["absent", "", "pipe", "huge"]
    kinds = [program.call("read", str(tmp_path / name)).reason["kind"] for name in names]
    assert kinds == ["missing", "other", "other", "size"]
    kinds = [program.call("write", str(tmp_path / name), "") for name in ["no/such", "", "pipe"]]
    assert kinds == ["missing", "other", "other"]


def test_standard_input_is_read_by_lines():
    source = "fn main() { for _ in 0..5 { println([io.readLine()?.first(3)]); } }"
    ran = subprocess.run(
        [sys.executable, "-c", f"import qoqivm; qoqivm.compile({source!r}).run()"],
        input=("\ufeffé\r\n\n" + "x" * 200_000 + "\nend").encode(),
        capture_output=True,
        check=True,
    )
    assert ran.stdout.decode().split() == ['["é"]', '[""]', '["xxx"]', '["end"]', "[null]"]


def test_the_environment_and_the_arguments_are_valid_text(program, monkeypatch):
    monkeypatch.setenv("QOQIVM_TEST", "é\udcff")
    assert [program.call("env", name) for name in ["QOQIVM_TEST", "", "a\0"]] == ["é?", None, None]
    written = []
    program.run(args=["-x", "é\udcff"], write=written.append)
    assert "".join(written) == '["-x", "é?"]\n'


def python(program, code, *words, text_in="", ms=30_000):
    return program.call("run", sys.executable, ["-c", code, *words], text_in, ms)


def test_a_program_gets_its_arguments_as_they_are(program):
    code = "import sys; print(sys.argv[1], len(sys.stdin.read())); sys.exit('why')"
    output = python(program, code, "$(echo a); * `b`", text_in="x" * 1_000_000).value
    assert output == {"status": 1, "stdout": "$(echo a); * `b` 1000000\n", "stderr": "why\n"}
    assert [program.call("succeeds", name) for name in ("true", "false")] == [True, False]
    assert program.call("run", "true", [], "unread" * 100_000, 30_000).value["status"] == 0


def test_a_program_that_cannot_start_is_an_error(program, tmp_path):
    assert program.call("run", "echo a", [], "", 30_000).reason["kind"] == "missing"
    assert program.call("run", str(tmp_path), [], "", 30_000).reason["kind"] == "denied"


def test_a_program_that_overruns_is_killed_with_its_children(program, tmp_path):
    note = tmp_path / "pid"
    script = 'sleep 60 & echo $! > "$0"; wait'
    error = program.call("run", "sh", ["-c", script, str(note)], "", 1000).reason
    assert error["kind"] == "timeout"
    child = int(note.read_text())
    assert not psutil.pid_exists(child) or psutil.Process(child).status() == psutil.STATUS_ZOMBIE


def test_endless_output_is_cut_off(program):
    assert program.call("run", "yes", [], "", 60_000).reason["kind"] == "size"


def test_a_mistake_in_the_call_is_a_failure(program):
    assert program.call("mistakes") == ["argument"] * 3
