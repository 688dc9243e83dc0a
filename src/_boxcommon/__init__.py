"""What both packages need. Nothing here is public, and nothing here knows either world."""
