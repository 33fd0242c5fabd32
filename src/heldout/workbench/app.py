"""The workbench's pages. Every route only reads, and none takes a path."""

import os
from collections import Counter
from functools import lru_cache
from typing import Any
from urllib.parse import urlencode

import flask
import jinja2
from flask import abort, render_template, request, url_for
from flask.typing import ResponseReturnValue
from werkzeug.exceptions import HTTPException

from heldout.evaluation.compare import compare_evaluations
from heldout.report.blocks import State
from heldout.report.page import SETTINGS, STYLE, TEMPLATES, page_of
from heldout.support.errors import HeldoutError, InputError
from heldout.support.wording import counted, number, span
from heldout.workbench.catalogue import Catalogue, Entry, opened
from heldout.workbench.crosstab import Counts, crosstab_of
from heldout.workbench.listing import Pager, indexed, listing

_PAGE_BUNDLES = 200
_MOST_COMPARED = 10
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; img-src data:; style-src 'self'; "
    "script-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'; "
    "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}
pages = flask.Blueprint("pages", __name__)
_page_of = lru_cache(maxsize=4)(page_of)


def create_app(catalogue: Catalogue) -> flask.Flask:
    app = flask.Flask(__name__)
    # Checking the Host header stops a web page that points its own name at this machine.
    app.config.update(TRUSTED_HOSTS=["127.0.0.1", "localhost"], CATALOGUE=catalogue)
    loader = jinja2.ChoiceLoader([jinja2.PackageLoader("heldout.workbench"), TEMPLATES])
    app.jinja_options = {**SETTINGS, "loader": loader}
    app.jinja_env.globals.update(
        number=number, span=span, counted=counted, State=State, here=_here, amount=_amount
    )
    app.register_blueprint(pages)
    return app


def _catalogue() -> Catalogue:
    catalogue: Catalogue = flask.current_app.config["CATALOGUE"]
    return catalogue


def _entry(key: str) -> Entry:
    entry = _catalogue().entries.get(key) or abort(404)
    entry.check()
    return entry


def _here(**changes: Any) -> str:
    """This page's address with some arguments changed, or removed by None."""
    asked = {**request.args.to_dict(), "page": None, **changes}
    return f"?{urlencode({name: x for name, x in asked.items() if x is not None})}"


def _amount(count: float) -> str:
    """A count, which weights can make fractional."""
    return f"{count:,.0f}" if count == round(count) else number(count)


@pages.after_app_request
def _guard(response: flask.Response) -> flask.Response:
    response.headers.update(_HEADERS)
    return response


@pages.app_errorhandler(HeldoutError)
def _explain(error: HeldoutError) -> ResponseReturnValue:
    return render_template("problem.html", message=str(error)), 422


@pages.app_errorhandler(404)
def _absent(error: HTTPException) -> ResponseReturnValue:
    message = "There is no such page. If a bundle is new or has moved, scan the folder again."
    return render_template("problem.html", message=message), 404


@pages.get("/report.css")
def style() -> ResponseReturnValue:
    return flask.Response(STYLE, mimetype="text/css")


@pages.get("/")
def bundles() -> str:
    catalogue, wanted = _catalogue(), request.args.get("q", "").casefold()
    scanning, every = catalogue.scanning, list(catalogue.entries.values())
    matching = [entry for entry in every if wanted in entry.name.casefold()]
    pager = Pager.of(len(matching), _PAGE_BUNDLES, request.args.get("page", ""))
    return render_template(
        "bundles.html",
        root=os.fsencode(catalogue.root).decode(errors="replace"),
        scanning=scanning,
        states=Counter(entry.validity for entry in every),
        entries=matching[pager.start : pager.stop],
        pager=pager,
    )


@pages.get("/scan")
def scan() -> ResponseReturnValue:
    _catalogue().scan()
    return flask.redirect(url_for(".bundles"))


@pages.get("/bundle/<key>")
def report(key: str) -> str:
    """Drawn afresh: a stored report.html is a stranger's markup, and is never served."""
    entry = _entry(key)
    if entry.problems:
        return render_template("broken.html", entry=entry)
    return _bundle_page("result.html", entry, page=_page_of(opened(entry)))


@pages.get("/bundle/<key>/predictions")
def predictions(key: str) -> str:
    entry = _entry(key)
    return _bundle_page("predictions.html", entry, found=listing(opened(entry), request.args))


@pages.get("/bundle/<key>/crosstab")
def crosstab(key: str) -> str:
    entry = _entry(key)
    evaluation = opened(entry)
    declared = crosstab_of(evaluation) or abort(404)
    order = declared.order and indexed(evaluation).derived(declared.order)
    return _bundle_page("crosstab.html", entry, table=Counts(declared, evaluation), order=order)


def _bundle_page(template: str, entry: Entry, **values: Any) -> str:
    return render_template(template, entry=entry, declared=crosstab_of(opened(entry)), **values)


@pages.get("/compare")
def comparison() -> str:
    keys = list(dict.fromkeys(request.args.getlist("bundle")))
    if not 2 <= len(keys) <= _MOST_COMPARED:
        raise InputError(f"Tick from 2 to {_MOST_COMPARED} bundles to compare.")
    entries = [_entry(key) for key in keys]
    compared = compare_evaluations({entry.name: opened(entry) for entry in entries}, {})
    return render_template("comparison.html", page=page_of(compared))
