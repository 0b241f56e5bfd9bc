"""`make docs` builds every page and the API reference. A link to a missing file or heading fails the build."""

from mmfood import __version__

project = "mmfood"
release = __version__
html_theme = "furo"
html_show_copyright = False

# The source folder is the checkout's root, so that the pages link to each other as they do on a git host.
root_doc = "docs/index"
include_patterns = ["*.md", "docs/*", "projects/*/README.md", "mmfood/models/README.md"]
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
myst_heading_anchors = 3

default_role = "py:obj"  # A `name` in a docstring becomes a link, if it is public.
autodoc_default_options = {"members": True, "undoc-members": True}
autodoc_member_order = "bysource"
autodoc_typehints = "description"
autodoc_inherit_docstrings = False
python_use_unqualified_type_names = True
