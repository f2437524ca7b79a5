"""Fails the build if the reference lacks a public name or a flag, or a page needs another host."""

import logging
import re
from pathlib import Path

PINNED = Path(__file__).resolve().parents[2] / "tests" / "public_names.txt"
# scikit-learn adds these to every estimator as it is imported, and documents them itself.
FOREIGN = "set_fit_request", "set_score_request"
FROM_ANOTHER_HOST = re.compile(r'<(?:script|link|img|iframe)[^>]* (?:src|href)="((?:\w+:)?//[^"]*)')

log = logging.getLogger("mkdocs.hooks.completeness")


def on_post_build(config):
    site = Path(config.site_dir)
    sections = {}  # the HTML under each heading, by the heading's anchor
    for page in site.glob("reference/*.html"):
        pieces = re.split(r'<h\d id="([^"]+)"', page.read_text())
        sections |= zip(pieces[1::2], pieces[2::2], strict=True)

    for line in PINNED.read_text().splitlines():
        if ":" not in line and not line.endswith(FOREIGN) and not _is_described(line, sections):
            log.warning("The reference lacks %s", line)
    for page in site.rglob("*.html"):
        for address in FROM_ANOTHER_HOST.findall(page.read_text()):
            log.warning("%s loads %s", page.name, address)


def _is_described(name, sections):
    if name.startswith("dryas."):
        as_a_field = f'<span title="{name}">'  # in the table under its class
        return name in sections or as_a_field in sections.get(name.rpartition(".")[0], "")
    *command, flag = name.split()
    text = sections.get("-".join(command), "")
    if flag in ("-h", "--help"):
        text = sections["dryas"]
    elif "#engine-flags" in text:
        text += sections["engine-flags"]
    return re.search(f"<code>{flag}[ <]", text) is not None
