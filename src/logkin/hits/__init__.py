"""`Hits`: a table of integers with its dictionaries. Text exists once for each distinct value, not once a row."""

from logkin.hits.coded import Coded
from logkin.hits.table import Hits, concat

__all__ = ["Coded", "Hits", "concat"]
