"""Replace scikit-learn's SVC by changing the import, or keep far fewer vectors."""

from sklearn import svm
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler

from fewpoints import SVC, CoresetSVC, SpanClassifier

X, X_new, y, y_new = train_test_split(*load_digits(return_X_y=True), random_state=0)
models = {
    "scikit-learn's SVC": svm.SVC(C=10),
    "SVC": SVC(C=10),
    "CoresetSVC": CoresetSVC(0.5, random_state=0),
    "SpanClassifier": SpanClassifier(60, kernel="rbf", random_state=0),
}
answers = {}
for name, model in models.items():
    answers[name] = make_pipeline(MinMaxScaler(), model).fit(X, y).predict(X_new)
    print(f"{name:20}{len(model.support_):5} vectors, {(answers[name] == y_new).mean():.1%} right")
assert (answers["SVC"] == answers["scikit-learn's SVC"]).mean() > 0.99
