"""Structured logs on standard error: a JSON object a line, or columns for a person at a terminal."""

import logging
import sys
import time

import structlog

OURS = "pemwatch"
REPEAT_AFTER_S = 30


class _Quiet(logging.Filter):
    """In an outage, clients fail in the same way several times a second."""

    def __init__(self) -> None:
        super().__init__()
        self._last_s: dict[tuple[str, int, str], float] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        if record.levelno < logging.WARNING:
            return True
        if "GroupCoordinatorNotAvailable" in record.getMessage():
            return False  # a new Kafka is still making its offsets topic
        # Ours differ by their fields, the libraries' by where they come from.
        kind = (record.pathname, record.lineno, record.getMessage() if record.name.startswith(OURS) else "")
        now = time.monotonic()
        self._last_s = {seen: at for seen, at in self._last_s.items() if now - at < REPEAT_AFTER_S}
        return self._last_s.setdefault(kind, now) == now


def configure_logs() -> None:
    """Libraries log warnings only: their debug messages may hold credentials."""
    formatter = structlog.stdlib.ProcessorFormatter
    structlog.configure(
        processors=[structlog.processors.format_exc_info, formatter.wrap_for_formatter],
        logger_factory=structlog.stdlib.LoggerFactory(),
        wrapper_class=structlog.stdlib.BoundLogger,
    )
    handler = logging.StreamHandler()
    handler.addFilter(_Quiet())
    handler.setFormatter(
        formatter(
            processors=[
                structlog.stdlib.add_log_level,
                structlog.stdlib.add_logger_name,
                structlog.processors.TimeStamper("iso"),
                structlog.processors.format_exc_info,
                formatter.remove_processors_meta,
                structlog.dev.ConsoleRenderer()
                if sys.stderr.isatty()
                else structlog.processors.JSONRenderer(),
            ]
        )
    )
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger(OURS).setLevel(logging.INFO)
