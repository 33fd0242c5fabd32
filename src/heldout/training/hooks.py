"""What training adds to the registry."""
