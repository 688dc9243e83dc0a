"""The built-in tasks. Each uses only the public interface, and so serves as an example."""
