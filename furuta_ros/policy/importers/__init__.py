"""Readers of policies that other libraries have trained."""
