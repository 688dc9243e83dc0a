"""All compiled code, and the constants that it is compiled with. A hash of this folder names the cache files."""
