"""Train a scene classifier, test it, and save it: python examples/scene_classifier.py [FOLDER]

FOLDER holds one folder of JPEGs a class. Without it, the scenes are tiles of the two photographs in scikit-learn.
"""

import sys
from pathlib import Path

from sklearn.datasets import load_sample_image
from sklearn.metrics import classification_report
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline

import bagmix

if len(sys.argv) > 1:
    images = sorted(Path(sys.argv[1]).glob("*/*.[jJ][pP]*[gG]"))
    if not images:
        sys.exit(f"{sys.argv[1]} holds no folders of JPEGs")
    labels = [image.parent.name for image in images]
else:
    photographs = {"temple": load_sample_image("china.jpg"), "flower": load_sample_image("flower.jpg")}
    corners = [(top, left) for top in range(0, 400, 80) for left in range(0, 640, 80)]
    images = [photo[top : top + 80, left : left + 80] for photo in photographs.values() for top, left in corners]
    labels = [name for name in photographs for _ in corners]

train, test, train_labels, test_labels = train_test_split(images, labels, stratify=labels, random_state=0)

# bagmix.recipe("agmm-sp") is a larger pipeline of the same parts.
model = make_pipeline(
    bagmix.DenseSIFT(cell_sizes=(4, 8), root=True, extra_columns=True, max_side=512),
    bagmix.DescriptorPCA(48, passthrough=2, random_state=0),
    bagmix.AdaptedGMMClassifier(n_components=64, levels=2, calibrate=True, random_state=0),
).fit(train, train_labels)

print(classification_report(test_labels, model.predict(test)))
bagmix.save(model, "scenes.bagmix")
print("Saved scenes.bagmix. Try: bagmix predict scenes.bagmix PICTURE")
