"""One typed tree of settings, kept in showtell.toml."""
