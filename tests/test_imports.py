"""Names load on first use, and Keras can still find every class when it loads a file."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

import pu_keras as pu

DECORATED = re.compile(r'@keras\.saving\.register_keras_serializable\("([\w.]+)"\)\nclass (\w+)')


def test_every_public_name_resolves():
    assert all(getattr(pu, name) is not None for name in pu.__all__)


@pytest.mark.parametrize(
    "imports",
    ["import pu_keras as pu; pu.PUError; pu.PUData", "from pu_keras.networks import mlp"],
)
def test_every_class_is_registered_with_keras(imports):
    sources = (path.read_text("utf-8") for path in Path(pu.__file__).parent.rglob("*.py"))
    names = [">".join(found) for source in sources for found in DECORATED.findall(source)]
    assert "pu_keras.losses>NNPU" in names
    code = f"""{imports}
import keras
missing = set({names}) - set(keras.saving.get_custom_objects())
assert not missing, f"pu_keras/_api.py must import the modules of {{missing}}"
"""
    subprocess.run([sys.executable, "-c", code], check=True)
