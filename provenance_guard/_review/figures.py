"""The pages that measure: statistics, and the blind sample."""

import io
from dataclasses import fields
from typing import Any, get_args

from fastapi import APIRouter, HTTPException, Response

from .._base.errors import InputError
from .._base.values import TOPICS
from .._manage import sampling
from ..formats._files import dump_csv
from ..stats import Selection, Stats, stats
from ..stats._calibration import reviewed_errors
from ..stats._summary import By
from ..stats._wording import group_columns, headlines
from .charts import growth_chart, rate_chart
from .visit import Visit, Visiting, go_to

router = APIRouter()

_DOWNLOAD = {"Content-Disposition": "attachment"}
_ANSWERS = {"true": True, "false": False, "unsure": None}


@router.get("/stats")
def overview(visit: Visiting) -> Response:
    try:
        found, status = _stats(visit), 200
    except InputError as error:
        found, status = Stats(message=str(error)), 400
    page: dict[str, Any] = {"found": found, "groupings": get_args(By), "topics": (*TOPICS, "other")}
    if found.groups:
        page |= {"headlines": headlines(found), "columns": group_columns(found)}
        page |= {"growth": growth_chart(found), "rates": rate_chart(found)}
    return visit.page("stats.html", status, **page)


@router.get("/stats.json")
def as_json(visit: Visiting) -> Response:
    return Response(_stats(visit).model_dump_json(), media_type="application/json", headers=_DOWNLOAD)


@router.get("/stats.csv")
def as_csv(visit: Visiting) -> Response:
    text = io.StringIO()
    text.write("\ufeff")  # for Excel
    dump_csv(text, *_stats(visit).table())
    return Response(text.getvalue(), media_type="text/csv", headers=_DOWNLOAD)


@router.get("/sample")
def sample(visit: Visiting) -> Response:
    """It shows neither verdict, status nor quotes."""
    row = sampling.draw(visit.engine)
    heard = sampling.as_heard(visit.engine, row).messages if row else ()
    return visit.page("sample.html", row=row, heard=heard, reviewed=sampling.count(visit.engine))


@router.post("/sample")
def answer(visit: Visiting) -> Response:
    if (given := visit.field("answer")) not in _ANSWERS:
        raise HTTPException(400, "Unknown answer.")
    sampling.review(visit.engine, visit.field("id"), _ANSWERS[given], visit.reviewer)
    return go_to("/sample")


@router.get("/sample/errors")
def errors(visit: Visiting) -> Response:
    """Apart from the sample, where a rate that moves would give away each verdict."""
    return visit.page("errors.html", errors=reviewed_errors(visit.guard))


def _stats(visit: Visit) -> Stats:
    by: Any = visit.argument("by") or None
    chosen = Selection(**{field.name: visit.argument(field.name) or None for field in fields(Selection)})
    return stats(visit.guard, chosen, by=by)
