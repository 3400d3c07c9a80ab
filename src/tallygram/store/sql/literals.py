"""Spells a Python value as SQL, for where a parameter cannot stand."""

from typing import Any


def literal(value: Any) -> str:
    """Of None, a truth value, a number, text, or a list of them."""
    if isinstance(value, str):
        quoted = "'" + value.replace("'", "''") + "'"
        return f"({quoted.replace(chr(0), _NUL)})" if "\0" in value else quoted
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(literal, value))}]"
    if isinstance(value, float):
        return f"'{value!r}'::DOUBLE"
    if value is None or isinstance(value, bool):
        return "NULL" if value is None else str(value).lower()
    return f"({value:d})" if value < 0 else f"{value:d}"


# It would end the statement.
_NUL = "' || chr(0) || '"
