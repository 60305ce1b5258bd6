"""Lays the site out like the repository, so that one set of links works in both."""

from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

ROOT = Path(__file__).parents[1]
PAGES = ("*.md", "LICENSE", "model/*.md", "sample_data/*.md", "docs/*.md", "docs/pictures/*")


def on_files(files: Files, config: MkDocsConfig) -> Files:
    theme = [file for file in files if file.src_dir != config.docs_dir]
    names = [path.relative_to(ROOT).as_posix() for pattern in PAGES for path in ROOT.glob(pattern)]
    return Files(theme + [File(name, str(ROOT), config.site_dir, False) for name in names])
