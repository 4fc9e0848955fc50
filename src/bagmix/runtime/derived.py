"""Costly forms of a fitted model, such as its packed parameters, kept outside it so that they are never saved."""

from collections.abc import Callable
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from bagmix.runtime.machine import kernels

Form = TypeVar("Form")

_forms: WeakKeyDictionary[Any, tuple[str, Any]] = WeakKeyDictionary()


def derived(owner: object, build: Callable[[], Form], is_current: Callable[[Form], bool]) -> Form:
    """The form last built for `owner` if it is still current, or else a new one."""
    instruction_set, form = _forms.get(owner, ("", None))
    if instruction_set != kernels.instruction_set() or not is_current(form):
        form = build()
        _forms[owner] = (kernels.instruction_set(), form)
    return form
