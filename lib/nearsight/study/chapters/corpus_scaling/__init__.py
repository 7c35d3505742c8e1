"""Chapter 4: captions as the corpus grows."""
