"""The Recall Tree."""
