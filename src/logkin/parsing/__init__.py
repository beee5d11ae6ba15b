"""Log formats as data, format strings, detection, and lines to hits."""
