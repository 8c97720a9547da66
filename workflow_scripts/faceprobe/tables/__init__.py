"""Tables: their schemas, one reader, one writer, and the stores that are made of them."""
