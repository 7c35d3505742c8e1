"""Chapter 2: captioning photos with hashed and with exact neighbours."""
