"""Every query, as a file. `segmill.database.render` fills them in."""
