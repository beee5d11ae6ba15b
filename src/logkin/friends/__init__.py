"""Common friends. A common friend of A and B is someone whom both list."""

from logkin.friends.jobs import common, followers, pairs, suggest, summary

__all__ = ["common", "followers", "pairs", "suggest", "summary"]
