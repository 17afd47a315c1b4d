"""Fuzz the parser, the renderer and the highlighter, guided by coverage.

    pip install atheris
    python -m tools.fuzz_parser -max_total_time=120

The conformance programs are the seeds. Options go to libFuzzer, which saves a failing input
as `crash-*` or `timeout-*` in the current folder.
"""

import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["qoqivm"]):
    import qoqivm.compiler.syntax.recovery  # noqa: F401 (loaded only on an error otherwise)
    from tests.syntax.laws import SAMPLES, check_laws


def try_input(data: bytes) -> None:
    check_laws(data.decode(errors="replace"))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as corpus:
        for number, sample in enumerate(SAMPLES):
            Path(corpus, str(number)).write_bytes(sample.read_bytes())
        atheris.Setup([sys.argv[0], "-max_len=600", "-timeout=5", *sys.argv[1:], corpus], try_input)
        atheris.Fuzz()
