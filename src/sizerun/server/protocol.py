"""uvicorn's fast HTTP parser, with the limit on headers that it lacks."""

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

MOST_HEADER_BYTES = 2**19


class LimitedHeaders(HttpToolsProtocol):
    """Refuses a request whose headers are too long, before they fill the memory."""

    _head: int | None = None
    """The bytes that have come since a request began, until its headers are complete."""

    def on_message_begin(self) -> None:
        """Start to count a request's bytes."""
        self._head = 0
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        """Stop counting them."""
        self._head = None
        super().on_headers_complete()

    def data_received(self, data: bytes | memoryview) -> None:
        """Parse some more `data`, and refuse the request if its headers are still not complete at the limit."""
        super().data_received(data)
        if self._head is not None:
            self._head += len(data)
            if self._head > MOST_HEADER_BYTES:
                self.send_400_response(f"A request's headers may have {MOST_HEADER_BYTES // 2**10} kB.")
