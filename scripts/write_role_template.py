"""Writes the actions of `nodegap iam-policy` into deploy/nodegap-role.yaml."""

import re
from pathlib import Path

from capacity.aws_calls import iam_policy

TEMPLATE = Path(__file__).resolve().parents[1] / "deploy/nodegap-role.yaml"


def main() -> None:
    (statement,) = iam_policy()["Statement"]

    def listed(found: re.Match[str]) -> str:
        return "Action:\n" + "".join(f"{found[1]}- {action}\n" for action in statement["Action"])

    TEMPLATE.write_text(re.sub(r"Action:\n(?:( +)- \S+\n)+", listed, TEMPLATE.read_text(), count=1))


if __name__ == "__main__":
    main()
