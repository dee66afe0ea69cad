"""What makes the page fit for a crowd: its queue, its files, and what it lets in."""
