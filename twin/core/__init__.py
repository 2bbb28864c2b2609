"""What every layer needs: errors, safe files, versions and the registry."""
