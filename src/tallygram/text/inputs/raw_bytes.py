"""Carries bytes that are not UTF-8 through a job unchanged, as lmplz does.

Each stands in the meantime for a character at the end of Unicode's last private plane.
"""

import codecs
import re

from tallygram.text.inputs.utf8 import CARRY

_FIRST = 0x10FF00
_CARRIED = re.compile(rb"\xf4\x8f[\xbe\xbf][\x80-\xbf]")


class Carrier:
    """Until another is made, it serves those who decode with the errors `CARRY`."""

    def __init__(self) -> None:
        self.is_used = False
        codecs.register_error(CARRY, self._stand_in)

    def _stand_in(self, error: UnicodeError) -> tuple[str, int]:
        assert isinstance(error, UnicodeDecodeError)
        self.is_used = True
        return chr(_FIRST + error.object[error.start]), error.start + 1


def restored(text: bytes) -> bytes:
    return _CARRIED.sub(lambda match: bytes([ord(match[0].decode()) - _FIRST]), text)
