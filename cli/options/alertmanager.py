"""The options that give a command `alertmanager: Endpoint | None`."""

from .endpoint import endpoint_options

alertmanager_options = endpoint_options("alertmanager", "Alertmanager, such as http://127.0.0.1:9093.")
