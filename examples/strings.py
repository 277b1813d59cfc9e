"""Strings under the edit distance: each answer is explained by one kept example."""

from fewpoints import PrototypeClassifier, datasets, load, save

words, months = datasets.misspelt_words(1500, random_state=0)
model = PrototypeClassifier(22, metric="levenshtein", random_state=0).fit(words, months)
print(model.certificate())  # This one needs no rows set aside.

save(model, "months.npz")
model = load("months.npz")
typed = ["febuary", "ocotber", "agust"]
distances, places = model.kneighbors(typed)
for word, answer, distance, place in zip(
    typed, model.predict(typed), distances, places, strict=True
):
    print(f"{word} is {answer}: {distance[0]:g} edits from {model.prototypes_[place[0]]!r}")
assert model.predict(typed).tolist() == ["february", "october", "august"]
