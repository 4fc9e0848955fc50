"""How often the default shortlist gives the exact label on scene15's test images: python -m bench.accuracy.shortlist"""

from bagmix.items import take
from bench.accuracy.splits import Split


def main() -> None:
    split = Split.given("scene15", "sift")
    for method in ("agmm", "agmm-sp"):
        pipeline, bags = split.pipeline(method)
        classifier = pipeline.fit(take(bags, split.train), split.labels[split.train])[-1]
        shortlisted = classifier.predict(take(bags, split.test))
        exact = classifier.set_params(exact=True).predict(take(bags, split.test))
        print(f"{method}: {(shortlisted == exact).sum()} of {len(exact)} labels are the exact rule's", flush=True)


if __name__ == "__main__":
    main()
