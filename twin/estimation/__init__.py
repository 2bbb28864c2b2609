"""What an operator sees: state estimation, plain checks, and the attacks that pass them."""
