"""The report as one HTML page, which needs no other file."""

import base64
import io
from collections.abc import Mapping, Sequence

import jinja2
from matplotlib.figure import Figure
from PIL import Image

from yolojax.reports.gallery import MIN_SCORE, Strip
from yolojax.studies.tables import Summary


def render_page(
    title: str,
    tables: Mapping[str, Summary],
    plots: Mapping[str, Figure],
    gallery: Sequence[Strip],
    omissions: Sequence[str],
) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["address"] = _address
    return environment.get_template("page.html").render(
        title=title,
        tables=tables,
        plots=plots,
        gallery=gallery,
        omissions=omissions,
        min_score=MIN_SCORE,
    )


def _address(picture: Figure | Image.Image) -> str:
    stream, kind = io.BytesIO(), "png" if isinstance(picture, Figure) else "jpeg"
    if isinstance(picture, Figure):
        picture.savefig(stream, format=kind, dpi=130)
    else:
        picture.save(stream, kind, quality=85)
    return f"data:image/{kind};base64,{base64.b64encode(stream.getvalue()).decode()}"
