"""Triton's interpreter patches its whole language at every call of a device function, and that is most of its time."""

from triton.runtime import interpreter


def patch_once_a_launch():
    """For each module that the launch calls into, since modules see different parts of the language."""
    patch, launch, patched = interpreter._patch_lang, interpreter.GridExecutor.__call__, {}

    def patch_once(function):
        if (module := id(function.__globals__)) not in patched:
            patched[module] = patch(function)
        return patched[module]

    def launch_afresh(*arguments, **options):
        patched.clear()
        return launch(*arguments, **options)

    interpreter._patch_lang = patch_once
    interpreter.GridExecutor.__call__ = launch_afresh
