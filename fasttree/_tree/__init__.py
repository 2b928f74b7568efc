"""The one structure that holds every tree."""
