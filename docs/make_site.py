"""Build the manual as a searchable site in build/site: python docs/make_site.py

The README becomes the home page, and whatever a page links to outside docs/ gets a page too.
A broken link fails the build.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from ruamel.yaml import YAML

DOCS = Path(__file__).resolve().parent
ROOT = DOCS.parent
CODE_OR_LINK = re.compile(r"^```.*?^```|\]\((?!https?:)([^)#]+)", re.DOTALL | re.MULTILINE)
LANGUAGES = {".py": "python", ".yaml": "yaml", ".c": "c", ".h": "c", ".xml": "xml"}


def address_of(path):
    """Return where a file or folder of the repository stands among the site's pages."""
    if path.is_relative_to(DOCS) and path.suffix != ".py":
        return path.relative_to(DOCS).as_posix()
    name = "index" if path == ROOT / "README.md" else path.relative_to(ROOT).as_posix()
    return name.removesuffix(".md") + ".md"


def listing_of(path):
    """Return a page that shows a file, or each source file of a folder."""
    parts = [f"# {path.relative_to(ROOT).as_posix()}"]
    for file in sorted(path.iterdir()) if path.is_dir() else [path]:
        if file == path or file.suffix in LANGUAGES:
            language = LANGUAGES.get(file.suffix, "text")
            parts += [f"## `{file.name}`"] if path.is_dir() else []
            parts.append(f"```{language}\n{file.read_text(encoding='utf-8')}```")
    return "\n\n".join(parts)


def page_of(path):
    """Return a page as the site needs it, and what it links to."""
    targets = []

    def relinked(found):
        if not found[1] or not (target := (path.parent / found[1]).resolve()).exists():
            return found[0]
        targets.append(target)
        address = os.path.relpath(address_of(target), Path(address_of(path)).parent)
        return f"]({Path(address).as_posix()}"

    text = path.read_text(encoding="utf-8") if path.suffix == ".md" else listing_of(path)
    # Only GitHub needs a backslash before a bar in a table's code.
    text = re.sub(r"`[^`\n]*`", lambda code: code[0].replace(r"\|", "|"), text)
    return CODE_OR_LINK.sub(relinked, text), targets


def write_pages(folder):
    shutil.copytree(DOCS, folder, ignore=shutil.ignore_patterns("*.py", "*.yml", "__pycache__"))
    paths = [ROOT / "README.md", *sorted(DOCS.rglob("*.md"))]
    for path in paths:
        text, targets = page_of(path)
        (page := folder / address_of(path)).parent.mkdir(parents=True, exist_ok=True)
        page.write_text(text, encoding="utf-8")
        paths += {target for target in targets if target.suffix != ".png"} - set(paths)


def write_settings(path):
    settings = YAML(typ="safe").load(DOCS / "site.yml")
    sections = {title.lower(): pages for x in settings["nav"] for title, pages in x.items()}
    for page in sorted(DOCS.glob("*/*.md")):
        if repr(address_of(page)) not in repr(settings["nav"]):
            sections[page.parent.name].append(address_of(page))
    YAML(typ="safe").dump(settings, path)


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        write_pages(Path(scratch, "docs"))
        write_settings(Path(scratch, "mkdocs.yml"))
        build = [sys.executable, "-m", "zensical", "build", "--strict"]
        if code := subprocess.run(build, cwd=scratch).returncode:
            sys.exit(code)
        shutil.rmtree(site := ROOT / "build" / "site", ignore_errors=True)
        shutil.copytree(Path(scratch, "site"), site)
    print(f"Wrote {site}. To read it: python -m http.server --bind 127.0.0.1 -d {site}")
