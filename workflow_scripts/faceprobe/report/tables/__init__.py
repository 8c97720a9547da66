"""The tables, as cells of text, and the formats that they are written in."""
