"""Pictures of models and results, and the pages made of them. They need the extra `plot`."""
