"""Hooks for MkDocs, which make the README the site's first page and add the changelog."""

from pathlib import Path

from mkdocs.structure.files import File

ROOT = Path(__file__).parent.parent
OUTSIDE = {"index.md": "README.md", "changelog.md": "CHANGELOG.md"}


def on_files(files, config):
    for name, source in OUTSIDE.items():
        text = (ROOT / source).read_text("utf-8").replace("](docs/", "](").replace("](CHANGELOG.md", "](changelog.md")
        files.append(File.generated(config, name, content=text))
    return files


def on_page_markdown(markdown, **_):
    return markdown.replace("](../CHANGELOG.md", "](changelog.md")
