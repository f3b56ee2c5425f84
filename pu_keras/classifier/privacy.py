"""What a private folder leaves out of the files that it keeps: paths, and single rows' values."""

import re
from collections.abc import Sequence
from typing import Any

from pu_keras.data.inputs.spec import InputSpec
from pu_keras.data.tables.cells import quote

_QUOTED = re.compile(r"""(?<!\w)(['"])(?:\\.|[^\\\n])*?\1(?!\w)""")
_COMMAND = re.compile(r"`(pu-keras \w+) [^`]*`")
_LOCAL_PRESET = re.compile(r"^(?!\w+://).*[/\\].*?(?= (at|on) \d+ \w+$)")
_INPUT_WARNING = "Reading the input gave a warning, which a private folder doesn't keep."


def report_of(report: dict[str, Any], spec: InputSpec, warnings: Sequence[str]) -> dict[str, Any]:
    """The `report` without commands' arguments, and quoting only the names of columns."""
    stored = spec.to_json()
    columns = [*stored.get("columns", ()), *stored.get("texts", ())]
    public = [*report.get("left_out", ()), *(column["name"] for column in columns)]
    allowed = {*map(quote, public), *(quote(f"{name}=ignore") for name in public)}

    def cleared(value: Any) -> Any:
        if isinstance(value, dict):  # the reasons for leaving a column out quote only its name
            return {name: v if name == "left_out" else cleared(v) for name, v in value.items()}
        if isinstance(value, list):
            return [cleared(each) for each in value]
        if not isinstance(value, str):
            return value
        if value in warnings:
            return _INPUT_WARNING
        value = _LOCAL_PRESET.sub("a local preset", _COMMAND.sub(r"`\1`", value))
        return _QUOTED.sub(lambda found: found[0] if found[0] in allowed else "(withheld)", value)

    return cleared(report)
