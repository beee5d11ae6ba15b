"""Which requests two logs share because one was copied, cut or joined from the other."""
