"""Values as JSON, both ways. Each crosses exactly or is refused with a Mismatch.

"Plain" data is what JSON text parses to: None, bool, int, float, str, list and dict.
"""

from qoqivm.vm.json.mismatch import Mismatch
from qoqivm.vm.json.python import from_python
from qoqivm.vm.json.read import from_plain
from qoqivm.vm.json.text import dumps, parse
from qoqivm.vm.json.write import to_plain, to_python

__all__ = ["Mismatch", "dumps", "from_plain", "from_python", "parse", "to_plain", "to_python"]
