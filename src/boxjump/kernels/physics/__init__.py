"""Moves boxes, and knows no rule of the game."""
