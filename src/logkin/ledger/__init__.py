"""A request counts once: how far a log has been read (`bookmarks`), and which requests are copies (`copies`)."""
