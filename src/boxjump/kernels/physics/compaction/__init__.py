"""Solves a tile's contacts in full rows, gathered from all of a block's worlds. Only rotating boxes on a CPU do this.

Two ranks touch in only a few worlds, so a contact's own row leaves most lanes idle. For fixed boxes, moving the values
would cost as much as it saves; and a GPU's thread has only one world. Both use `in_place.py`, to the same bytes.
"""
