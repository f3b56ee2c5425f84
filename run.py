"""Sets up .venv if need be, and runs the demo or the tests. It needs only Python 3.11 or newer.

python3 run.py demo [--out DIR]
python3 run.py test [PYTEST ARGUMENTS]
python3 run.py test -m "not slow"    the quick tests, for each commit
"""

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
PYTHON = str(VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python"))


def install(extras: str) -> None:
    """Installs the checkout with the pinned versions, unless that has been done."""
    pins = ROOT / "constraints.txt"
    wanted = hashlib.sha256(pins.read_bytes() + (ROOT / "pyproject.toml").read_bytes()).hexdigest()
    stamp = VENV / f"installed{extras}"
    if stamp.exists() and stamp.read_text() == wanted:
        return
    print("Installing into .venv. TensorFlow is large, so this takes a few minutes.", flush=True)
    if not (VENV / "pyvenv.cfg").exists() or not any(Path(PYTHON).parent.glob("pip*")):
        venv.create(VENV, with_pip=True)
    pip = [PYTHON, "-m", "pip", "install", "--quiet", "-c", pins.name]
    uv = [PYTHON, "-m", "uv", "pip", "install", "--quiet", "--native-tls", "-c", pins.name]
    project = ["-e", f".{extras}"]

    def works(command: list[str]) -> bool:
        return subprocess.call(command, cwd=ROOT) == 0

    # uv is minutes faster, but only pip knows of an index that was configured for pip.
    quick = works([*pip, "uv"]) and works([*uv, "--python", PYTHON, *project])
    if not quick and not works([*pip, *project]):
        sys.exit("The installation failed. pip's messages are above.")
    stamp.write_text(wanted)


def main() -> int:
    command, *arguments = sys.argv[1:] or [""]
    if sys.version_info < (3, 11) or command not in ("demo", "test"):
        sys.exit(__doc__)
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or every start compiles TensorFlow again
    if command == "demo":
        install("")
        return subprocess.call([PYTHON, "-m", "pu_keras", "demo", *arguments])
    install("[dev]")
    workers = ["-n", "logical", "--maxprocesses", "8", "--dist", "loadgroup"]
    pytest = [PYTHON, "-m", "pytest", "-q", *workers]
    return subprocess.call([*pytest, *arguments], cwd=ROOT)


if __name__ == "__main__":
    sys.exit(main())
