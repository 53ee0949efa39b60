"""`serve` and `mcp`: the guard for programs in any language."""

import importlib.util
from importlib import metadata
from typing import Annotated

import typer

from .._base.errors import ConfigError, GuardError
from .._engine.background import Background
from .._guard import Guard, judge_of
from ..formats.terminal import JudgeName, note, real_stdout, show_line
from .opening import Ledger, PolicyFile, guard_of, load_app
from .records import login

Host = Annotated[str, typer.Option(help="Any address but loopback needs a token.")]
_MOST_WAITING = 64


def require_extra(extra: str, *modules: str) -> None:
    if not all(map(importlib.util.find_spec, ("fastapi", "uvicorn", *modules))):
        raise ConfigError(f"This needs a web server. Install the [{extra}] extra.")


def serve(
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free one.")] = 8000,
    host: Host = "127.0.0.1",
    token: Annotated[
        list[str] | None,
        typer.Option(
            metavar="APPLICATION:TOKEN", envvar="PROVENANCE_GUARD_TOKENS", help="Repeat it for more."
        ),
    ] = None,
    threads: Annotated[int, typer.Option(min=1, max=10, help="Requests served at once.")] = 4,
    most_waiting: Annotated[
        int, typer.Option(min=1, help="More requests than this are refused.")
    ] = _MOST_WAITING,
    workers: Annotated[
        bool, typer.Option("--workers", help="Leave the judging of candidates to `worker --service`.")
    ] = False,
    judge: JudgeName = "local",
    policy: PolicyFile = None,
    ledger: Ledger = None,
) -> None:
    """Serve the HTTP API. It describes itself at /openapi.json."""
    require_extra("serve", "prometheus_client")
    from .._service.app import make_app
    from .._web import access, hosting

    tokens = access.read_tokens(token or (), host, "application")
    guard = Guard(judge, ledger, policy, background=workers and Background(threads=0))
    app = make_app(guard, tokens, threads, most_waiting)
    if (trial := judge_of(guard).trial()).failed:
        raise GuardError(trial.reason)
    hosting.host(app, host, port, show_line)


def mcp(
    app: Annotated[
        str | None,
        typer.Option(
            metavar="MODULE:FACTORY", help="Returns your GuardedMemory.", show_default="a local Mem0"
        ),
    ] = None,
    user: Annotated[str | None, typer.Option(help="Whose memory it is.", show_default="your login")] = None,
    port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="Serve streamable HTTP there.", show_default="stdio")
    ] = None,
    host: Host = "127.0.0.1",
    token: Annotated[
        list[str] | None,
        typer.Option(metavar="USER:TOKEN", envvar="PROVENANCE_GUARD_MCP_TOKENS", help="Repeat it for more."),
    ] = None,
    judge: JudgeName = "local",
    policy: PolicyFile = None,
    ledger: Ledger = None,
) -> None:
    """Serve guarded Mem0 to an MCP host: remember, recall, explain, forget."""
    require_extra("mcp", "mcp")
    from .._web import access, hosting

    tokens = access.read_tokens(token or (), host, "user")
    if tokens and port is None:
        raise ConfigError("Tokens are for HTTP. Give --port too, or --user in their place.")
    (entry,) = metadata.entry_points(group="provenance_guard.mcp", name="mem0")
    integration, user = entry.load(), user or login()
    memory = load_app(app, policy) if app else integration.local_memory(Guard(judge, ledger, policy))
    if memory is None:
        raise GuardError("Stop that process, or let several hosts share one server with --port.")
    with guard_of(memory, app or "", policy):
        server = integration.make_server(memory, user)
        if port is None:
            note(f"Serving the memory of {user} on stdio.")
            with real_stdout():
                server.run()
        else:
            web = access.Access(integration.over_http(server), tokens, user, _MOST_WAITING)
            hosting.host(web, host, port, lambda url: show_line(f"{url}/mcp"))
