"""Pictures: scenes as pixels, in a window or a GIF, and charts. Only `window` loads pygame, and `charts` Matplotlib."""
