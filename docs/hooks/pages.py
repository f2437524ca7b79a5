"""Makes pages that read well in the repository read well in the site too."""

import posixpath
import re
from pathlib import Path

from mkdocs.structure.files import File, InclusionLevel

ROOT = Path(__file__).resolve().parents[2]
LINK = re.compile(r"(?<=\]\()\.\./[^)#]+")


def _outside_docs(link, file):
    """The link's target from the repository's root, or None if it is a page of the manual."""
    target = posixpath.normpath(posixpath.join("docs", posixpath.dirname(file.src_uri), link))
    return None if target.startswith("docs/") else target


def on_files(files, config):
    """Each source file, or folder of them, that a page links to gets a page that shows it."""
    targets = {
        _outside_docs(link, file)
        for file in files.documentation_pages()
        for link in LINK.findall(file.content_string)
    }
    for target in sorted(targets - {None}):
        path = ROOT / target
        listings = (
            f'```{each.suffix[1:]} title="{each.name}"\n{each.read_text()}```\n'
            for each in (sorted(path.glob("*.py")) if path.is_dir() else [path])
        )
        content = f"---\nsearch: {{exclude: true}}\n---\n# {target}\n\n" + "\n".join(listings)
        unlisted = InclusionLevel.NOT_IN_NAV
        page = File.generated(config, f"source/{target}.md", content=content, inclusion=unlisted)
        files.append(page)


def on_page_markdown(markdown, page, **_):
    def within_the_site(link):
        target = _outside_docs(link[0], page.file)
        up = "../" * page.file.src_uri.count("/")
        return f"{up}source/{target}.md" if target else link[0]

    return LINK.sub(within_the_site, markdown).replace("```python\n>>>", "```pycon\n>>>")
