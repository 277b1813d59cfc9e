"""Point sets under the mean Hausdorff distance, which breaks the triangle inequality."""

from fewpoints import CondensedClassifier, datasets

sets, shapes = datasets.outline_points(1500, random_state=0)
model = CondensedClassifier(metric="hausdorff", metric_params={"reduce": "mean"}, random_state=0)
model.fit(sets, shapes)

print(model.certificate())
for shape, proof in model.class_certificates().items():
    print(f"Of new sets that are a {shape}, under {proof.error_bound + 0.005:.0%} are missed.")
error = 1 - model.score(*datasets.outline_points(1000, random_state=1))
print(f"On 1,000 new sets, {error:.1%} are missed.")
assert error < model.certificate().error_bound
