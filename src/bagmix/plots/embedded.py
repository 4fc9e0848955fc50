"""Pictures and figures as data addresses, which a page holds inside itself."""

import base64
import io
import warnings
from typing import TYPE_CHECKING, cast

from PIL import Image

from bagmix.utils.errors import import_extra

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


def embedded_jpeg(picture: Image.Image, quality: int) -> str:
    picture.save(buffer := io.BytesIO(), "jpeg", quality=quality)
    return _embedded(buffer, "jpeg")


def drawing(ax: "Axes", kind: str = "svg") -> str:
    """In SVG the labels stay text, so the browser finds a font for any script."""
    settings = {"svg.fonttype": "none", "svg.hashsalt": "bagmix"}
    with import_extra("matplotlib", "plot").rc_context(settings), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        metadata = {"Date": None} if kind == "svg" else None
        cast("Figure", ax.figure).savefig(buffer := io.BytesIO(), format=kind, metadata=metadata, bbox_inches="tight")
    return _embedded(buffer, "svg+xml" if kind == "svg" else kind)


def _embedded(buffer: io.BytesIO, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(buffer.getvalue()).decode()}"
