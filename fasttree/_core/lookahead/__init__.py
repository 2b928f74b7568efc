"""Small trees whose splits are chosen by the subtrees that can be grown under them."""
