"""Ordinary files that other tools have been reported to miscount or refuse."""

import json
import os
import re
import shlex
import shutil

import pytest

from support import CASES, run

REPORTS = json.loads((CASES / "reports/cases.json").read_bytes())


@pytest.mark.parametrize("case", REPORTS, ids=lambda case: case["name"])
def test_report(case):
    for name in case["files"]:
        shutil.copy(CASES / "reports" / name, name)
    output = ""
    for program, *arguments in map(shlex.split, case["run"].split(" && ")):
        if program == "mkdir":
            os.makedirs(arguments[-1])
        elif program == "mv":
            os.rename(*arguments)
        else:
            output += run(*arguments).stdout
    assert re.search(case["expect"], output), output
