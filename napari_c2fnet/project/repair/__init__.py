"""`c2fnet check`: finding and repairing damage."""
