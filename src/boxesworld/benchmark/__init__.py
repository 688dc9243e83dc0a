"""The solver's speed, memory and gaps on a ladder of worlds, beside Storm."""
