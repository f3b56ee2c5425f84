"""Names load on first use, and Keras can still find every class when it loads a file."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

import pu_keras as pu

DECORATED = re.compile(r'register_keras_serializable\("([\w.]+)"\)\nclass (\w+)\(([\w.]*)')
STORED = Path(__file__).parent / "fixtures" / "format-2" / "images"


def test_every_public_name_resolves():
    assert all(getattr(pu, name) is not None for name in pu.__all__)


@pytest.mark.slow
def test_a_folder_finds_every_layer_and_one_import_registers_every_class():
    names = {}
    for path in Path(pu.__file__).parent.rglob("*.py"):
        for package, name, parent in DECORATED.findall(path.read_text("utf-8")):
            names[f"{package}>{name}"] = parent
    layers = {name for name, parent in names.items() if parent.startswith("keras.layers")}
    assert "pu_keras.losses>NNPU" in names and "pu_keras>Rules" in layers
    code = f"""
import pu_keras as pu, keras, sys
pu.Classifier.load({str(STORED)!r})
missing = {layers} - set(keras.saving.get_custom_objects())
assert not missing, f"pu_keras/classifier/layers.py must import the modules of {{missing}}"
assert "pu_keras.keras_objects" not in sys.modules

import importlib
importlib.reload(pu)  # as in a program that has imported Keras first
missing = {set(names)} - set(keras.saving.get_custom_objects())
assert not missing, f"pu_keras/keras_objects.py must import the modules of {{missing}}"
"""
    subprocess.run([sys.executable, "-c", code], check=True)
