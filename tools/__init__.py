"""Programs that make the data files in `veduta_workers/encoders/data`."""
