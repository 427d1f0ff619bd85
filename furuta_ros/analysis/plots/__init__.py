"""Pictures and films of recordings and scores."""
