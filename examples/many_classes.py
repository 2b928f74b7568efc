"""Name one of 2,000 products from a parcel's measurements, learning from a stream of batches."""

import numpy as np

import fasttree as ft

rng = np.random.default_rng(0)
products = np.array([f"product {i:04}" for i in range(2000)])
usual_sizes = rng.normal(size=(len(products), 8))
suppliers = rng.integers(0, 60, len(products))


def parcels(n_rows):
    """Made-up scans in mixed units, with a supplier whose label is sometimes unreadable."""
    which = rng.integers(0, len(products), n_rows)
    sizes = np.exp(usual_sizes[which] + rng.normal(0, 0.1, (n_rows, 8))) * 10.0 ** np.arange(8)
    supplier = np.char.add("supplier ", suppliers[which].astype(str)).astype(object)
    supplier[rng.random(n_rows) < 0.1] = None
    table = {f"sensor {i}": column for i, column in enumerate(sizes.T)}
    return table | {"supplier": supplier}, products[which]


test, truth = parcels(2000)
model = ft.RecallTreeClassifier(random_state=0)
for batch in range(1, 7):
    model.partial_fit(*parcels(30_000), classes=products)
    print(f"after {batch * 30_000:>7,} rows: accuracy {model.score(test, truth):.1%}")

labels, probabilities = model.predict_top_k(test, k=3)
print(f"\nAmong the best three: {(labels == truth[:, None]).any(axis=1).mean():.1%}")
print(
    f"Each row scored at most {model.n_probes * model.max_candidates_} of {len(products)} classes."
)
print(f"\nThe first parcel holds {truth[0]}. The model says:")
for label, probability in zip(labels[0], probabilities[0], strict=True):
    print(f"  {label}  {probability:.1%}")
