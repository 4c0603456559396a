"""One reader per kind of file, and `choice`, which picks among them."""
