"""What users give: bags, blocks of rows and counts, labels, and the spatial pyramid."""
