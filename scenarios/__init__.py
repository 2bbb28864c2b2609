"""Built-in scenarios, as YAML."""
