"""Chapter 3: captioning clips from one frame."""
