"""The rules, stated once for both engines."""
