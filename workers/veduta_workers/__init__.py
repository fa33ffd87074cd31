"""What is done to one mesh, photo, pair, site or query."""

from veduta_workers.telemetry import disable_telemetry

disable_telemetry()  # Here it runs before any module of the package can import a library.
