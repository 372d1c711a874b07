"""A session as people read it: rows for the terminal and the HTML page, and the page itself."""
