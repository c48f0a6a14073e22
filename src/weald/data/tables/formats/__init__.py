"""From the bytes of each kind of file to cells."""
