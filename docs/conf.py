"""Settings for Sphinx: make docs"""

import re

project = "bagmix"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme = "furo"
html_title = project
html_show_copyright = False
default_role = "code"
myst_heading_anchors = 3

autodoc_typehints = "none"
autodoc_default_options = {
    "members": True,
    # What comes from scikit-learn's base classes is described in its own manual.
    "inherited-members": "BaseEstimator,ClassifierMixin,TransformerMixin,ClassNamePrefixFeaturesOutMixin",
}
napoleon_custom_sections = [("Attributes", "params_style")]


def keep_trailing_underscores(_app, _kind, _name, _object, _options, lines):
    """reStructuredText would take a fitted attribute, such as classes_, for a link."""
    lines[:] = [re.sub(r"(?<=\w)_(?![\w`])", r"\\_", line) for line in lines]


def setup(app):
    app.connect("autodoc-process-docstring", keep_trailing_underscores, priority=0)
    app.connect("autodoc-skip-member", lambda _app, _kind, name, *_: name.startswith(("set_", "get_metadata")) or None)
