"""What a file seems to hold. Nothing that computes a result imports this."""
