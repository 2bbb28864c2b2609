"""What every task and interface shares."""
