"""BoxesWorld: a MOMDP of searching boxes, with a solver that certifies its optimal value."""
