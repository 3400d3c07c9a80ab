"""Cuts a batch into requests that fit the service's limits, and answers it from one version."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from tallygram.client.connection import Answer, as_json
from tallygram.errors import TallygramError

# Before each try. A service's workers may take a moment to agree on a new version.
_PAUSES = (0, 0, 0.5, 1, 2)


def bodies(
    texts: Sequence[str], options: Mapping[str, Any], limits: Mapping[str, float]
) -> Iterator[dict[str, Any]]:
    """Each has the `options`, and as many of the texts as fit. There is always at least one."""
    room = int(limits["body_bytes"]) - len(as_json({**options, "texts": []}))
    start, held = 0, -1  # the first text has no comma before it
    for place, text in enumerate(texts):
        if (size := len(as_json(text))) > room:
            raise TallygramError(
                f"the text that starts {text[:30]!r} takes {size:,} bytes, and the service "
                f"takes {room:,} at most; cut it into shorter texts"
            )
        if place - start == limits["batch"] or held + 1 + size > room:
            yield {**options, "texts": texts[start:place]}
            start, held = place, -1
        held += 1 + size
    yield {**options, "texts": texts[start:]}


def of_one_version(requests: Sequence[Callable[[], Answer]]) -> list[Answer]:
    """The answer to each request. All are sent again if the data changes between two of them."""
    for pause in _PAUSES:
        time.sleep(pause)
        answers, versions = [], set[str | None]()
        for request in requests:
            answers.append(request())
            versions.add(answers[-1].version)
            if len(versions - {None}) > 1:
                break
        else:
            return answers
    raise ConnectionError(
        f"the service's data changed during each of {len(_PAUSES)} tries at this batch; "
        "try again, or send less at once"
    )
