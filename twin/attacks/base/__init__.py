"""What attacks on single channels share, live and on stored windows."""
