"""A page that shows a stream as it runs, served to this computer alone."""

import base64
import html
import json
import secrets
import threading
from collections.abc import Sequence
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self

import numpy as np

from relaywall.core.errors import OutputError
from relaywall.core.reconstruction import Reconstruction
from relaywall.core.scan import Scan
from relaywall.core.targets import Targets
from relaywall.view.page import assembled, levels
from relaywall.view.panels import edges

_TRAIL = 150  # frames


class LivePage:
    """Serves while it is entered. A secret in its address keeps other users and sites out."""

    def __init__(self, title: str, scan: Scan, frames: int, port: int = 0) -> None:
        self.opened, self._state = threading.Event(), dict[str, Any]()
        content = {"frames": frames, "wall": scan.bounds[::-1, 0].tolist(), "size": scan.size}
        page = assembled("live", content, title=html.escape(title)).encode()
        secret, outer = f"/{secrets.token_urlsafe(12)}/", self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self) -> None:
                if self.path not in (secret, f"{secret}state"):
                    self.send_error(404)
                    return
                is_page = self.path == secret
                body = page if is_page else json.dumps(outer._state).encode()
                self.send_response(200)
                self.send_header("Content-Type", "text/html" if is_page else "application/json")
                self.send_header("Cache-Control", "no-store")
                self.end_headers()
                self.wfile.write(body)
                if not is_page:
                    outer.opened.set()

            def log_message(self, *_: Any) -> None:
                return

        try:
            self._server = _Server(("127.0.0.1", port), Handler)
        except OSError as error:
            raise OutputError(
                f"Port {port} cannot be used: {error.strerror}. Leave out --port."
            ) from None
        self.address = f"http://127.0.0.1:{self._server.server_port}{secret}"

    def __enter__(self) -> Self:
        threading.Thread(target=self._server.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.shutdown()
        self._server.server_close()

    def show(
        self, result: Reconstruction, seen: Sequence[Targets], frame: int, dropped: int, rate: float
    ) -> None:
        """`seen` are the targets of every frame up to this one, if they are tracked."""
        pictures = {"image": result.image, "top": result.voxels().max(1)[::-1]}
        now = seen[-1] if seen else None
        self._state = {
            "frame": frame,
            "dropped": dropped,
            "rate": rate,
            "extent": [edges(axis) for axis in (result.x, result.y, result.z)],
            **{
                name: {
                    "shape": each.shape,
                    "bytes": base64.b64encode(levels(each).tobytes()).decode(),
                }
                for name, each in pictures.items()
            },
            "depth": float(np.nanmedian(result.depth)) if result.found else None,
            "trail": [k[::2] for each in seen[-_TRAIL:] for k in each.positions.round(3).tolist()],
            "targets": now is not None
            and [
                {
                    "id": int(each),
                    "place": now.positions[k].tolist(),
                    "outline": now.outline(k).tolist(),
                }
                for k, each in enumerate(now.ids)
            ],
        }

    def end(self, why: str) -> None:
        self._state = self._state | {"ended": why}


class _Server(ThreadingHTTPServer):
    def handle_error(self, *_: Any) -> None:
        """A browser that leaves in mid-answer is no fault."""
