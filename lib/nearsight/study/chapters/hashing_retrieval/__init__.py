"""Chapter 1: what binary codes save, and how good their neighbours are."""
