"""Parameter checks, errors, atomic files, and the fields of model files."""
