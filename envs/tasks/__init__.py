"""The built-in tasks. Each registers itself, so no list names them."""
