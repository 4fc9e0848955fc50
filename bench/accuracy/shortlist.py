"""How often the default shortlist gives the exact label on scene15's test images: python -m bench.accuracy.shortlist"""

from bagmix.items import take
from bench.accuracy.splits import Split

PARTS = 5  # the exact rule is slow, so the count is shown as it grows


def main() -> None:
    split = Split.given("scene15", "sift")
    for method in ("agmm-sp", "agmm"):
        pipeline, bags = split.pipeline(method)
        classifier = pipeline.fit(take(bags, split.train), split.labels[split.train])[-1]
        same = tested = 0
        for part in range(PARTS):
            test = take(bags, split.test[part::PARTS])
            shortlisted, exact = (classifier.set_params(exact=exact).predict(test) for exact in (False, True))
            same, tested = same + (shortlisted == exact).sum(), tested + len(test)
            print(f"{method}: {same} of {tested} labels are the exact rule's", flush=True)


if __name__ == "__main__":
    main()
