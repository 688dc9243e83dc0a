"""What `boxjump bench` measures. docs/boxjump/performance.md gives the method."""
