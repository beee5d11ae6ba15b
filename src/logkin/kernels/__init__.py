"""Short loops over bytes and integers, written in Python and compiled by Numba. They know no format, column or metric.

A kernel sees an array as a bare address. It allocates nothing and checks no bounds, so each is called from one
function, which sizes its arrays. The tests run every call between pages that cannot be touched.
"""
