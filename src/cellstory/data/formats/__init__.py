"""One reader per kind of file. `cellstory.data.reading` chooses among them."""
