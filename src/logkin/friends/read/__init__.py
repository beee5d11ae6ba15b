"""Reading graphs: from files and values to numbered links. `loader.py` has the steps in order."""
