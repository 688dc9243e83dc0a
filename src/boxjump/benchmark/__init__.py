"""What `boxjump bench` measures. docs/performance.md gives the method."""
