"""The named methods, each a short scikit-learn pipeline of public parts."""
