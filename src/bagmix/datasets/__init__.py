"""From files to a `Dataset`: a loader for each kind of input."""
