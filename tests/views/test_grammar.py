import subprocess
import sys

import pytest

CHECK = """
import sys, {module}
print("jsonschema" in sys.modules, "rfc3987_syntax" in sys.modules)
"""


@pytest.mark.parametrize("module", ["cellstory.report", "cellstory.views.charts.figure"])
def test_jsonschema_loads_without_its_slow_grammar(module):
    code = CHECK.format(module=module)
    ended = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert ended.stdout.split() == ["True", "False"]
