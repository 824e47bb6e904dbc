"""Read recent conversations from ChatGPT's private web interface. Only GET requests, one at a time."""
