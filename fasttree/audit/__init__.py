"""Black-box audits of a model, for its owner. They call only its prediction function."""

from ._extraction import Extraction, extract_tree
from ._influence import IndirectInfluence, indirect_influence

__all__ = ["Extraction", "IndirectInfluence", "extract_tree", "indirect_influence"]
