"""Box Jump in the forms that trainers expect. Each module imports its own library; docs/trainers.md has the details."""
