"""Presenting results: claims, tables, figures, the record of a run and its site."""
