"""Lists what a release's docs show, and finds what would break a program that follows them.

The list has each public name with its arguments, those members of a class that the user docs name,
and each command with its flags. `Class(keyword=)` is a keyword that a class passes on to its
parents. To pin a release that is checked out in RELEASE:

    PYTHONPATH=RELEASE python tests/api_pin.py > tests/fixtures/public-api.txt
"""

import inspect
from functools import partial, reduce
from inspect import Parameter

POSITIONAL = (Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD)
BY_NAME = (Parameter.POSITIONAL_OR_KEYWORD, Parameter.KEYWORD_ONLY)
VARIADIC = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)
PRIVATE_CONSTRUCTORS = ("pu.PUData", "pu.Classifier", "pu.PUError")
SHOWN = {
    *("adjusted", "evaluate", "explain", "export", "hidden_positives", "load", "model", "predict"),
    *("predict_proba", "prior", "report", "save", "threshold_for", "write_scores"),
    *("from_arrays", "from_datasets", "from_folders", "from_labels", "from_table", "from_tfds"),
    *("batches", "input_shape", "n_positive", "simulate", "split"),
    *("batch_loss", "compile", "generate", "objective", "second_stage", "to_classifier"),
    *("best_classifier", "fit"),
    *("next", "record", "status", "update", "write_found", "write_ledger"),
}
"""The members of classes that the docs show."""


def python_breaks(line, roots):
    """How the objects in `roots` break the pinned `line`."""
    name, _, signature = line.partition("(")
    root, *path = name.split(".")
    try:
        value = reduce(getattr, path, roots[root])
    except AttributeError:
        return [f"{name} is gone"]
    if not signature:
        return [f"{name} is now a function"] if inspect.isfunction(value) else []
    if not callable(value):
        return [f"{name} can't be called"]
    if signature.endswith("=)"):
        keyword = signature.removesuffix("=)")
        return [] if keyword in _keywords(value) else [f"{name} no longer takes `{keyword}`"]
    old = inspect.signature(eval(f"lambda {signature[:-1]}: None")).parameters
    return [f"{name}: {fault}" for fault in _signature_breaks(old, value)]


def _parameters(value):
    """Asks a class's `__init__`, since Python 3.11.2 would give those of Keras's `__new__`."""
    if inspect.isclass(value) and inspect.isfunction(value.__init__):
        value = partial(value.__init__, None)
    return inspect.signature(value).parameters


def _signature_breaks(old, value):
    new, keywords = _parameters(value), _keywords(value)
    positions = [name for name, parameter in new.items() if parameter.kind in POSITIONAL]
    for position, (name, was) in enumerate(old.items()):
        if was.kind in VARIADIC:
            if was.kind not in [parameter.kind for parameter in new.values()]:
                yield f"`{was}` is gone"
        elif name not in keywords:
            yield f"`{name}` is gone"
        elif was.kind in POSITIONAL and positions[position : position + 1] != [name]:
            yield f"`{name}` has lost its position"
        elif was.default is not was.empty and keywords[name].default is was.empty:
            yield f"`{name}` is now required"
        elif was.default not in (was.empty, keywords[name].default):
            yield f"`{name}` has another default"
    for name, now in new.items():
        if name not in old and now.default is now.empty and now.kind not in VARIADIC:
            yield f"`{name}` is new and required"


def _keywords(value):
    """What `value` takes by name, with what a class passes on to its parents as `**kwargs`."""
    parents = [cls.__init__ for cls in getattr(value, "__mro__", ())[1:] if "__init__" in vars(cls)]
    found = {}
    for function in [value, *parents]:
        if function is not value and getattr(function, "__module__", "").startswith("keras."):
            break
        parameters = _parameters(function).values()
        found = {p.name: p for p in parameters if p.kind in BY_NAME} | found
        if not any(p.kind is Parameter.VAR_KEYWORD for p in parameters):
            break
    return found


def commands_of(command, name="pu-keras"):
    """Each command's parameters, by the words that call it."""
    found = {name: command.params}
    for word, subcommand in getattr(command, "commands", {}).items():
        found |= commands_of(subcommand, f"{name} {word}")
    return found


def command_lines(commands):
    """A line for each command and flag. Arguments are known by their position."""
    lines = {}
    for name, parameters in commands.items():
        lines[name] = False
        arguments = [p for p in parameters if p.param_type_name == "argument"]
        for parameter in parameters:
            if parameter in arguments:
                words = [f"ARGUMENT-{arguments.index(parameter) + 1}"]
            else:
                value = "" if parameter.is_flag else " VALUE"
                words = [flag + value for flag in (*parameter.opts, *parameter.secondary_opts)]
            marker = " (required)" if parameter.required else ""
            lines |= {f"{name} {word}{marker}": parameter.required for word in words}
    return lines


def command_breaks(pinned, commands):
    """How `commands` break the `pinned` lines. What was required may become optional."""
    lines = command_lines(commands)
    gone = [
        f"{line} is gone"
        for line in pinned
        if line not in lines and line.removesuffix(" (required)") not in lines
    ]
    released = [name for name in commands if name in pinned]
    now_required = command_lines({name: commands[name] for name in released})
    new = [line for line, required in now_required.items() if required and line not in pinned]
    return gone + [f"{line} is new" for line in new]


def python_lines(name, value):
    """A line for each public callable and attribute in `value`."""
    if inspect.ismodule(value):
        members = {f"{name}.{key}": getattr(value, key) for key in value.__all__}
        return [line for key in members for line in python_lines(key, members[key])]
    if not callable(value):
        return [name]
    lines = [name]
    if name not in PRIVATE_CONSTRUCTORS:
        parameters = _parameters(value)
        bare = [parameter.replace(annotation=parameter.empty) for parameter in parameters.values()]
        lines = [f"{name}{inspect.Signature(bare)}"]
        lines += [f"{name}({key}=)" for key in _keywords(value) if key not in (*parameters, "self")]
    classes = getattr(value, "__mro__", ())
    ours = [cls for cls in classes if cls.__module__.startswith("pu_keras")]
    inherited = {key for cls in classes if cls not in ours for key in vars(cls)} - {"compile"}
    for key in {key for cls in ours for key in vars(cls)} - inherited:
        if key in SHOWN:
            lines += python_lines(f"{name}.{key}", getattr(value, key))
    return lines


def interface():
    """The roots of the Python names, and the commands."""
    from typer.main import get_command

    import pu_keras
    from pu_keras.cli.commands import app

    return {"pu": pu_keras}, commands_of(get_command(app))


if __name__ == "__main__":
    roots, commands = interface()
    lines = python_lines("pu", roots["pu"])
    print(*sorted({*lines, *command_lines(commands)}), sep="\n")
