"""Settings for Sphinx: make docs"""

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
napoleon_use_ivar = True


def setup(app):
    app.connect("autodoc-skip-member", lambda _app, _kind, name, *_: name.startswith(("set_", "get_metadata")) or None)
