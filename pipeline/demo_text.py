"""Usage: demo_text.py FOLDER. Writes Python's own manual there, as text/ and held-out.txt."""

import sys
from pathlib import Path
from pydoc_data.topics import topics

folder = Path(sys.argv[1])
(folder / "text").mkdir(parents=True, exist_ok=True)
# Topics repeat one another, and a repeated paragraph would leak into the held-out text.
seen, held_out = set(), []
for name, text in topics.items():
    paragraphs = [p for p in dict.fromkeys(text.split("\n\n")) if p not in seen]
    seen.update(paragraphs)
    prose = [p for p in paragraphs if p.lstrip()[:1].isupper() and p.rstrip().endswith(".")]
    held_out += prose[9::10]
    del prose[9::10]
    (folder / "text" / f"{name}.txt").write_text("\n\n".join(prose), "utf-8")
(folder / "held-out.txt").write_text("\n\n".join(held_out), "utf-8")
