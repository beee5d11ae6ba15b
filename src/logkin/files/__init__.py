"""Paths and URLs to blocks of whole lines, and tables to files."""
