"""`c2fnet check`: finding and mending damage."""
