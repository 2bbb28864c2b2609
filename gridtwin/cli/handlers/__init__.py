"""What each command does. The module of the same name in `commands` holds its options."""
