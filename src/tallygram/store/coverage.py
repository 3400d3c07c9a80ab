"""Says how much of a Google Books release a store holds."""

from typing import Any

from tallygram.store.manifest import Manifest


def describe_import(manifest: Manifest) -> dict[str, Any]:
    if manifest.google is None:
        return {}
    google = manifest.google
    return {"release": google["release"], "corpus": google["corpus"], "missing": missing(manifest)}


def missing(manifest: Manifest) -> list[str]:
    if manifest.google is None:
        return []
    gaps = []
    for order in range(1, manifest.order + 1):
        held = len(manifest.google["shards"].get(str(order), []))
        expected = manifest.google["expected"].get(str(order))
        if held == 0:
            gaps.append(f"all of the {order}-grams")
        elif expected is None:
            gaps.append(f"perhaps some {order}-gram shards ({held:,} held, of an unknown number)")
        elif held < expected:
            gaps.append(f"{expected - held:,} of the {expected:,} shards of {order}-grams")
    return gaps + ["the totals"] * (not manifest.google["totals"])
