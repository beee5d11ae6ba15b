"""Client addresses, and the ranges of known proxies and providers."""
