"""What the public modules share. Nothing here is public under this path."""
