"""Reading format 1, which stored each object's `__dict__`, by mapping it on to today's fields.

The names on the left of these tables are those that bagmix 0.1 wrote, and must never change.
"""

from bagmix.io.models import sklearn_steps
from bagmix.io.models.objects import Stored, class_named, parameter_names, put_together
from bagmix.utils import fields

# Any other fitted attribute is the field of the same name, without the trailing underscore.
_FIELDS = {
    "sharpness_": "inverse_temperature",
    "_seen": "weight_seen",
    "_statistics": "class_statistics",
    "_levels": "levels",
    "_iterated": "statistics_for_all_levels",
    "_topic_mass": "topic_totals",
    "_n_seen": "documents_seen",
    "_support": "support_vectors",
    "_knots": "knots",
    "_model": "mixture",
    "_descriptors": "descriptors",
    "_xy": "xy",
    "_image_size": "image_size",
    **{name: name for name in ("counts", "centred_sums", "centred_squares", "log_likelihood")},
}
# Private classes, whose attributes are now the fields of a record under the same names.
_RECORDS = ("Parameters", "CellStatistics", "MatrixVectors", "TopicVectors")
_READERS_OF_PICTURES = ("DenseSIFT", "ColorDCT", "KeypointFeatures", "DeepPatches")


def object_from(name: str, attributes: dict[str, object]) -> object:
    if name in _RECORDS:
        return attributes
    cls = class_named(name) or object
    parameters = {key: attributes.pop(key) for key in parameter_names(cls) if key in attributes}
    if name in sklearn_steps.STEPS:
        if (idf := getattr(attributes.get("_tfidf"), "idf_", None)) is not None:
            attributes["idf_"] = idf
        return put_together(Stored(name, parameters, *sklearn_steps.split(name, attributes)))
    attributes.pop("_early", None)  # always None
    fitted = {}
    for key in list(attributes):
        field = _FIELDS.get(key, key[:-1] if key.endswith("_") else None)
        if field in fields.declared(cls):
            fitted[str(field)] = attributes.pop(key)
    if name in _READERS_OF_PICTURES:  # which took 16-bit samples at their face value
        fitted["sample_range"] = {"black": 0, "white": 65535}
    return put_together(Stored(name, parameters, fitted, attributes))
