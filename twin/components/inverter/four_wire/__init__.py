"""The control that a bridge with a neutral adds to its law."""
