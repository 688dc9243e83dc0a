"""Scenes to pixels: pictures, a window and GIFs. Only `window` loads pygame."""
