"""What the whole input shows of the site, and the verdicts on its clients."""
