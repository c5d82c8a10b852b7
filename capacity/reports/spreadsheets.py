"""Keeps text from being run as a formula when a CSV file is opened."""

from __future__ import annotations

import re

# In many countries a spreadsheet splits cells at semicolons, so a formula may begin after one.
_FORMULA = re.compile(r'(^|;)(?=[\s"]*[-+=@－＋＝＠])')


def inert(text: str) -> str:
    return _FORMULA.sub(r"\1'", text)
