"""Routes for the pages. They hold no data themselves, and fetch it from the other routes."""

import mimetypes
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Body, HTTPException, Request, Response
from fastapi.responses import FileResponse, HTMLResponse, RedirectResponse

from sizerun.errors import NotReadyError
from sizerun.report.page import parts_of
from sizerun.server.access import COOKIE, PLANNER_SECONDS
from sizerun.server.folder.advisors import advisor_folder
from sizerun.server.folder.buys import latest_buy
from sizerun.server.folder.curves import latest_curves
from sizerun.server.routes.context import RouteContext
from sizerun.server.sign_ins import SignIns

STATIC = Path(__file__).parent.with_name("static")

_MEDIA_TYPES = {"js": "text/javascript", "css": "text/css", "html": "text/html"}
"""Python takes these from Windows' registry, which may call a script plain text. A browser then refuses to run it."""
_POLICY = (
    "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; base-uri 'none'; form-action 'none'"
)


def routes(context: RouteContext) -> APIRouter:
    """These routes, for the server with a `context`."""
    api, shop, access = APIRouter(include_in_schema=False), context.shop, context.access
    sign_ins = SignIns(shop, access)
    for ending, kind in _MEDIA_TYPES.items():
        mimetypes.add_type(kind, f".{ending}")

    @api.get("/")
    async def workbench() -> FileResponse:
        policy = f"{_POLICY}; script-src 'self' 'unsafe-eval'; frame-ancestors 'none'"  # Vega compiles its expressions
        return FileResponse(STATIC / "workbench.html", headers={"Content-Security-Policy": policy})

    @api.get("/fitting-room")
    async def fitting_room() -> FileResponse:
        policy = f"{_POLICY}; frame-ancestors 'self' {' '.join(access.origins)}".strip()
        return FileResponse(STATIC / "fitting-room.html", headers={"Content-Security-Policy": policy})

    @api.get("/widget.js")
    async def widget() -> FileResponse:
        return FileResponse(STATIC / "widget.js", headers={"Cache-Control": "max-age=3600"})

    @api.get("/static/report.{ending}")
    def report_file(ending: Literal["js", "css"]) -> Response:
        kind = _MEDIA_TYPES[ending]
        return Response(_report_files()[ending], headers={"Cache-Control": "max-age=3600"}, media_type=kind)

    def signed_in(request: Request, response: Response, token: str) -> Response:
        secure = request.url.scheme == "https"
        response.set_cookie(COOKIE, token, PLANNER_SECONDS, secure=secure, httponly=True, samesite="strict")
        return response

    @api.get("/sign-in")
    def follow_link(request: Request, token: str = "") -> Response:
        home = RedirectResponse("/", 303)
        renewed = sign_ins.renewed(token)
        return signed_in(request, home, renewed) if renewed else home

    @api.post("/sign-in")
    def sign_in(request: Request, key: Annotated[str, Body(embed=True)]) -> Response:
        if not access.is_key(key.strip()):
            raise HTTPException(401, "That is not the key")
        return signed_in(request, Response(status_code=204), sign_ins.begin())

    @api.delete("/sign-in", status_code=204)
    def sign_out(request: Request, response: Response) -> None:
        """A stranger can sign nobody out."""
        if request.scope["keyed"] or sign_ins.is_valid(request.cookies.get(COOKIE, "")):
            sign_ins.end_all()
        response.delete_cookie(COOKIE)

    @api.get("/v1/charts")
    def chart_specifications() -> dict[str, Any]:
        return _charts()

    @api.get("/v1/reports/{part}")
    def report_part(part: Literal["curves", "buy", "flags", "evaluation"]) -> HTMLResponse:
        """One part of the report that lies beside the result in use."""
        if part in ("curves", "buy"):
            result = latest_curves(shop) if part == "curves" else latest_buy(shop)
        elif version := shop.settings.advisor:
            result = advisor_folder(shop, version)
        else:
            raise NotReadyError("There is no advisor yet")
        if not (html := parts_of(result.with_name("report.html")).get(part)):
            raise NotReadyError("There is no such report yet")
        return HTMLResponse(html, headers={"Content-Security-Policy": "sandbox"})

    return api


@cache
def _report_files() -> dict[str, str]:
    import vl_convert

    templates = files("sizerun.report") / "templates"
    vega = vl_convert.javascript_bundle()  # type: ignore[call-arg]
    return {
        "js": f"{vega};\n{(templates / 'draw.js').read_text('utf-8')}",
        "css": (templates / "page.css").read_text("utf-8"),
    }


@cache
def _charts() -> dict[str, Any]:
    from sizerun.report import charts

    return {"curve": charts.curve_chart(), "promise": charts.promise_chart()}
