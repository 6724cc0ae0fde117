"""Words a call for the packed function `by_plan`, which takes a text and then only tensors."""

from collections.abc import Callable

from .call import Call


def plan_of(
    call: Call, is_given: Callable[[object], bool], has_workspace: bool
) -> tuple[str, list[object]]:
    """Return the plan, and the inputs for which `is_given` holds. The others are in the text.

    `by_plan` gets those inputs, ending in any `starts_as`, then the outputs and any workspace.
    """
    given = [a for a in (*call.inputs, *call.options, *call.extras) if is_given(a)]
    given += [] if call.starts_as is None else [call.starts_as]
    inputs = iter(range(len(given)))
    outputs = iter(range(len(given), len(given) + len(call.outputs) + 1))

    def word(argument: object) -> str:
        if is_given(argument):
            return f"${next(inputs)}"
        return repr(int(argument) if isinstance(argument, bool) else argument)

    words = [call.function, *map(word, call.inputs)]
    words += ["None" if output is None else f"${next(outputs)}" for output in call.outputs]
    words += map(word, call.options)
    if has_workspace or call.extras:
        words.append(f"${next(outputs)}" if has_workspace else "None")
    return " ".join([*words, *map(word, call.extras)]), given
