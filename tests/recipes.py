"""Reads a recipe's sample files, command and output from its page in the manual."""

import re
from pathlib import Path

import pandas as pd

from tests.programs import ROOT

EXAMPLES = ROOT / "examples"


def set_up(recipe):
    """Writes the page's files into the working folder. Gives its command's words and output."""
    page = (ROOT / "docs" / "recipes" / f"{recipe}.md").read_text()
    for name, content in re.findall(r'```(?:text|json) title="(.*?)"\n(.*?)```', page, re.DOTALL):
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(content)
    ((command, shown),) = re.findall(r"```console\n\$ (.*?)\n(.*?)```", page, re.DOTALL)
    return command.split(), shown


def check_station_means():
    expected = pd.read_csv("readings/2024.csv").groupby("station").celsius.agg(["mean", "max"])
    assert (
        pd.read_csv("means.csv").to_numpy().tolist() == expected.reset_index().to_numpy().tolist()
    )
