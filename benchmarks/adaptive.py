"""The adaptive policy: which rigs it holds, and what one call costs beside `robust`."""
