"""The Recall Tree's Python layer: feature encoding, training state and serialisation."""
