"""The chapter on multilingual search."""
