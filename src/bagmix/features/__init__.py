"""From images to bags."""
