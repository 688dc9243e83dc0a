"""BoxesWorld in the terms of other planning libraries. Each module loads its own library."""
