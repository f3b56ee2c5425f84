"""What a private folder leaves out of the files that it keeps: paths, and single rows' values."""

import re
from typing import Any

from pu_keras.data.inputs.spec import InputSpec
from pu_keras.data.tables.cells import listing, quote
from pu_keras.data.tables.options import spell_kind
from pu_keras.utils.errors import PUError

_QUOTED = re.compile(r"""(?<!\w)(['"])(?:\\.|[^\\\n])*?\1(?!\w)""")
_COMMAND = re.compile(r"`(pu-keras \w+) [^`]*`")
_LOCAL_PRESET = re.compile(r"^(?!\w+://).*[/\\].*?(?= (at|on) \d+ \w+$)")
_INPUT_WARNING = "Reading the input gave a warning, which a private folder doesn't keep."


def check_spec(spec: InputSpec) -> None:
    """Refuses a model that has learned customers or the like by their names."""
    if names := spec.naming_columns():
        raise PUError(
            f"A private folder must name nobody, but the model holds values of "
            f"{listing(names)}. Train without them: {spell_kind(names[0], 'ignore')}."
        )


def origin_of(origin: dict[str, Any]) -> dict[str, Any]:
    """The `origin` with None for each path and list of ids, so that `review` can ask for them."""
    left_out = ("training", "warnings", "sheets")
    origin = {name: value for name, value in origin.items() if name not in left_out}
    if "sources" in origin:
        origin["sources"] = dict.fromkeys(origin["sources"])
    if "positive_ids" in origin.get("options", {}):
        origin["options"] = origin["options"] | {"positive_ids": None}
    return origin


def report_of(report: dict[str, Any], spec: InputSpec, origin: dict[str, Any]) -> dict[str, Any]:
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
        if value in origin.get("warnings", ()):
            return _INPUT_WARNING
        value = _LOCAL_PRESET.sub("a local preset", _COMMAND.sub(r"`\1`", value))
        return _QUOTED.sub(lambda found: found[0] if found[0] in allowed else "(withheld)", value)

    return cleared(report)
