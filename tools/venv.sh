# Sourced by the other scripts: `use_venv NAME [EXTRAS]` puts a virtual environment with this
# checkout installed on the PATH, making it first if need be. $PYTHON picks the interpreter.

root=$(cd "$(dirname "$0")/.." && pwd)

use_venv() {
    python=${PYTHON:-python3}
    "$python" -c 'import sys; sys.exit(sys.version_info < (3, 15))' || {
        echo "qoqivm needs Python 3.15 or later; set PYTHON to one" >&2
        exit 1
    }
    venv=$root/.venv-$1-$("$python" -c 'import sys; print("%d.%d" % sys.version_info[:2])')
    if ! cmp -s "$root/pyproject.toml" "$venv/installed.toml"; then
        echo "Installing into $venv ..." >&2
        "$python" -m venv "$venv"
        "$venv/bin/python" -m pip install --quiet --disable-pip-version-check \
            --editable "$root${2:+[$2]}" >&2
        cp "$root/pyproject.toml" "$venv/installed.toml"
    fi
    "$venv/bin/python" -m compileall -q "$root/qoqivm" # as an install that is not editable does
    PATH=$venv/bin:$PATH
}
