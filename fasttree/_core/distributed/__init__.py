"""The driver's and the workers' parts of distributed CART and boosting."""
