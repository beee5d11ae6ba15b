"""Common friends. Lists are one-way: a common friend of A and B is someone whom both list."""

from logkin.friends.jobs import common, followers, pairs, suggest

__all__ = ["common", "followers", "pairs", "suggest"]
