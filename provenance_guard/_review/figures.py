"""The pages that measure: statistics, and the blind sample."""

import io
from dataclasses import fields
from typing import Any, get_args

from flask import Response, abort, redirect, render_template, request

from .._base.errors import InputError
from .._base.values import TOPICS
from .._guard import Guard, engine_of
from .._manage import sampling
from ..formats._files import dump_csv
from ..stats import Selection, Stats, stats
from ..stats._calibration import reviewed_errors
from ..stats._summary import By
from ..stats._wording import group_columns, headlines
from .arguments import argument
from .charts import growth_chart, rate_chart

_ANSWERS = {"true": True, "false": False, "unsure": None}


class FigurePages:
    def __init__(self, guard: Guard, reviewer: str) -> None:
        self._guard, self._reviewer, self._engine = guard, reviewer, engine_of(guard)

    def stats(self) -> tuple[str, int]:
        try:
            found, status = self._stats(), 200
        except InputError as error:
            found, status = Stats(message=str(error)), 400
        page: dict[str, Any] = {"found": found, "groupings": get_args(By), "topics": (*TOPICS, "other")}
        if found.groups:
            page |= {"headlines": headlines(found), "columns": group_columns(found)}
            page |= {"growth": growth_chart(found), "rates": rate_chart(found)}
        return render_template("stats.html", **page), status

    def download(self, kind: str) -> Response:
        found, text = self._stats(), io.StringIO()
        if kind == "json":
            text.write(found.model_dump_json())
        else:
            text.write("\ufeff")  # for Excel
            dump_csv(text, *found.table())
        mimetype = "application/json" if kind == "json" else "text/csv"
        return Response(text.getvalue(), mimetype=mimetype, headers={"Content-Disposition": "attachment"})

    def sample(self) -> str:
        """It shows neither verdict, status nor quotes."""
        row = sampling.draw(self._engine)
        heard = sampling.as_heard(self._engine, row).messages if row else ()
        return render_template("sample.html", row=row, heard=heard, reviewed=sampling.count(self._engine))

    def answer(self) -> Any:
        if (answer := request.form.get("answer")) not in _ANSWERS:
            abort(400, "Unknown answer.")
        sampling.review(self._engine, request.form.get("id", ""), _ANSWERS[answer], self._reviewer)
        return redirect("/sample", 303)

    def errors(self) -> str:
        """Apart from the sample, where a rate that moves would give away each verdict."""
        return render_template("errors.html", errors=reviewed_errors(self._guard))

    def _stats(self) -> Stats:
        by: Any = argument("by") or None
        chosen = Selection(**{field.name: argument(field.name) or None for field in fields(Selection)})
        return stats(self._guard, chosen, by=by)
