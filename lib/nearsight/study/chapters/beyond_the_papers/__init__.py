"""Chapter 8: from each paper's method to the best, a step at a time."""
