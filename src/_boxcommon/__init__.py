"""What both packages need. Nothing here is public, and nothing here knows either world."""

from _boxcommon.interrupts import guard_startup

guard_startup()  # here, as a package loads its libraries before its command's `main` can run
