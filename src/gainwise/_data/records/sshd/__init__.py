"""OpenSSH server logs: bytes to lines, lines to events, events to connections and their attempts."""
