"""What changed, when, and why.

timeline ─► expectation ─► changes ─► causes ─► incidents
"""
